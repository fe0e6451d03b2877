import assert from "node:assert/strict";
import { test } from "node:test";
import Anthropic from "@anthropic-ai/sdk";
import { agents, client, environments, model, sessions, toolset, variable } from "./rig.ts";

test("agents have versions, which a session pins or overrides", async () => {
	const first = await agents.create({ name: "first", model, system: "Be brief.", tools: [toolset] });
	const second = await agents.update(first.id, { version: 1, name: "second", system: null });
	assert.deepEqual([second.version, second.system, second.tools], [2, null, first.tools]);
	assert.deepEqual(await agents.retrieve(first.id, { version: 1 }), first);
	assert.deepEqual(await Array.fromAsync(agents.versions.list(first.id, { limit: 1 })), [second, first]);
	await assert.rejects(agents.update(first.id, { version: 1, name: "late" }), Anthropic.ConflictError);

	const environment_id = (await environments.create({ name: "test" })).id;
	const session = await sessions.create({ environment_id, agent: { type: "agent_with_overrides", id: first.id, version: 1, tools: [] } });
	assert.deepEqual([session.agent.system, session.agent.tools, session.status], ["Be brief.", [], "idle"]);
	assert.equal((await sessions.update(session.id, { title: "named" })).title, "named");
	assert.ok((await sessions.archive(session.id)).archived_at);
	await sessions.delete(session.id);
	await assert.rejects(sessions.retrieve(session.id), Anthropic.NotFoundError);

	assert.ok((await agents.archive(first.id)).archived_at);
	await assert.rejects(sessions.create({ environment_id, agent: first.id }), /archived/);
});

test("environments are changed, archived and deleted", async () => {
	const { id } = await environments.create({
		name: "test",
		config: { type: "cloud", networking: { type: "limited", allowed_hosts: ["a.test"] } },
	});
	const { config } = await environments.update(id, { config: { type: "cloud", networking: { type: "limited", allow_mcp_servers: true } } });
	assert.deepEqual(config.type === "cloud" && config.networking, {
		type: "limited",
		allowed_hosts: ["a.test"],
		allow_mcp_servers: true,
		allow_package_managers: false,
	});
	assert.deepEqual(await environments.archive(id), await environments.retrieve(id));
	assert.deepEqual(await environments.delete(id), { id, type: "environment_deleted" });
});

test("lists are followed to their end, and a repeat makes nothing", async () => {
	const agent = (await agents.create({ name: "test", model })).id;
	const environment_id = (await environments.create({ name: "test" })).id;
	const made: string[] = [];
	for (const key of ["a", "b", "c", "a"]) {
		made.push((await sessions.create({ agent, environment_id }, { headers: { "Idempotency-Key": key } })).id);
	}
	assert.equal(made.pop(), made[0]);
	const listed = await Array.fromAsync(sessions.list({ agent_id: agent, limit: 2 }), (session) => session.id);
	assert.deepEqual(listed, made.reverse());

	const models = await Array.fromAsync(client.models.list({ limit: 4 }), (info) => info.id);
	assert.ok(models.includes(model) && models.at(-1) === "openai/scripted", String(models));
	assert.equal((await client.beta.models.retrieve("openai/scripted")).id, "openai/scripted");
});

test("errors have the SDK's classes, and name the field", async () => {
	const { id } = await agents.create({ name: "test", model });
	const as = (apiKey: string) => client.withOptions({ apiKey }).beta.agents;
	await assert.rejects(as("wrong").retrieve(id), Anthropic.AuthenticationError);
	await assert.rejects(as(variable("STRANGER_KEY")).retrieve(id), Anthropic.NotFoundError);
	await assert.rejects(as(variable("READER_KEY")).archive(id), Anthropic.PermissionDeniedError);
	assert.equal((await as(variable("READER_KEY")).retrieve(id)).archived_at, null);
	await assert.rejects(agents.create({ name: "test", model: { id: model, speed: "fast" } }), (error) => {
		return error instanceof Anthropic.BadRequestError && error.message.includes("model.speed") && Boolean(error.requestID);
	});
});
