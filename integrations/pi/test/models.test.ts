import assert from "node:assert/strict";
import { test } from "node:test";
import { chooseModel, fullName } from "../src/subagents/models.ts";
import { seeded } from "./random.ts";

const available = [
	{ provider: "home", id: "small" },
	{ provider: "home", id: "common" },
	{ provider: "east", id: "common" },
	{ provider: "east", id: "twice" },
	{ provider: "west", id: "twice" },
	{ provider: "west", id: "rare" },
	{ provider: "west", id: "coder:7b" },
	{ provider: "router", id: "lab/large" },
	{ provider: "router", id: "east/common" },
	{ provider: "router", id: "east/routed" },
];
const parent = { model: { provider: "home", id: "small" }, thinking: "low" };
const levels = ["off", "minimal", "low", "medium", "high", "xhigh", "max"];

test("a name finds its model and thinking level", () => {
	const cases: [string | undefined, string, string?][] = [
		[undefined, "home/small", "low"],
		["east/common", "east/common"],
		["common", "home/common"],
		["rare", "west/rare"],
		["coder:7b", "west/coder:7b"],
		["west/coder:7b:high", "west/coder:7b", "high"],
		["lab/large", "router/lab/large"],
		["router/lab/large:max", "router/lab/large", "max"],
		["router/east/common", "router/east/common"],
		...levels.map((level): [string, string, string] => [`small:${level}`, "home/small", level]),
	];
	for (const [wanted, name, thinking] of cases) {
		const choice = chooseModel(wanted, parent, available);
		assert.deepEqual([fullName(choice.model), choice.thinking], [name, thinking], wanted);
	}
});

test("a near miss is an error that says what there is", () => {
	const cases: [string, RegExp][] = [
		["twice", /several providers: east, west\./],
		["twice:high", /several providers: east, west\./],
		["home/rare", /"home\/rare" is not available.*one of: home\/small, home\/common,/],
		["east/routed", /not available.*one of: router\/east\/routed,/],
		["smal", /not available/],
		["Small", /not available/],
		["HOME/small", /not available/],
		["coder", /not available/],
		["small:higher", /"small:higher" is not available/],
		["small:HIGH", /not available/],
		["small:low:high", /"small:low" is not available/],
		[":high", /not available/],
		["home/", /not available/],
	];
	for (const [wanted, error] of cases) assert.throws(() => chooseModel(wanted, parent, available), error, wanted);
	assert.throws(() => chooseModel(undefined, undefined, available), /No model is selected/);
	assert.throws(() => chooseModel("small", parent, []), /No provider has credentials/);
});

test("a full name finds its model in any catalogue, and no name finds a model that it does not spell", () => {
	for (let seed = 1; seed <= 200; seed++) {
		const random = seeded(seed);
		const pick = (from: string[]) => from[random(from.length)] ?? "";
		const word = () => pick(["a", "b", "c"]);
		const id = () => word() + pick(["", `/${word()}`, `:${word()}`]);
		const models = Array.from({ length: 8 }, () => ({ provider: word(), id: id() }));
		const current = { model: { provider: word(), id: "x" }, thinking: undefined };
		for (const model of models) {
			const level = pick(levels);
			assert.deepEqual(chooseModel(`${fullName(model)}:${level}`, current, models), { model, thinking: level }, `seed ${seed}`);
			const wanted = id();
			let found: typeof model;
			try {
				found = chooseModel(wanted, current, models).model;
			} catch {
				continue;
			}
			assert.ok(found.id === wanted || fullName(found) === wanted, `seed ${seed}: ${wanted}`);
		}
	}
});
