import assert from "node:assert/strict";
import { test } from "node:test";
import { bash, call, converse, model, only, sessions, texts, toolset } from "./rig.ts";

for (const id of [model, "openai/scripted"]) {
	test(`a turn of ${id} is streamed with deltas, and stored`, async (t) => {
		const session = await converse(t, { model: id, tools: [toolset] });
		await session.play({ ...bash("pwd"), Manner: { Thinking: "hm", Tokens: { Input: 100, Output: 10 } } }, { Text: "It is done now." });
		const heard = await session.idle();
		assert.match(texts(heard, "agent.tool_result").join(), /^\/workspace\s*$/);
		assert.deepEqual(texts(heard, "agent.message"), ["It is done now."]);
		assert.equal(only(heard, "agent.thinking").length, 1);
		const deltas = only(heard, "event_delta").filter((event) => event.event_id === only(heard, "agent.message")[0]?.id);
		assert.equal(deltas.map((event) => event.delta.content.text).join(""), "It is done now.");

		const ids = heard.flatMap((event) => ("id" in event ? [event.id] : []));
		const stored = await Array.fromAsync(sessions.events.list(session.id, { limit: 3 }), (event) => event.id);
		assert.deepEqual(stored.slice(0, ids.length), ids);
		for await (const event of await sessions.events.stream(session.id, {}, { headers: { "Last-Event-ID": ids[1] } })) {
			assert.equal("id" in event && event.id, ids[2]);
			break;
		}
		const { usage } = await sessions.retrieve(session.id);
		assert.deepEqual([usage.input_tokens, usage.output_tokens], [101, 11]);
	});
}

test("a custom tool's result reaches the model", async (t) => {
	const lookup = { type: "custom", name: "lookup", description: "Looks up a word.", input_schema: { type: "object" } } as const;
	const session = await converse(t, { tools: [lookup] });
	await session.play(call("lookup", { word: "paddock" }), { Text: "It is ⟦a small \\w+⟧." });
	const [use] = only(await session.idle("requires_action"), "agent.custom_tool_use");
	assert.ok(use);
	assert.deepEqual(use.input, { word: "paddock" });
	await session.send({ type: "user.custom_tool_result", custom_tool_use_id: use.id, content: [{ type: "text", text: "a small field" }] });
	assert.deepEqual(texts(await session.idle(), "agent.message"), ["It is a small field."]);
});

test("a call runs only if it is confirmed", async (t) => {
	const session = await converse(t, { tools: [{ ...toolset, default_config: { permission_policy: { type: "always_ask" } } }] });
	await session.play(bash("touch denied"), bash("touch allowed; ls"));
	for (const result of ["deny", "allow"] as const) {
		const [use] = only(await session.idle("requires_action"), "agent.tool_use");
		assert.equal(use?.evaluated_permission, "ask");
		await session.send({ type: "user.tool_confirmation", tool_use_id: use.id, result });
	}
	const listing = texts(await session.idle(), "agent.tool_result").join();
	assert.ok(listing.includes("allowed") && !listing.includes("denied"), listing);
});

test("an interrupt ends a command or a reply, and the session goes on", async (t) => {
	const session = await converse(t, { tools: [toolset] });
	await session.play(bash("sleep 3600"));
	await session.until("agent.tool_use");
	await session.send({ type: "user.interrupt" });
	assert.equal(only(await session.idle(), "agent.tool_result")[0]?.is_error, true);

	await session.play({ Text: "Never finished.", Manner: { Pause: "for ever" } });
	await session.until("event_delta");
	await session.send({ type: "user.interrupt" });
	await session.idle();

	await session.play({ Text: "Still here." });
	assert.deepEqual(texts(await session.idle(), "agent.message"), ["Still here."]);
});

test("a budget stops a turn", async (t) => {
	const session = await converse(t, { tools: [toolset] }, { budget: { type: "limit", max_list_cost: { amount: "100", currency: "USD" } } });
	await session.play({ ...bash("true"), Manner: { Tokens: { Input: 1, Output: 100_000 } } }, { Text: "Too dear." });
	assert.deepEqual(texts(await session.idle("budget_reached"), "agent.message"), []);
	assert.ok(Number((await sessions.retrieve(session.id)).usage.list_cost?.amount) >= 200);
});
