import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import { loadChoices } from "../src/saved.ts";
import { isSaved } from "../src/subagents/saved.ts";
import { FakeTree } from "./fake-tree.ts";

// The sample is also a state directory, with the key that has signed its choices.
const sample = join(import.meta.dirname, "stored");
process.env.XDG_STATE_HOME = sample;

const stored = (name: string): object => JSON.parse(readFileSync(join(sample, name), "utf8"));

test("stored choices are read, and later ones refused", () => {
	const load = (data: object) => loadChoices([{ type: "custom", customType: "paddock", data } as SessionEntry], "/home/user/project");
	assert.deepEqual(load(stored("choices-1.json")), {
		off: false,
		flags: { "paddock-workspace": "git" },
		overrides: [{ key: "network.deny", value: "denied.test" }],
	});
	assert.throws(() => load({ ...stored("choices-1.json"), version: 2 }), /later version/);
});

test("a stored subagent is listed, and a later one is not", async () => {
	const record = stored("subagent-1.json");
	assert.ok(isSaved(record));
	assert.ok(!isSaved({ ...record, version: 2 }));
	const tree = new FakeTree();
	tree.top.family.restore(record);
	assert.match(await tree.call({ action: "status" }), /^a: done/);
});
