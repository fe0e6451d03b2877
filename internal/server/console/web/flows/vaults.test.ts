import assert from "node:assert/strict";
import { test } from "node:test";
import type { Page, Route } from "playwright-core";
import { api, call, inspect, keys, open, seedSession, server, until, variable } from "./rig.ts";

const [mcp, issuer] = [variable("MCP_URL"), variable("ISSUER")];
const hostile = "<img src=x onerror=alert(1)>";

const newVault = async (display_name: string) => (await api("POST", "/v1/vaults", { display_name })).id;
const credentialsOf = async (vault: string) =>
	(await api<{ data: { id: string; auth: Record<string, unknown> }[] }>("GET", `/v1/vaults/${vault}/credentials`)).data;
/** Only the browser and the server know the provider by its name. */
const provider = async (method: string, what: string) =>
	(await fetch(`http://127.0.0.1:${new URL(issuer).port}/test/${what}`, { method })).text();

const press = (page: Page, name: string) => page.getByRole("button", { name, exact: true }).click();
const heading = (page: Page, name: string) => page.getByRole("heading", { name, exact: true }).waitFor();
const sees = (page: Page, text: string | RegExp) => page.getByText(text).first().waitFor();

async function fill(page: Page, fields: Record<string, string>) {
	for (const [label, value] of Object.entries(fields)) await page.getByRole("dialog").getByLabel(label, { exact: true }).fill(value);
}

async function submit(page: Page, name: string, fields: Record<string, string> = {}) {
	await fill(page, fields);
	await page.getByRole("dialog").getByRole("button", { name, exact: true }).click();
}

async function save(page: Page, name: string, fields: Record<string, string> = {}) {
	await submit(page, name, fields);
	await page.getByRole("dialog").waitFor({ state: "detached" });
}

/** Fails if the page, its fields or the browser's storage hold one of some texts. */
async function wantForgotten(page: Page, ...secrets: string[]) {
	const here = await page.evaluate(() => [
		location.href,
		document.documentElement.outerHTML,
		JSON.stringify([{ ...sessionStorage }, history.state]),
		...[...document.querySelectorAll("input")].map((input) => input.value),
	]);
	const kept = here.join() + JSON.stringify(await page.context().storageState());
	for (const secret of secrets) assert.ok(!kept.includes(secret), `the browser has kept ${secret}`);
}

/** Goes from a vault's page as far as the link to the provider. */
async function begin(page: Page) {
	await press(page, "Connect an MCP server");
	await submit(page, "Next", { "MCP server URL": mcp });
	return page.getByRole("link", { name: "Continue to sign in" });
}

async function whoami(vault: string): Promise<string> {
	const tools = [{ type: "mcp_toolset", mcp_server_name: "tracker", default_config: { permission_policy: { type: "always_allow" } } }];
	const { id } = await seedSession({
		agent: { mcp_servers: [{ type: "url", name: "tracker", url: mcp }], tools },
		session: { vault_ids: [vault] },
		steps: [call("mcp__tracker__whoami", {})],
	});
	let events = "";
	await until("the turn ends", async () => {
		events = JSON.stringify(await api("GET", `/v1/sessions/${id}/events`));
		return events.includes("end_turn");
	});
	return /signed in as (\w+)/.exec(events)?.[1] ?? events;
}

test("credentials of each kind are added, rotated, archived and deleted", async (t) => {
	const page = await open(t, "/vaults", { key: keys.member, expected: [/status of 40[09]/] });
	const sent: string[] = [];
	page.on("request", (request) => sent.push(request.postData() ?? ""));
	await heading(page, "No vaults yet");
	await inspect(page, "vaults-empty");
	await press(page, "New vault");
	await save(page, "Create", { Name: "Platform team" });
	await heading(page, "No credentials");
	const vault = page.url().split("/").at(-1) ?? "";

	await press(page, "Add credential");
	await submit(page, "Add", { "MCP server URL": "https://mcp.docs.test/mcp", Token: "short", Name: hostile });
	await sees(page, "Token: must be one line");
	await page.getByLabel("Token", { exact: true }).evaluate((input) => {
		const clipboardData = new DataTransfer();
		clipboardData.setData("text/plain", "two\nlines");
		input.dispatchEvent(new ClipboardEvent("paste", { clipboardData, cancelable: true }));
	});
	await sees(page, "That has several lines");
	await save(page, "Add", { Token: " hush-bearer " });

	await press(page, "Add credential");
	await page.getByRole("radio", { name: "Variable" }).check();
	await submit(page, "Add", { "Variable name": "GITHUB_TOKEN", Value: "hush-variable", Hosts: "api.github.test\nhttps://a.test" });
	await sees(page, "Hosts, entry 2: must be a name");
	await inspect(page, "vaults-add-variable");
	await save(page, "Add", { Hosts: "api.github.test, uploads.github.test" });

	await press(page, "Add credential");
	await page.getByRole("radio", { name: "OAuth" }).check();
	await page.getByLabel("Renew it automatically").check();
	await page.getByLabel("Client authentication").selectOption("client_secret_basic");
	await fill(page, { "MCP server URL": mcp, "Access token": "hush-access", Expires: "2099-01-02T03:04", "Refresh token": "hush-refresh" });
	await inspect(page, "vaults-add-oauth");
	await save(page, "Add", { "Token endpoint": `${issuer}/token`, "Client ID": variable("CLIENT_ID"), "Client secret": "hush-client" });
	await sees(page, "Renews itself");
	await inspect(page, "vaults-vault");
	assert.equal((await credentialsOf(vault))[0]?.auth.expires_at, "2099-01-02T03:04:00Z");

	// The provider's complaint moves on from the client to the token, so the new secret has reached it.
	await page.getByRole("link", { name: "mcp.tracker.test" }).click();
	await press(page, "Validate");
	await sees(page, "invalid_client");
	await inspect(page, "vaults-refused");
	await press(page, "Rotate");
	await submit(page, "Rotate");
	await sees(page, "Enter at least one");
	await inspect(page, "vaults-rotate");
	await save(page, "Rotate", { "Client secret": variable("CLIENT_SECRET") });
	await press(page, "Validate");
	await sees(page, "invalid_grant");
	await wantForgotten(page, "hush-", variable("CLIENT_SECRET"));

	await page.goBack();
	await page.getByRole("link", { name: "GITHUB_TOKEN" }).click();
	await press(page, "Rotate");
	await save(page, "Rotate", { Value: "hush-rotated" });
	assert.ok(sent.includes('{"auth":{"type":"environment_variable","secret_value":"hush-rotated"}}'));
	await press(page, "Edit");
	await page.getByLabel("Send it to any host").check();
	await save(page, "Save");
	await sees(page, /^Any host$/);
	await inspect(page, "vaults-variable");
	await press(page, "Archive");
	await save(page, "Archive");
	await sees(page, "Its secret is forgotten, and no session");

	await page.goBack();
	await page.getByLabel("Show archived (1)").check();
	await page.getByRole("link", { name: "GITHUB_TOKEN" }).waitFor();
	await page.getByRole("link", { name: hostile }).click();
	await press(page, "Rotate");
	await save(page, "Rotate", { Token: "hush-rotated" });
	await press(page, "Delete");
	await save(page, "Delete");
	await heading(page, "Platform team");
	assert.equal((await credentialsOf(vault)).length, 1);
	await wantForgotten(page, "hush-");

	await press(page, "Rename");
	await save(page, "Save", { Name: "Old team" });
	await press(page, "Archive");
	await save(page, "Archive");
	assert.deepEqual(await credentialsOf(vault), []);
	await newVault("Release bot");
	await page.getByRole("main").getByRole("link", { name: "Vaults" }).click();
	await page.getByLabel("Show archived").check();
	await sees(page, "Old team");
	await inspect(page, "vaults-list");
	await page.getByRole("link", { name: "Old team" }).click();
	await press(page, "Delete");
	await save(page, "Delete");
	await page.getByRole("link", { name: "Release bot" }).waitFor();
	assert.doesNotMatch(JSON.stringify(await api("GET", "/v1/vaults?include_archived=true")), /Old team/);
});

test("connecting ends in a session that calls the tool, and can be done again", async (t) => {
	const vault = await newVault("Ada's tools");
	const page = await open(t, `/vaults/${vault}`, { key: keys.member, origins: [issuer], expected: [/status of 404/] });
	const link = await begin(page);
	await sees(page, "issues:read");
	await inspect(page, "vaults-review");
	await link.click();
	const arriving = page.waitForRequest(/\/console\/vaults\/callback\?/);
	await press(page, "Allow");
	const back = await arriving;
	assert.equal(await back.headerValue("cookie"), null);
	await sees(page, "Renews itself");
	await press(page, "Validate");
	await sees(page, "It works.");
	await inspect(page, "vaults-connected");
	await wantForgotten(page, variable("SECRET_MARK"), new URL(back.url()).searchParams.get("code") ?? "", "paddock.connect");
	assert.equal(await whoami(vault), "ada");
	await provider("POST", "expire");
	assert.equal(await whoami(vault), "ada");

	// A replay is refused by the page, and then by the server.
	const [address, seen] = [page.url(), await provider("GET", "seen")];
	await page.goto(back.url());
	await heading(page, "No sign-in is waiting in this browser");
	await page.evaluate((state) => localStorage.setItem(`paddock.connect.${state}`, "{}"), new URL(back.url()).searchParams.get("state"));
	await page.goto(back.url());
	await sees(page, "each is used once");
	assert.equal(await provider("GET", "seen"), seen);

	await provider("POST", "expire?revoke=1");
	await page.goto(address);
	await press(page, "Validate");
	await sees(page, "It is refused.");
	await press(page, "Reconnect");
	await submit(page, "Next");
	await link.click();
	await page.getByLabel("User").fill("grace");
	await press(page, "Allow");
	await page.waitForURL(address);
	assert.equal(await whoami(vault), "grace");
});

test("a refusal, a wrong issuer and a link that is passed on store nothing", async (t) => {
	const vault = await newVault("Bait");
	const visit = { origins: [issuer], expected: [/status of 400/, /ERR_FAILED/] };
	const page = await open(t, `/vaults/${vault}`, { key: keys.member, ...visit });
	const exchanges = async () => (await provider("GET", "seen")).split("authorization_code").length;
	const before = await exchanges();

	await (await begin(page)).click();
	await press(page, "Deny");
	await heading(page, "Access was not given");
	await sees(page, `${hostile} said no`);
	await inspect(page, "vaults-denied");
	await page.getByRole("link", { name: "Back to the vault" }).click();

	await (await begin(page)).click();
	await press(page, "Answer as another issuer");
	await sees(page, "The answer comes from");
	await page.getByRole("link", { name: "Back to the vault" }).click();

	// Even someone who has the same key.
	const link = await begin(page);
	const other = await open(t, "/vaults", { key: keys.member, ...visit });
	await other.goto((await link.getAttribute("href")) ?? "");
	await press(other, "Allow");
	await heading(other, "No sign-in is waiting in this browser");
	assert.equal(other.url(), `${server}/console/vaults/callback`);
	await inspect(other, "vaults-not-here");
	assert.deepEqual([await credentialsOf(vault), await exchanges()], [[], before]);

	// The control, whose first answer is lost on its way back.
	const finish = "**/oauth_flows/finish";
	const lose = async (route: Route) => {
		await route.fetch({ headers: await route.request().allHeaders() });
		await route.abort();
	};
	await page.route(finish, lose, { times: 1 });
	await link.click();
	await press(page, "Allow");
	await press(page, "Try again");
	await sees(page, "Renews itself");
	assert.equal(await exchanges(), before + 1);
});

test("a provider that registers no clients asks for one", async (t) => {
	const page = await open(t, `/vaults/${await newVault("By hand")}`, {
		origins: [variable("BY_HAND_ISSUER")],
		expected: [/status of 400/],
	});
	await press(page, "Connect an MCP server");
	await submit(page, "Next", { "MCP server URL": new URL("/nothing", mcp).href });
	await sees(page, "MCP server URL: ");
	await submit(page, "Next", { "MCP server URL": variable("BY_HAND_MCP_URL") });
	await sees(page, "does not register clients");
	await inspect(page, "vaults-own-client");
	await submit(page, "Next", { "Client ID": variable("CLIENT_ID"), "Client secret": variable("CLIENT_SECRET") });
	await page.getByRole("link", { name: "Continue to sign in" }).click();
	await press(page, "Allow");
	await press(page, "Validate");
	await sees(page, "It works.");
	await wantForgotten(page, variable("CLIENT_SECRET"));
});

test("a read-only key looks, and changes nothing", async (t) => {
	const vault = await newVault("Shared");
	await api("POST", `/v1/vaults/${vault}/credentials`, { auth: { type: "mcp_oauth", mcp_server_url: mcp, access_token: "hush-access" } });
	const page = await open(t, "/vaults", { key: keys.reader, expected: [/status of 404/] });
	const controls = page.getByRole("main").getByRole("button", { name: /^(?!Copy)/ });
	for (const name of ["Shared", "mcp.tracker.test"]) {
		await page.getByRole("link", { name }).waitFor();
		assert.equal(await controls.count(), 0);
		await page.getByRole("link", { name }).click();
	}
	await sees(page, "Encrypted, and never shown");
	assert.equal(await controls.count(), 0);
	await page.goto(`${server}/console/vaults/vlt_missing`);
	await heading(page, "Not found");
});
