import assert from "node:assert/strict";
import { test } from "node:test";
import { agents, call, converse, model, only, sessions } from "./rig.ts";

test("a thread reports to its session, and is archived", async (t) => {
	const helper = await agents.create({ name: "helper", model });
	const session = await converse(t, { multiagent: { type: "coordinator", agents: [helper.id] } });
	await session.play(call("start_thread", { agent: "helper", task: "Help." }));
	const [report] = only(await session.idle(), "agent.thread_message_received");
	const [primary, thread] = await Array.fromAsync(sessions.threads.list(session.id));
	assert.ok(thread);
	assert.deepEqual([report?.from_session_thread_id, thread.parent_thread_id], [thread.id, primary?.id]);
	const kinds = await Array.fromAsync(sessions.threads.events.list(thread.id, { session_id: session.id }), (event) => event.type);
	assert.ok(kinds.includes("agent.message"), kinds.join());
	assert.equal((await sessions.threads.archive(thread.id, { session_id: session.id })).status, "terminated");
});
