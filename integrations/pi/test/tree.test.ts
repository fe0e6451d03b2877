import assert from "node:assert/strict";
import { test } from "node:test";
import { isSaved } from "../src/subagents/saved.ts";
import { boxOf, calm, FakeTree } from "./fake-tree.ts";
import { seeded } from "./random.ts";

const start = (name: string, more = {}) => ({ call: { action: "start", name, task: "t", ...more } });

test("a parent that waits gives up its place, and queues for it again", async () => {
	const tree = new FakeTree(1);
	await tree.start("a");
	await tree.start("b");
	const reply = await tree.pi("a").send(start("c"));
	assert.equal(tree.states(), "a waiting, a/c queued, b working");
	await tree.pi("b").finish("b's report");
	await tree.start("d");
	await tree.pi("a/c").finish("c's report");
	assert.equal(tree.states(), "a queued, a/c done, b done, d working");
	assert.equal(reply(), undefined);
	await tree.pi("d").finish("d's report");
	assert.match(String(reply()?.text), /^c: done.*\nc's report$/);
	assert.equal(tree.pi("a/c").launch.parent?.name, boxOf("a"));
});

test("whatever children do, the limits hold and all work ends", async () => {
	for (let seed = 1; seed <= 40; seed++) {
		const random = seeded(seed);
		const limit = 1 + random(3);
		const tree = new FakeTree(limit, 3);
		const all = () => tree.top.family.descendants;
		const working = () => all().filter((child) => child.state === "working");
		for (let step = 0; step < 60 || working().length > 0; step++) {
			const actor = working()[random(working().length)];
			const other = all()[random(all().length)];
			const name = other?.setup.name;
			const calls = [
				{ action: "start", task: "t", background: true },
				{ action: "start", task: "t" },
				{ action: "follow_up", name, message: "m", background: random(2) === 0 },
				{ action: "wait" },
				{ action: "stop", name },
			];
			const call = calls[random(calls.length)] ?? {};
			const dice = step < 60 ? random(10) : 0;
			if (!actor || dice > 7) tree.call(call).catch(() => {});
			else if (dice < 2) await tree.pi(actor.path).finish("over");
			else if (dice < 3) tree.pi(actor.path).emit("close", 1, null);
			else await tree.pi(actor.path).send(dice < 4 ? { hold: true } : { call });
			await calm();

			const context = `seed ${seed}: ${tree.states()}`;
			const queued = all().filter((child) => child.state === "queued");
			assert.ok(queued.length > 0 ? working().length === limit : working().length <= limit, context);
			assert.ok(
				all().every((child) => child.depth <= 3),
				context,
			);
			assert.ok(all().filter((child) => child.idle).length <= limit, context);
			const kept = all().filter((child) => child.idle || child.unfinished);
			const alive = tree.started.filter((pi) => !pi.stopped).map((pi) => pi.launch.path);
			assert.equal(kept.filter(({ path }) => alive.includes(path)).length, alive.length, context);
		}
		assert.doesNotMatch(tree.states(), /waiting|queued/, `seed ${seed}`);
		await tree.top.close("The end.");
		assert.ok(tree.started.every((pi) => pi.stopped));
	}
});

test("stopping a tree starts nothing that was queued", async () => {
	const tree = new FakeTree(1);
	await tree.start("a");
	await tree.pi("a").send(start("b", { background: true }));
	await tree.start("c");
	await tree.top.close("The end.");
	assert.equal(tree.states(), "a stopped, a/b stopped, c stopped");
	assert.equal(tree.started.length, 1);
	await assert.rejects(tree.start("d"));
});

test("a result is told once, by whichever way comes first", async () => {
	const tree = new FakeTree();
	for (const name of ["a", "b", "c"]) {
		await tree.start(name);
		await tree.pi(name).finish(`${name}'s report`);
	}
	assert.match(await tree.call({ action: "wait", name: "a" }), /a's report/);
	assert.match(await tree.call({ action: "follow_up", name: "b", message: "m", background: true }), /b's report/);
	assert.match(tree.top.family.takeNews(), /^c: done.*\nc's report$/);
	assert.equal(tree.top.family.takeNews(), "");
	assert.match(await tree.call({ action: "wait", timeout: 0 }), /^The wait has timed out.*\nb: working/);
});

test("a message that crosses the end of a turn is still answered", async () => {
	const tree = new FakeTree();
	await tree.start("a");
	const pi = tree.pi("a");
	pi.prompt = false;
	const result = tree.call({ action: "follow_up", name: "a", message: "/paddock off" });
	await calm();
	await pi.finish("first");
	assert.equal(tree.states(), "a working");
	pi.take();
	await pi.finish("second");
	assert.match(await result, /second/);
	assert.deepEqual(pi.prompts, ["task of a", " /paddock off"]);
});

test("a message wakes a child that holds for its own children", async () => {
	const tree = new FakeTree();
	await tree.start("a");
	await tree.pi("a").send(start("b", { background: true }));
	const reply = await tree.pi("a").send({ hold: true });
	assert.equal(tree.states(), "a waiting, a/b working");
	await tree.call({ action: "follow_up", name: "a", message: "m", background: true });
	await calm();
	assert.deepEqual(reply(), { text: "" });
	assert.equal(tree.states(), "a working, a/b working");
});

test("a child reaches only its own children, and only during its turn", async () => {
	const tree = new FakeTree(4, 2);
	await tree.start("a");
	await tree.start("other");
	const a = tree.pi("a");
	for (const name of ["a", "other"]) {
		assert.match(String((await a.send({ call: { action: "stop", name } }))()?.error), /You have no subagent named/);
	}
	await a.send(start("b", { background: true }));
	const deep = await tree.pi("a/b").send({ ...start("c", { depth: 0 }), path: "", depth: 0 });
	assert.match(String(deep()?.error), /at most 2 deep/);
	assert.match(String((await a.send("nonsense"))()?.error), /must be an object/);
	await a.finish("over");
	assert.equal((await a.send(start("late")))()?.cancelled, true);
	assert.equal(tree.states(), "a done, a/b stopped, other working");
});

test("a child's dialogs are cancelled, and its bad output does no harm", async () => {
	const tree = new FakeTree();
	await tree.start("a");
	const pi = tree.pi("a");
	for (const method of ["select", "confirm", "input", "editor"]) {
		pi.write({ type: "extension_ui_request", id: method, method, title: "Run this on the host?" });
		await calm();
		assert.equal(pi.replies.get(method)?.cancelled, true);
	}
	pi.stdout.write(`not JSON\nnull\n[]\n{"type":"message_end","message":7}\n{"type":"agent_settled","pad":"${"x".repeat(5 << 20)}"}\n`);
	pi.write({ type: "tool_execution_start", toolName: "bash\u001b[2J", args: { command: "one\ntwo\u0007" } });
	await calm();
	assert.match(await tree.call({ action: "status" }), /^a: working [ -~]*$/);
	await pi.finish("title\u001b]0;owned\u0007\u009b\r", { usage: { input: -5, output: 3, cacheRead: "9", cost: { output: 1e300 } } });
	assert.match(await tree.call({ action: "wait" }), /^a: done.*\ntitle[^\p{Cc}]*$/u);
	assert.deepEqual(
		tree.counted.map(({ input, totalTokens, cost }) => [input, totalTokens, cost.total]),
		[[0, 3, 0]],
	);
});

test("a child cannot ask for unbounded work", async () => {
	const tree = new FakeTree();
	await tree.start("a");
	const errors = [];
	for (let i = 0; i < 32; i++) errors.push((await tree.pi("a").send(start(`b${i}`, { background: true })))()?.error);
	assert.match(errors.join(""), /^32 subagents are working, waiting or queued[^,]*, which is the limit\. Let some end first\.$/);
});

test("a failure says why, and a follow-up goes on from there", async () => {
	const tree = new FakeTree();
	tree.startError = new Error("No room on the disk.");
	await assert.rejects(tree.call({ action: "start", name: "a", task: "the task" }), /a: failed.*\nNo room on the disk\./);
	tree.startError = undefined;
	await tree.call({ action: "follow_up", name: "a", message: "again", background: true });
	await calm();
	assert.deepEqual(tree.pi("a").prompts, ["the task\n\nagain"]);
	tree.pi("a").stderr.write("out of memory");
	await calm();
	tree.pi("a").emit("close", 134, null);
	assert.match(await tree.call({ action: "wait" }), /a: failed.*\nIts process ended \(exit status 134\)\. out of memory/);
	await tree.call({ action: "follow_up", name: "a", message: "once more", background: true });
	await calm();
	assert.equal(tree.pi("a").launch.resume, boxOf("a"));
});

test("a long diff can be read to its end, in pages", async () => {
	const tree = new FakeTree();
	const diff = `diff --git a/f b/f\n${Array.from({ length: 20_000 }, (_, i) => `+${i}`).join("\n")}`;
	tree.diffs.set(boxOf("a"), diff);
	await tree.start("a", { workspace: "git" });
	await assert.rejects(tree.call({ action: "handoff", name: "a" }), /has not ended/);
	await tree.pi("a").finish("report");
	let read = "";
	let page = await tree.call({ action: "wait" });
	for (;;) {
		assert.ok(page.length < 41_000);
		const [, body, offset] = page.match(/^[^\n]*\n(.*?)\n(?:\[\d+ more[^\n]* offset (\d+)\.\]\n)?To take these[^\n]*$/s) ?? [];
		read += body;
		if (!offset) break;
		page = await tree.call({ action: "handoff", name: "a", offset: Number(offset) });
	}
	assert.equal(read, `report\n\nIts diff:\n${diff}`);
	assert.deepEqual(tree.applied, []);
});

test("what an idle child changes after its turn is not overlooked", async () => {
	const tree = new FakeTree();
	await tree.start("a", { workspace: "git" });
	await tree.pi("a").finish("report");
	assert.equal(tree.saved.at(-1)?.clean, false);
	assert.doesNotMatch(await tree.call({ action: "status" }), /unapplied/);
	tree.diffs.set(boxOf("a"), "diff --git a/f b/f\n");
	await tree.top.close("The end.");
	assert.equal(tree.saved.at(-1)?.clean, false);
	assert.match(await tree.call({ action: "status" }), /unapplied changes to 1 file/);
});

test("unapplied work at any depth is still known after a crash", async () => {
	const tree = new FakeTree();
	await tree.start("a");
	await tree.pi("a").send(start("b", { workspace: "git" }));

	const later = new FakeTree();
	later.diffs.set(boxOf("a/b"), "diff --git a/f b/f\n");
	for (const record of new Map(tree.saved.map((each) => [each.path, each])).values()) {
		const stored: unknown = JSON.parse(JSON.stringify(record));
		assert.ok(isSaved(stored));
		assert.ok(!isSaved({ ...stored, sandbox: "dev" }));
		later.top.family.restore(stored);
	}
	assert.match(await later.call({ action: "status" }), /^a: stopped.*\na\/b: stopped.*unapplied changes to 1 file.*paddock diff pi-a-b-/);
	await later.call({ action: "follow_up", name: "a", message: "take it", background: true });
	await calm();
	await later.pi("a").send({ call: { action: "handoff", name: "b", apply: true } });
	assert.deepEqual(later.applied, [`${boxOf("a/b")} to ${boxOf("a")}`]);
});
