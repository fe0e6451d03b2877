import assert from "node:assert/strict";
import { test } from "node:test";
import { parseRequest } from "../src/subagents/request.ts";

test("empty parameters count as absent, and unknown ones are dropped", () => {
	const request = parseRequest({ action: "start", task: "t", name: "", model: null, workspace: "", depth: 0, parent: "top" });
	assert.deepEqual(request, { action: "start", task: "t", name: undefined, model: undefined, workspace: "shared", background: false });
	assert.deepEqual(parseRequest({ action: "wait", name: "a", names: ["b", "a", ""] }), {
		action: "wait",
		names: ["a", "b"],
		timeout: undefined,
	});
});

test("a checked request passes again, as it must when a child sends it up", () => {
	for (const call of [
		{ action: "start", task: "t", name: "a", model: "m:high", workspace: "git", background: true },
		{ action: "follow_up", names: ["a"], message: "m" },
		{ action: "wait", timeout: 0 },
		{ action: "status" },
		{ action: "stop", name: "a" },
		{ action: "handoff", name: "a", apply: true, offset: 7 },
	]) {
		const request = parseRequest(call);
		assert.deepEqual(parseRequest(JSON.parse(JSON.stringify(request))), request);
	}
});

test("a bad call is an error that names the parameter", () => {
	const cases: [unknown, RegExp][] = [
		[null, /must be an object/],
		[{ action: "constructor" }, /`action` must be one of start, follow_up/],
		[{ action: "start", task: " " }, /start needs `task`/],
		[{ action: "start", task: ["t"] }, /`task` must be a text/],
		[{ action: "start", task: "t".repeat(200_001) }, /at most 200000/],
		[{ action: "start", task: "t", workspace: "direct" }, /shared or git/],
		[{ action: "start", task: "t", background: "yes" }, /`background` must be true or false/],
		...["../a", "a/b", "-a", "a\n", "a\u001b[2J", "a".repeat(25), 1].map((name): [unknown, RegExp] => [
			{ action: "start", task: "t", name },
			/A name is/,
		]),
		[{ action: "follow_up", message: "m" }, /follow_up needs `name`/],
		[{ action: "follow_up", name: "a" }, /follow_up needs `message`/],
		[{ action: "wait", timeout: -1 }, /`timeout` must be a number/],
		[{ action: "wait", timeout: 1e12 }, /`timeout` must be a number/],
		[{ action: "wait", names: "a" }, /`names` must be a list/],
		[{ action: "stop" }, /stop needs `name`/],
		[{ action: "handoff", names: ["a", "b"] }, /takes one subagent/],
	];
	for (const [call, error] of cases) assert.throws(() => parseRequest(call), error);
});
