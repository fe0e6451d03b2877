import assert from "node:assert/strict";
import { test } from "node:test";
import Anthropic, { toFile } from "@anthropic-ai/sdk";
import { bash, call, converse, files, sessions, skills, texts, toolset, variable, vaults } from "./rig.ts";

const fileOf = (name: string, text: string) => toFile(Buffer.from(text), name);

test("files go into a session, and its outputs come back", async (t) => {
	const upload = await files.upload({ file: await fileOf("naïve notes.txt", "hay\n") });
	assert.deepEqual([upload.filename, upload.size_bytes], ["naïve notes.txt", 4]);
	const session = await converse(t, { tools: [toolset] }, { resources: [{ type: "file", file_id: upload.id }] });
	const [resource] = await Array.fromAsync(sessions.resources.list(session.id));
	assert.ok(resource?.type === "file");
	await session.play(bash(`tr a-z A-Z <'${resource.mount_path}' >/mnt/session/outputs/loud.txt`));
	await session.idle();
	const output = (await Array.fromAsync(files.list({ scope_id: session.id }))).find((file) => file.filename === "loud.txt");
	assert.ok(output);
	assert.equal(await (await files.download(output.id)).text(), "HAY\n");
	await files.delete(output.id);
	await assert.rejects(files.retrieveMetadata(output.id), Anthropic.NotFoundError);
});

test("a session has the latest version of a skill", async (t) => {
	const version = async (word: string) => ({
		files: [
			await fileOf("greet/SKILL.md", "---\nname: greet\ndescription: Greets.\n---\nRun scripts/greet.\n"),
			await fileOf("greet/scripts/greet", `#!/bin/sh\necho ${word}\n`),
		],
	});
	const skill = await skills.create(await version("hello"));
	const second = await skills.versions.create(skill.id, await version("howdy"));
	assert.equal((await skills.retrieve(skill.id)).latest_version_id, second.id);
	assert.equal((await Array.fromAsync(skills.versions.list(skill.id, { limit: 1 }))).length, 2);
	const session = await converse(t, { tools: [toolset], skills: [{ type: "custom", skill_id: skill.id }] });
	await session.play(bash("/workspace/skills/greet/scripts/greet"));
	assert.match(texts(await session.idle(), "agent.tool_result").join(), /howdy/);
});

test("a vault's secrets reach their servers, and neither the client nor the sandbox", async (t) => {
	const site = variable("SITE_URL");
	const vault = await vaults.create({ display_name: "test" });
	await vaults.credentials.create(vault.id, { auth: { type: "static_bearer", mcp_server_url: `${site}/static`, token: "secret-static" } });
	await vaults.credentials.create(vault.id, {
		auth: {
			type: "mcp_oauth",
			mcp_server_url: `${site}/renewed`,
			access_token: "secret-expired",
			refresh: {
				client_id: "test",
				refresh_token: "secret-refresh",
				token_endpoint: `${site}/token`,
				token_endpoint_auth: { type: "none" },
			},
		},
	});
	await vaults.credentials.create(vault.id, {
		auth: {
			type: "environment_variable",
			secret_name: "SITE_TOKEN",
			secret_value: "secret-variable",
			networking: { type: "limited", allowed_hosts: ["a.test"] },
		},
	});
	const listed = await Array.fromAsync(vaults.credentials.list(vault.id, { limit: 2 }));
	assert.equal(listed.length, 3);
	assert.doesNotMatch(JSON.stringify(listed), /secret-/);

	const names = ["static", "renewed"];
	const default_config = { permission_policy: { type: "always_allow" } } as const;
	const session = await converse(
		t,
		{
			mcp_servers: names.map((name) => ({ type: "url", name, url: `${site}/${name}` })),
			tools: [toolset, ...names.map((name) => ({ type: "mcp_toolset" as const, mcp_server_name: name, default_config }))],
		},
		{ vault_ids: [vault.id] },
	);
	await session.play(...names.map((name) => call(`mcp__${name}__knock`, {})), bash('echo "[$SITE_TOKEN]"'));
	const heard = await session.idle();
	assert.deepEqual(texts(heard, "agent.mcp_tool_result"), ["come in", "come in"]);
	assert.match(texts(heard, "agent.tool_result").join(), /\[.+\]/);
	assert.doesNotMatch(JSON.stringify(heard), /secret-/);
	assert.ok((await vaults.archive(vault.id)).archived_at);
});
