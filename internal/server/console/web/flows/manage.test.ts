import assert from "node:assert/strict";
import { mkdirSync, mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { test } from "node:test";
import type { Locator, Page } from "playwright-core";
import { changes } from "../src/agents/diff.ts";
import { contested, type Doc, patchOf, rebased } from "../src/forms/json.ts";
import { api, control, inspect, keys, model, open, seedSession, server, toolset, until } from "./rig.ts";

const hostile = `<img src=x onerror="alert(1)">`;
const refusals = [/status of 4(00|09|13)/];

const button = (within: Page | Locator, name: string | RegExp) => within.getByRole("button", { name, exact: true });
const link = (within: Page | Locator, name: string) => within.getByRole("link", { name, exact: true });
const field = (within: Page | Locator, name: string) => within.getByLabel(name, { exact: true });
const heading = (page: Page, name: string) => page.getByRole("heading", { name, exact: true }).waitFor();
const menu = (page: Page, name: string) => link(page.getByRole("navigation", { name: "Main" }), name).click();
const lastId = (page: Page) => page.url().split("/").at(-1) ?? "";
const statusOf = async (path: string, key = keys.admin) => (await fetch(server + path, { headers: { "X-Api-Key": key } })).status;

async function confirm(page: Page, name: string) {
	await button(page.getByRole("dialog"), name).click();
	await page.getByRole("dialog").waitFor({ state: "detached" });
}

/** Waits until a field has the focus, and an error as its description. */
async function refused(input: Locator, words: RegExp) {
	await input.and(input.page().locator("[aria-invalid]:focus")).waitFor();
	assert.ok(
		await input.evaluate((e) => e.getBoundingClientRect().top > 0 && e.getBoundingClientRect().bottom < innerHeight),
		"it is out of sight",
	);
	assert.match(await input.evaluate((e) => document.getElementById(e.getAttribute("aria-describedby") ?? "")?.textContent ?? ""), words);
}

async function pick(page: Page, name: string, files: Parameters<Page["setInputFiles"]>[1]) {
	const [chooser] = await Promise.all([page.waitForEvent("filechooser"), button(page, name).click()]);
	await chooser.setFiles(files);
}

async function saved(page: Page, name: string | RegExp) {
	const [download] = await Promise.all([page.waitForEvent("download"), button(page, name).first().click()]);
	return { name: download.suggestedFilename(), buffer: readFileSync(await download.path()) };
}

test("a change is told from its base, and put on another's", () => {
	const base = { name: "a", system: "s", metadata: { kept: "1", gone: "2" }, later: { a: 1, b: 2 } };
	const mine = { name: "b", metadata: { kept: "1", constructor: "3" }, later: { b: 2, a: 1 }, fallbacks: [] };
	assert.deepEqual(patchOf(base, mine), { name: "b", system: null, metadata: { gone: null, constructor: "3" } });
	const theirs = { ...base, name: "c", description: "d", metadata: { ...base.metadata, added: "4" } };
	assert.deepEqual(patchOf(theirs, rebased(base, mine, theirs)), patchOf(base, mine));
	assert.deepEqual(contested(base, mine, theirs), ["name"]);
	const lines = changes({ system: "1\n2\n3\n4\n5\n6" }, { system: "1\n2\n3\n4\nfive\n6\n7" })[0]?.lines;
	assert.equal(lines?.map(({ kind, text }) => kind[0] + text).join(" "), "s⋯ s3 s4 r5 afive s6 a7");
});

test("an agent is made in the form, which loses nothing and shows errors by their fields", async (t) => {
	const page = await open(t, "/agents", { expected: refusals });
	await heading(page, "No agents yet");
	await link(page, "New agent").click();
	await field(page, "System prompt").fill(`Review each change.\n${hostile}`);
	await button(page, "Create agent").click();
	await refused(field(page, "Name"), /required/);
	await field(page, "Name").fill("Reviewer");
	await field(page, "Model").selectOption(model);
	await field(page, "Effort").selectOption("low");
	await field(page, "bash").selectOption("Ask first");
	await field(page, "write").selectOption("Off");
	await button(page, "Add a server").click();
	await button(page, "Add a server").click();
	const [first, second] = [page.getByRole("group", { name: "Server 1" }), page.getByRole("group", { name: "Server 2" })];
	await field(second, "Server name").fill("git");
	await field(second, "Where it runs").selectOption("stdio");
	await field(second, "Program").fill("git-mcp");
	await field(second, "Arguments").fill("--root\n/work space\n");
	await field(second, "Variables").pressSequentially("A=b=c");
	await field(second, "Default for its tools").selectOption("Allow");
	// On the way, both servers have one name.
	await field(first, "Server name").pressSequentially("github");
	await field(first, "URL").fill("github.test/mcp");
	await button(first, "Add a rule for one tool").click();
	await field(first, "Tool 1").fill("merge");
	await field(first, "Rule for tool 1").selectOption("Off");
	await button(page, "Add a fallback").click();
	await field(page.getByRole("group", { name: "Fallback 1" }), "Runtime").selectOption("Claude Code");
	await button(page, "Create agent").click();
	await refused(field(first, "URL"), /^Must be an http or https URL/);
	await inspect(page, "agent-form");

	await menu(page, "Files");
	await heading(page, "No files yet");
	await page.goto(`${server}/console/agents/new`);
	await page.getByText("changes that you left unsaved").waitFor();
	await field(first, "URL").fill("https://github.test/mcp");
	await button(page, "Create agent").click();
	await page.getByText("MCP server github").waitFor();
	await page.getByText(hostile).waitFor();
	await inspect(page, "agent");
	const agent = await api<Doc & { tools: { mcp_server_name?: string; default_config: Doc; configs: Doc[] }[] }>(
		"GET",
		`/v1/agents/${lastId(page)}`,
	);
	const rule = ({ name = "*", enabled, permission_policy }: Doc) => `${name}=${enabled ? (permission_policy as Doc).type : "off"}`;
	assert.deepEqual(
		agent.tools.map((set) => [set.mcp_server_name ?? "builtin", ...[set.default_config, ...set.configs].map(rule)].join(" ")),
		[
			"builtin *=always_allow bash=always_ask write=off web_fetch=always_allow web_search=off",
			"github *=always_ask merge=off",
			"git *=always_allow",
		],
	);
	assert.deepEqual(agent.mcp_servers, [
		{ type: "url", name: "github", url: "https://github.test/mcp" },
		{ type: "stdio", name: "git", command: "git-mcp", args: ["--root", "/work space"], env: { A: "b=c" } },
	]);
	assert.match(JSON.stringify([agent.model, agent.fallbacks]), /"effort":\{"type":"low"\}.*"runtime":\{"type":"claude-code"\}/);
	assert.equal(await link(page, "Start a session").getAttribute("href"), `/console/sessions/new?agent=${agent.id}`);

	await link(page, "Duplicate").click();
	await button(page, "Create agent").click();
	await page.getByText("MCP server github").waitFor();
	assert.deepEqual((await api<Doc>("GET", `/v1/agents/${lastId(page)}`)).tools, agent.tools);
	await button(page, "Archive").click();
	await confirm(page, "Archive");
	await menu(page, "Agents");
	await link(page, "Reviewer").waitFor();
	assert.equal(await page.getByText("Copy of Reviewer").count(), 0);
	await page.getByLabel("Show archived").check();
	await page.getByText("Copy of Reviewer").waitFor();
	await inspect(page, "agents");
});

test("an edit keeps what the form does not know, and a stale one is a conflict", async (t) => {
	const custom = { type: "custom", name: "page", description: "Pages a person", input_schema: { type: "object", required: ["who"] } };
	const was = await api<Doc & { id: string }>("POST", "/v1/agents", {
		name: "On call",
		model,
		system: "Be brief.\nFind the cause.",
		metadata: { team: "infra" },
		multiagent: { type: "multiagent_20261001" },
		tools: [{ ...toolset, configs: [{ name: "web_fetch", allowed_domains: ["docs.example.com"], max_content_tokens: 900 }] }, custom],
	});
	const address = `/v1/agents/${was.id}`;
	const page = await open(t, `/agents/${was.id}/edit`, { expected: refusals });
	await field(page, "web_fetch").selectOption("Ask first");
	await field(page, "Name").fill("Responder");
	await api("POST", address, { name: "Pager", system: "Be brief.\nFind the first cause." });
	await button(page, "Save as version 2").click();
	await page.getByText("You have both changed: Name.").waitFor();
	await page.locator("ins", { hasText: "Find the first cause." }).waitFor();
	await inspect(page, "agent-conflict");
	assert.equal((await api<Doc>("GET", address)).name, "Pager");
	await button(page, "Put my changes on version 2").click();

	await page.getByRole("radio", { name: "JSON" }).check();
	const json = field(page, "The agent as JSON");
	const draft = JSON.parse(await json.inputValue());
	await json.fill(`{"name": `);
	await page.getByRole("radio", { name: "Form" }).click();
	await page.getByText("This is not valid JSON").waitFor();
	assert.equal(await json.inputValue(), `{"name": `);
	assert.ok(await page.getByRole("radio", { name: "JSON" }).isChecked());
	await json.fill(JSON.stringify({ ...draft, colour: "red" }));
	await button(page, "Save as version 3").click();
	await page.getByText("colour: not supported").waitFor();
	await json.fill(JSON.stringify({ ...draft, description: "Wakes up" }));
	await page.getByRole("radio", { name: "Form" }).check();
	await button(page, "Save as version 3").click();
	await heading(page, "Responder");
	const now = await api<Doc>("GET", address);
	const tools = JSON.stringify(was.tools).replace(
		/("web_fetch","enabled":true,"permission_policy":\{"type":)"always_allow"/,
		'$1"always_ask"',
	);
	const system = "Be brief.\nFind the first cause.";
	assert.deepEqual(now, {
		...was,
		version: 3,
		updated_at: now.updated_at,
		name: "Responder",
		description: "Wakes up",
		system,
		tools: JSON.parse(tools),
	});

	await page.getByRole("link", { name: "Versions" }).click();
	await page.locator("ins", { hasText: "web_fetch › permission_policy: always_ask" }).waitFor();
	await inspect(page, "agent-versions");
	await link(page, "Restore…").last().click();
	await button(page, "Save as version 4").click();
	await heading(page, "On call");
	assert.deepEqual({ ...(await api<Doc>("GET", address)), version: 1, updated_at: was.updated_at }, was);
});

test("an agent moves to a runtime that takes no effort", async (t) => {
	const { id } = await api("POST", "/v1/agents", { name: "Thinker", model: { id: model, effort: "low" }, tools: [toolset] });
	const page = await open(t, `/agents/${id}/edit`, { expected: refusals });
	await field(page, "Runtime").selectOption("acp");
	await button(page, "Save as version 2").click();
	await refused(field(page, "Command"), /required/);
	await field(page, "Command").fill("gemini\n--acp");
	await page.getByLabel("Load the repository's own settings").check();
	await button(page, "Save as version 2").click();
	await heading(page, "Thinker");
	const now = await api<Doc>("GET", `/v1/agents/${id}`);
	assert.deepEqual(
		[now.model, now.runtime],
		[
			{ id: model, speed: "standard" },
			{ type: "acp", command: ["gemini", "--acp"], project_settings: true },
		],
	);
});

test("an environment is made under its ceiling, changed, archived and deleted", async (t) => {
	const key = await control("key?workspace=lab&role=member");
	const page = await open(t, "/environments/new", { key, expected: refusals });
	await field(page, "Name").fill("Builds");
	await field(page, "Allowed hosts").fill("pypi.org\nelsewhere.example");
	await page.getByLabel("Package registries").check();
	await page.getByLabel("Ask about any other host").check();
	await button(page, "Create environment").click();
	await refused(field(page, "Allowed hosts"), /^Entry 2: /);
	await inspect(page, "environment-form");
	await field(page, "Allowed hosts").fill("pypi.org");
	await button(page, "Create environment").click();
	await heading(page, "Builds");
	const address = `/v1/environments/${lastId(page)}`;
	await link(page, "Edit").click();
	await page.getByLabel("Ask about any other host").uncheck();
	const theirs = {
		metadata: { team: "ci" },
		config: { type: "cloud", networking: { type: "limited", allowed_hosts: ["git.corp.example"] } },
	};
	await api("POST", address, theirs, key);
	await button(page, "Save").click();
	await page.getByText("changed this environment meanwhile").waitFor();
	await button(page, "Save").click();
	await heading(page, "Builds");
	await inspect(page, "environment");
	const { config, metadata } = await api<{ config: Doc; metadata: Doc }>("GET", address, undefined, key);
	assert.deepEqual(config.networking, { ...theirs.config.networking, allow_package_managers: true, allow_mcp_servers: false });
	assert.deepEqual(metadata, theirs.metadata);

	await button(page, "Archive").click();
	await confirm(page, "Archive");
	assert.ok((await api<Doc>("GET", address, undefined, key)).archived_at);
	await button(page, "Delete").click();
	await confirm(page, "Cancel");
	assert.equal(await statusOf(address, key), 200);
	await button(page, "Delete").click();
	await confirm(page, "Delete");
	await heading(page, "No environments yet");
	assert.equal(await statusOf(address, key), 404);
});

test("a skill is uploaded as a folder and as an archive, and deleted", async (t) => {
	const folder = join(mkdtempSync(join(tmpdir(), "skill")), "release-notes");
	const write = (name: string, text: string) => {
		mkdirSync(dirname(join(folder, name)), { recursive: true });
		writeFileSync(join(folder, name), text);
	};
	for (const name of ["SKILL.md", "scripts/collect.sh", ".git/config", ".env"]) write(name, "no front matter");
	const page = await open(t, "/skills", { expected: refusals });
	await button(page, "Upload a skill").click();
	await field(page, "Display name").fill("Release notes");
	await pick(page, "Choose a folder", folder);
	await page.getByText("Left out: .env, .git").waitFor();
	await button(page, "Upload").click();
	await page.getByText("SKILL.md must start with front matter").waitFor();
	await inspect(page, "skill-upload");
	write("SKILL.md", "---\nname: release-notes\ndescription: Writes release notes from the merged changes\n---\nCollect them.\n");
	await pick(page, "Choose a folder", folder);
	await page.getByText("2 files, 30 B").waitFor({ state: "detached" });
	await button(page, "Upload").click();
	await heading(page, "Release notes");
	const id = lastId(page);
	const archive = await saved(page, /^Download/);
	assert.equal(archive.name, "release-notes.zip");
	assert.deepEqual(
		[...new Set(archive.buffer.toString("latin1").match(/release-notes\/(\.|SKILL.md|scripts.collect.sh)/g))],
		["release-notes/SKILL.md", "release-notes/scripts/collect.sh"],
	);
	await button(page, "Upload a new version").click();
	await pick(page, "Choose a zip archive", { ...archive, mimeType: "application/zip" });
	await confirm(page, "Upload");
	await button(page, /^Delete \d/)
		.nth(1)
		.waitFor();

	await menu(page, "Agents");
	await link(page, "New agent").click();
	await field(page, "Name").fill("Scribe");
	await button(page, "Add a skill").click();
	await field(page, "Version").selectOption({ index: 2 });
	await button(page, "Create agent").click();
	await link(page, "Release notes").click();
	await link(page, "Scribe").waitFor();
	await inspect(page, "skill");
	await button(page, /^Delete \d/)
		.nth(1)
		.click();
	await link(page.getByRole("dialog"), "Scribe").waitFor();
	await confirm(page, "Delete");
	assert.equal((await api<{ data: [] }>("GET", `/v1/skills/${id}/versions`)).data.length, 1);
	await button(page, "Delete the skill").click();
	await confirm(page, "Delete");
	await heading(page, "No skills yet");
});

test("files are uploaded within the quota, downloaded and deleted", async (t) => {
	const key = await control("key?workspace=lab&role=member");
	const page = await open(t, "/files", { key, expected: refusals });
	const file = (name: string, text: string) => ({ name, mimeType: "text/html", buffer: Buffer.from(text) });
	await field(page, "Keep them").selectOption("For a week");
	await pick(page, "Upload files", [
		file("big.bin", "a".repeat(1.1 * 2 ** 20)),
		file("report.html", hostile),
		file("cv\u202efdp.exe", "a"),
	]);
	await page.getByRole("table").getByText("cvU+202Efdp.exe").waitFor();
	await page.getByRole("alert").getByText("may take at most").waitFor();
	await inspect(page, "files");
	const got = await saved(page, "Download report.html");
	assert.deepEqual([got.name, String(got.buffer)], ["report.html", hostile]);
	await button(page, "Delete report.html").click();
	await confirm(page, "Delete");
	const { data } = await api<{ data: Doc[] }>("GET", "/v1/files", undefined, key);
	assert.deepEqual(
		data.map((file) => [file.filename, typeof file.expires_at]),
		[["cv\u202efdp.exe", "string"]],
	);
});

test("an admin makes keys, sees each once, and is warned before revoking the last", async (t) => {
	const key = await control("key?workspace=solo&role=admin");
	const page = await open(t, "/environments/new", { key, expected: [/status of 40[01]/] });
	await field(page, "Name").fill("GPU box");
	await page.getByRole("radio", { name: "On your own workers" }).check();
	await button(page, "Create environment").click();
	await page.getByText("None in the last 30 s").waitFor();
	const environment = lastId(page);
	await inspect(page, "environment-workers");
	await link(page, "Create a worker's key").click();
	await field(page, "Name").fill("a".repeat(300));
	await field(page, "Environment").waitFor();
	await button(page, "Create key").click();
	await refused(field(page, "Name"), /256/);
	await inspect(page, "key-form");
	await field(page, "Name").fill("gpu-1");
	await confirm(page, "Create key");
	const secret = await page.getByText(/^pdk_\w{52}$/).innerText();
	const stats = `/v1/environments/${environment}/work/stats`;
	assert.deepEqual([await statusOf(stats, secret), await statusOf("/v1/agents", secret)], [200, 403]);
	await button(page, "Revoke gpu-1").waitFor();
	await inspect(page, "keys");
	await button(page, "I have copied it").click();
	await page.getByText(secret).waitFor({ state: "detached" });
	assert.ok(!(await page.evaluate(() => JSON.stringify([sessionStorage, localStorage]))).includes(secret));
	await button(page, "Revoke gpu-1").click();
	await confirm(page, "Revoke");
	assert.equal(await statusOf(stats, secret), 401);

	await button(page, /^Revoke pdk_/).click();
	await page.getByText("last admin key").waitFor();
	await button(page.getByRole("dialog"), "Revoke").click();
	await page.getByText("Tick the box").waitFor();
	assert.equal(await statusOf("/v1/paddock/me", key), 200);
	await page.getByRole("dialog").getByRole("checkbox").check();
	await button(page.getByRole("dialog"), "Revoke").click();
	await button(page, "Sign in").waitFor();
	assert.equal(await statusOf("/v1/paddock/me", key), 401);
});

test("an admin sees one workspace, and an operator sees all and makes one", async (t) => {
	const key = await control("key?workspace=lab&role=admin");
	await seedSession({ key, steps: [{ Text: "Done.", Manner: { Tokens: { Input: 100_000, Output: 20_000 } } }] });
	const spent = async () => (await api<{ usage: { month_usd: number } }>("GET", "/v1/paddock/workspace", undefined, key)).usage.month_usd;
	await until("the turn is paid for", async () => (await spent()) > 0);
	const admin = await open(t, "/workspace", { key });
	await admin.getByText(`$${(await spent()).toFixed(2)} of $50.00`).waitFor();
	assert.equal(await admin.getByText(/corp\.example|All workspaces/).count(), 0);

	const page = await open(t, "/workspace/all", { key: await control("key?workspace=default&role=operator"), expected: refusals });
	await button(page, "New workspace").click();
	await field(page, "Name").fill("lab");
	await button(page, "Create workspace").click();
	await refused(field(page, "Name"), /already/);
	await field(page, "Name").fill("research");
	await confirm(page, "Create workspace");
	const first = await api<Doc>("GET", "/v1/paddock/me", undefined, await page.getByText(/^pdk_\w{52}$/).innerText());
	assert.deepEqual([first.workspace, first.role], ["research", "admin"]);
	await link(page, "research").waitFor();
	await inspect(page, "workspaces");
	await link(page, "lab").click();
	await page.getByText("git.corp.example:443").waitFor();
	await inspect(page, "workspace");
});

test("a read-only key is offered no change", async (t) => {
	const { agent, environment } = await seedSession();
	const page = await open(t, `/agents/${agent}`, { key: keys.reader });
	const go = (path: string) =>
		page.evaluate((to) => {
			history.pushState(null, "", `/console${to}`);
			dispatchEvent(new PopStateEvent("popstate"));
		}, path);
	for (const [path, shown] of [
		[`/agents/${agent}`, "System prompt"],
		[`/environments/${environment}`, "Network"],
		["/skills", "No skills yet"],
		["/files", "No files yet"],
		[`/agents/${agent}/edit`, "This needs a member's key"],
		["/keys", "This needs an admin's key"],
		["/workspace/all", "This needs an operator's key"],
	] as const) {
		await go(path);
		await heading(page, shown);
		assert.equal(await page.locator("main :is(.button:not([aria-label^=Copy]), input)").count(), 0, path);
	}
});
