import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { test } from "node:test";
import type { Page } from "playwright-core";
import type { Session } from "../src/api/types.ts";
import {
	answer,
	api,
	askingToolset,
	bash,
	control,
	inspect,
	keys,
	model,
	open,
	openGate,
	phone,
	type Step,
	script,
	seedSession,
	server,
	signIn,
	until,
} from "./rig.ts";

const newKey = (workspace: string, role = "admin") => control(`key?workspace=${workspace}&role=${role}`);
const heading = (page: Page, name: string) => page.getByRole("heading", { name, exact: true }).waitFor();
const press = (page: Page, name: string) => page.getByRole("button", { name, exact: true }).click();
const titled = (page: Page, title: string) => until(`the title is ${title}`, async () => (await page.title()) === title);
const sessionOf = (page: Page, key?: string) => api<Session>("GET", `/v1/sessions/${page.url().split("/").at(-1)}`, undefined, key);

test("a first visit signs in, connects a model and runs a session", async (t) => {
	const page = await open(t, "", { key: null, expected: [/status of 401/] });
	await heading(page, "Sign in to Paddock");
	await inspect(page, "sign-in");
	for (const [key, refusal] of [
		["sk-ant-é", "not a Paddock key"],
		["pdk_WRONG", "no such API key"],
	] as const) {
		await page.getByLabel("API key").fill(key);
		await page.keyboard.press("Enter");
		await page.getByRole("alert").getByText(refusal).waitFor();
	}
	await signIn(page, ` ${keys.admin} `);
	await page.getByText("paddockd auth set anthropic").waitFor();
	await inspect(page, "welcome-model");

	await control("auth");
	await press(page, "Look around");
	await inspect(page, "welcome-task");
	await page.getByLabel("What should the agent do?").fill(`Say hello\n${script(bash("echo hello from $((6 * 7))"))}`);
	await press(page, "Start the session");
	await page.getByText(answer).waitFor();
	const session = await sessionOf(page);
	assert.equal(session.title, "Say hello");
	assert.match(JSON.stringify(await api("GET", `/v1/sessions/${session.id}/events`)), /hello from 42/);
	assert.match(JSON.stringify(await api("GET", `/v1/environments/${session.environment_id}`)), /"type":"limited"/);

	const stored = await page.evaluate(() => JSON.stringify([localStorage, sessionStorage, document.cookie]));
	const [cookie] = await page.context().cookies();
	assert.ok(cookie?.httpOnly && cookie.sameSite === "Strict" && !stored.includes(cookie.value) && !stored.includes(keys.admin));
	await page.reload();
	await page.getByText(answer).waitFor();
});

test("the list follows its sessions, and says which wait", async (t) => {
	await control("auth");
	const key = await newKey("acme");
	const using = (Input: number, Output: number): Step => ({ Text: "Done.", Manner: { Tokens: { Input, Output } } });
	const seed = (title: string, name: string, steps: Step[], more: { agent?: object; session?: object } = {}) =>
		seedSession({ key, steps, agent: { name, ...more.agent }, session: { title, ...more.session } });
	const first = await seedSession({ key, session: { title: "The oldest" } });
	for (let i = 0; i < 23; i++) await api("POST", "/v1/sessions", { agent: first.agent, environment_id: first.environment }, key);
	await api("POST", `/v1/sessions/${(await seedSession({ key, session: { title: "Put away" } })).id}/archive`, undefined, key);
	const budget = { type: "limit", max_list_cost: { amount: "50", currency: "USD" } };
	await seed("Summarise the incident reports", "Researcher", [using(184_000, 9200)], { session: { budget } });
	await seed(`<img src=x onerror=alert(1)> ${"and a very long title ".repeat(12)}`, "Coder", [using(12_400, 800)]);
	const review = await seed("Review the payment retry change", "Reviewer", [{ ...using(48_000, 3100), Gates: ["review"] }]);

	const page = await open(t, "/sessions", { key });
	const row = (text: string) => page.getByRole("row").filter({ hasText: text });
	const rows = (count: number) => until(`there are ${count} rows`, async () => (await page.locator("tbody tr").count()) === count);
	await row("Review the payment").getByText("Running").waitFor();
	await row("Summarise").getByText("Budget spent").waitFor();
	const asking = await seed("Migrate the orders table", "Coder", [bash("true")], { agent: { tools: [askingToolset] } });
	await row("Migrate").getByText("Needs you").waitFor();
	await page.getByRole("region", { name: "Sessions that wait" }).getByText("1 tool call to confirm").waitFor();
	await titled(page, "(1) Sessions · Paddock");
	await inspect(page, "sessions");

	await page.getByRole("radio", { name: "Running" }).check();
	await rows(1);
	await openGate("review");
	await heading(page, "No session matches");
	await press(page, "Clear the filters");
	await row("Review the payment").getByText("51.1K").waitFor();
	await press(page, "Next");
	await row("The oldest").waitFor();
	await rows(3);
	await page.getByLabel("Agent").selectOption(review.agent);
	await rows(1);
	await page.reload();
	await row("Review the payment").waitFor();
	await page.getByLabel("Agent").selectOption("");
	await page.getByRole("radio", { name: "Archived" }).check();
	await row("Put away").waitFor();

	await page.keyboard.press("w");
	await page.waitForURL(`**/sessions/${asking.id}`);
	await api("POST", `/v1/sessions/${asking.id}/events`, { events: [{ type: "user.interrupt" }] }, key);
	await page.goBack();
	await titled(page, "Sessions · Paddock");
});

test("a new session gets its agent, environment, vaults, files and budget", async (t) => {
	await control("auth");
	const key = await newKey("maker", "member");
	const { agent, environment } = await seedSession({ key });
	await api("POST", "/v1/agents", { name: "Newer", model }, key);
	await api("POST", "/v1/environments", { name: "Newer" }, key);
	const vault = await api("POST", "/v1/vaults", { display_name: "GitHub" }, key);
	await api("POST", "/v1/vaults", { display_name: "Staging database" }, key);

	const page = await open(t, `/sessions/new?agent=${agent}`, { key, expected: [/ERR_FAILED/] });
	await page
		.getByLabel("What should the agent do?")
		.fill(script(bash("cat /mnt/session/uploads/notes.txt /mnt/session/uploads/2-notes.txt")));
	await page.getByLabel("Environment").selectOption(environment);
	await page.getByLabel("Title").fill("Read my notes");
	await page.getByLabel("GitHub").check();
	const file = (text: string) => ({ name: "notes.txt", mimeType: "text/plain", buffer: Buffer.from(text) });
	await page.locator("input[type=file]").setInputFiles([file("first and "), file("second")]);
	await page.getByText("2-notes.txt").waitFor();
	await page.getByLabel("Budget").fill("1,5");
	await press(page, "Start the session");
	await page.getByRole("alert").getByText("at least a cent").waitFor();
	await inspect(page, "new-session");
	await page.getByLabel("Budget").fill("19.9");

	// The answer is lost, and a second try makes no second session.
	await page.route(
		"**/v1/sessions",
		async (route) => {
			await route.fetch();
			await route.abort();
		},
		{ times: 1 },
	);
	await press(page, "Start the session");
	await page.getByRole("alert").getByText("does not answer").waitFor();
	await page.keyboard.press("Control+Enter");
	await page.getByText(answer).waitFor();
	const made = await sessionOf(page, key);
	assert.deepEqual(
		[made.title, made.agent.id, made.environment_id, made.vault_ids, made.budget?.max_list_cost.amount],
		["Read my notes", agent, environment, [vault.id], "1990"],
	);
	assert.match(JSON.stringify(await api("GET", `/v1/sessions/${made.id}/events`, undefined, key)), /first and second/);
	assert.equal((await api<{ data: unknown[] }>("GET", "/v1/sessions", undefined, key)).data.length, 2);
});

test("the keyboard, the theme and a phone's menu", async (t) => {
	const page = await open(t, "/no/such/page", { key: await newKey("readers", "read-only") });
	await heading(page, "There is no such page");
	assert.equal(await page.getByRole("link", { name: "Keys" }).count(), 0);
	await page.keyboard.type("gs");
	await page.getByText("Starting one needs a member's key").waitFor();
	assert.equal(await page.getByRole("link", { name: "New session" }).count(), 0);

	await page.keyboard.press("t");
	await page.reload();
	await page.locator("html[data-theme=dark]").waitFor();
	await page.getByRole("radio", { name: "The system's theme" }).check();
	await page.locator("html[data-theme=light]").waitFor();

	await press(page, "Keyboard shortcuts");
	await inspect(page, "shortcuts");
	await page.getByLabel("Use these shortcuts").uncheck();
	await page.keyboard.press("Escape");
	await page.locator(":focus[aria-label='Keyboard shortcuts']").waitFor();
	await page.keyboard.type("ga");
	assert.equal(page.url(), `${server}/console/sessions`);

	await page.setViewportSize(phone);
	await press(page, "Menu");
	await inspect(page, "menu");
	await page.getByRole("link", { name: "Agents", exact: true }).click();
	await heading(page, "Agents");
	await page.getByRole("navigation", { name: "Main" }).waitFor({ state: "hidden" });
});

test("a page on another port gets the cookie, and can do nothing with it", async (t) => {
	let heard = "";
	const neighbour = createServer((request, response) => {
		heard ||= request.headers.cookie ?? "";
		response.setHeader("Content-Type", "text/html").end("<title>A sandbox's page</title>");
	}).listen(0, "127.0.0.1");
	await once(neighbour, "listening");
	t.after(() => neighbour.close().closeAllConnections());
	const origin = `http://127.0.0.1:${(neighbour.address() as AddressInfo).port}`;
	const key = await newKey("neighbours");
	const page = await open(t, "/sessions", { key, origins: [origin], expected: [/status of 401|CORS|ERR_FAILED|ERR_BLOCKED/] });
	const other = await page.context().newPage();
	await other.goto(origin);
	assert.match(heard, /^paddock-\d+=\w+$/);

	const tried = await other.evaluate(async (address) => {
		const create = { method: "POST", credentials: "include", body: '{"display_name": "planted"}' } as const;
		await fetch(address, { ...create, mode: "no-cors" }).catch(() => {});
		const withHeader = await fetch(address, { ...create, headers: { "X-Paddock-Proof": "a" } }).catch(() => "refused");
		return [withHeader, localStorage.length, document.cookie];
	}, `${server}/v1/vaults`);
	assert.deepEqual(tried, ["refused", 0, ""]);
	assert.deepEqual((await api<{ data: unknown[] }>("GET", "/v1/vaults", undefined, key)).data, []);

	// Its server can send any header, but lacks the proof.
	const replay = async (more = {}) =>
		(await fetch(`${server}/v1/paddock/me`, { headers: { Cookie: heard, Origin: server, "Sec-Fetch-Site": "same-origin", ...more } }))
			.status;
	const proof = { "X-Paddock-Proof": await page.evaluate(() => localStorage.getItem("paddock.proof")) };
	assert.deepEqual([await replay(), await replay(proof)], [401, 200]);

	// Signing out in one tab ends it in all.
	await other.goto(`${server}/console/sessions`);
	await press(other, "Sign out");
	await heading(page, "Sign in to Paddock");
	await heading(other, "Sign in to Paddock");
	assert.deepEqual([await replay(proof), await page.context().cookies()], [401, []]);
});

test("the console outlasts the server, and not its key", async (t) => {
	await control("auth");
	const key = await newKey("outage");
	await seedSession({ key, session: { title: "Still here" } });
	const page = await open(t, "/sessions", { key, expected: [/status of 401|net::ERR_/] });
	await page.getByText("Still here").waitFor();
	await control("kill");
	await page.getByText("Offline").waitFor();
	await page.getByText("This may be out of date").waitFor();
	await page.getByText("Still here").waitFor();
	await inspect(page, "offline");
	await control("start");
	await page.getByText("Offline").waitFor({ state: "detached" });
	await page.getByText("This may be out of date").waitFor({ state: "detached" });

	await page.keyboard.press("n");
	await page.getByLabel("What should the agent do?").fill("Half a thought");
	await api("POST", `/v1/paddock/keys/${(await api("GET", "/v1/paddock/me", undefined, key)).id}/revoke`, undefined, key);
	await page.getByText("Your sign-in has ended").waitFor();
	await signIn(page, await newKey("outage"));
	assert.equal(await page.getByLabel("What should the agent do?").inputValue(), "Half a thought");
});
