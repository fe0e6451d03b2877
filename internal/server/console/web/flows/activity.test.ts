import assert from "node:assert/strict";
import { test } from "node:test";
import type { Page } from "playwright-core";
import { api, bash, call, inspect, keys, open, type Step, script, seedSession, until, userMessage, variable } from "./rig.ts";

// The ceiling pins every host here to the test's own site.
const port = variable("SITE_PORT");
const curl = (host: string) => `curl -sS -H "X-Key: $DEPLOY_TOKEN" 'https://${host}${port}/'`;
const limited = (more: object) => ({
	name: "Builds",
	config: { type: "cloud", networking: { type: "limited", allowed_hosts: ["api.shop.test", "wiki.shop.test"], ...more } },
});

const send = (id: string, ...steps: Step[]) => api("POST", `/v1/sessions/${id}/events`, { events: [userMessage(script(...steps))] });
const idle = (id: string) =>
	until("it is idle", async () => (await api<{ status: string }>("GET", `/v1/sessions/${id}`)).status === "idle");
const said = async (id: string) => JSON.stringify(await api("GET", `/v1/sessions/${id}/events?types=agent.tool_result`));
const tab = (page: Page, name: string) => page.getByRole("navigation", { name: "Session" }).getByRole("link", { name }).click();
const card = (page: Page, host: string) => page.getByRole("region", { name: "Network approval" }).filter({ hasText: host + port });
const row = (page: Page, table: string, text: string | RegExp) =>
	page.getByRole("table", { name: table }).getByRole("row").filter({ hasText: text });

async function vault(): Promise<string> {
	const { id } = await api("POST", "/v1/vaults", { display_name: "Deploys" });
	const networking = { type: "limited", allowed_hosts: ["api.shop.test", "uploads.shop.test"] };
	const auth = { type: "environment_variable", secret_name: "DEPLOY_TOKEN", secret_value: "a-real-value", networking };
	await api("POST", `/v1/vaults/${id}/credentials`, { auth });
	return id;
}

test("a member answers questions in place, and a reader can only watch", async (t) => {
	const { id } = await seedSession({
		environment: limited({ ask_unlisted: true }),
		session: { title: "Publish the release", vault_ids: [await vault()] },
		steps: [bash(curl("uploads.shop.test")), call("web_fetch", { url: `https://docs.shop.test${port}/` }), bash(curl("tracker.shop.test"))],
	});
	const reader = await open(t, `/sessions/${id}`, { key: keys.reader });
	await card(reader, "uploads.shop.test").getByText("Your key is read-only").waitFor();
	assert.equal(await card(reader, "uploads.shop.test").getByRole("button").count(), 0);
	await reader.close();

	const page = await open(t, `/sessions/${id}`, { key: keys.member });
	await card(page, "uploads.shop.test").getByText("It could send DEPLOY_TOKEN there").waitFor();
	await card(page, "uploads.shop.test").getByRole("button", { name: "Deny" }).click({ trial: true });
	await inspect(page, "activity-card");
	await card(page, "uploads.shop.test").getByRole("button", { name: "Allow for this session" }).press("Enter");
	await card(page, "docs.shop.test").getByRole("button", { name: "Allow once" }).click();
	await card(page, "tracker.shop.test").getByRole("button", { name: "Deny" }).click();
	await idle(id);
	assert.match(await said(id), /got A-REAL-VALUE.*docs\.shop\.test.*a person has denied it/);

	await tab(page, "Network");
	await row(page, "Hosts", /uploads.*Reached.*A person/).waitFor();
	await page.getByRole("button", { name: "Withdraw the answer on tracker" }).click();
	await row(page, "Questions", "Withdrawn").waitFor();
	await send(id, bash(curl("tracker.shop.test")));
	await card(page, "tracker.shop.test").waitFor();
	await inspect(page, "activity-questions");
});

test("the tabs say what was reached, denied and sent, and a denied host can be added", async (t) => {
	const { id } = await seedSession({ environment: limited({}), session: { title: "Update the catalogue", vault_ids: [await vault()] } });
	const page = await open(t, `/sessions/${id}/network`);
	await page.getByText("No connections yet").waitFor();
	await tab(page, "Secrets");
	await page.getByText("No secret has been used").waitFor();

	const markup = "/<img/src=x/onerror=alert(1)>";
	const commands = ["api.shop.test", "api.shop.test", "docs.shop.test", "closed.test"].map((host) => curl(host));
	await send(
		id,
		bash([...commands, `${curl("api.shop.test")} -X TRACE`].join("; ")),
		call("web_fetch", { url: `https://wiki.shop.test${port}${markup}` }),
	);
	await row(page, "Uses of secrets", /DEPLOY_TOKEN.*api\.shop\.test.*Sent2/).waitFor();
	await row(page, "Uses of secrets", "Withheld").waitFor();
	await inspect(page, "activity-secrets");
	assert.doesNotMatch(await page.content(), /a-real-value/i);

	await idle(id);
	await tab(page, "Network");
	await row(page, "Hosts", /api\.shop\.test.*Reached.*allowed_hosts api\.shop\.test3/).waitFor();
	await row(page, "Hosts", /closed\.test.*Denied.*The server's policy/).waitFor();
	await row(page, "Hosts", /wiki\.shop\.test.*onerror/).waitFor();
	assert.equal(await page.locator("main img").count(), 0);
	await inspect(page, "activity-network");
	assert.equal(await page.getByRole("button", { name: /^Add .* to the environment/ }).count(), 1);
	await page.getByRole("button", { name: "Add docs.shop.test" }).click();
	await page.getByRole("button", { name: "Add the host" }).click();
	await row(page, "Hosts", "Now listed").waitFor();
	await send(id, bash(curl("docs.shop.test")));
	await row(page, "Hosts", /docs\.shop\.test.*Reached/).waitFor();
});
