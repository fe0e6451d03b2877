import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { test } from "node:test";
import type { Locator, Page } from "playwright-core";
import { api, bash, call, inspect, keys, open, type Step, script, seedSession, until, userMessage, variable } from "./rig.ts";

const markup = "<img src=x onerror=alert(1)><script>alert(2)</script>";

const tab = (page: Page, name: string) => page.getByRole("navigation", { name: "Session" }).getByRole("link", { name }).click();
const send = (id: string, ...steps: Step[]) => api("POST", `/v1/sessions/${id}/events`, { events: [userMessage(script(...steps))] });
const idle = (id: string) =>
	until("it is idle", async () => (await api<{ status: string }>("GET", `/v1/sessions/${id}`)).status === "idle");

async function saved(page: Page, button: Locator): Promise<[name: string, content: string]> {
	const [download] = await Promise.all([page.waitForEvent("download"), button.click()]);
	return [download.suggestedFilename(), await readFile(await download.path(), "utf8")];
}

test("a reader sees the changes, files and outputs of an archived session, all as text", async (t) => {
	const { id } = await seedSession({
		session: { title: "Count quantities in the cart", resources: [{ type: "github_repository", url: variable("REPOSITORY") }] },
		steps: [
			bash(`cd shop; sed -i 's/item.price;/item.price * item.quantity;/; s/return sum;/return Math.round(sum * 100) \\/ 100;/' src/cart.ts; rm src/legacy.ts
				printf '%s\\n' '${markup}' $'if (admin) {\\u202e}' >'src/<b>page.html'; printf 'PNG\\0' >logo.png; mkdir dist; touch dist/app.js
				ln -s src/cart.ts latest; mkfifo pipe; printf '%1000s\\n' $(seq 300) >dist/long.txt; cd /mnt/session/outputs; echo '${markup}' >report.html; seq 900 >totals.csv`),
		],
	});
	await idle(id);
	await api("POST", `/v1/sessions/${id}/archive`);
	const page = await open(t, `/sessions/${id}/changes`, { key: keys.reader, expected: [/status of 404/] });
	await page.getByText("4 added, 1 modified, 1 removed").waitFor();
	await page.locator(".work-added", { hasText: "item.price * item.quantity" }).waitFor();
	await page.locator(".work-removed", { hasText: "legacy = true" }).waitFor();
	await page.locator(".work-added", { hasText: markup }).waitFor();
	await page.getByText("Archived: these are the files").waitFor();
	await inspect(page, "work-changes");
	await page.locator("summary", { hasText: "logo.png" }).click();
	await page.getByText("It is not text").waitFor();

	await page.getByText("1 new path that git would ignore").click();
	await page.getByRole("link", { name: "shop/dist/" }).click();
	await page.getByRole("link", { name: "long.txt" }).click();
	await page.getByRole("button", { name: "Next" }).click();
	await page.locator(".work-source", { hasText: "299" }).waitFor();
	await page.getByRole("navigation", { name: "Path" }).getByRole("link", { name: "shop" }).click();
	await page.getByRole("link", { name: "README.md" }).waitFor();
	await page.locator("[aria-current]:focus", { hasText: "shop" }).waitFor();
	await inspect(page, "work-directory");
	for (const [name, says] of [
		["latest", "This is a link"],
		["pipe", "This is a pipe"],
		["logo.png", "This file is not text"],
	]) {
		await page.getByRole("link", { name }).click();
		await page.getByRole("heading", { name: says }).waitFor();
		await page.goBack();
	}
	await page.getByRole("link", { name: "src/", exact: true }).click();
	await page.getByRole("link", { name: "<b>page.html" }).click();
	await page.locator(".work-source", { hasText: markup }).waitFor();
	assert.equal(await page.locator(".work-source img, .work-source script").count(), 0);
	await page.getByText("U+202E").waitFor();
	await inspect(page, "work-file");
	assert.ok((await saved(page, page.getByRole("button", { name: "Download" })))[1].startsWith(markup));
	await page.goto(page.url().replace("page.html", "gone.html"));
	await page.getByRole("heading", { name: "Nothing is at this path" }).waitFor();

	await tab(page, "Outputs");
	assert.deepEqual(await saved(page, page.getByRole("button", { name: "Download report.html" })), ["report.html", `${markup}\n`]);
	await inspect(page, "work-outputs");
});

test("the tabs start empty, and keep up with a session and its jobs", async (t) => {
	const { id } = await seedSession({ session: { title: "Fix the flaky build" } });
	const page = await open(t, `/sessions/${id}/files`);
	const empty = {
		Files: "No workspace yet",
		Changes: "Nothing has changed",
		Outputs: "No outputs yet",
		Usage: "No tokens used yet",
		Jobs: "No background jobs",
	};
	for (const [name, title] of Object.entries(empty)) {
		await tab(page, name);
		await page.getByRole("heading", { name: title }).waitFor();
	}
	const job = (command: string) => call("bash", { background: true, command });
	await send(
		id,
		job("printf '%100s\\n' first $(seq 700) last"),
		call("jobs", { action: "wait", job: "job-1" }),
		job(
			`printf '\\e[32mready\\e[0m\\n10%%\\r100%%\\n'; echo '${markup}'; until [ -e go ]; do sleep 0.05; done; echo "2 tests" failed; exit 3`,
		),
	);
	const row = page.locator(".work-job", { hasText: "job-3" });
	await row.getByText("running", { exact: true }).waitFor();
	if ((await row.getAttribute("open")) === null) await row.locator("summary").click();
	await until("its output shows", async () => (await row.locator("pre").last().textContent()) === `ready\n100%\n${markup}\n`);
	await inspect(page, "work-jobs");
	await idle(id);
	await send(id, bash("touch go"));
	await row.locator(".badge", { hasText: "exit 3" }).waitFor();
	await row.getByText("2 tests failed").waitFor();

	const long = page.locator(".work-job", { hasText: "job-1" });
	if ((await long.getAttribute("open")) === null) await long.locator("summary").click();
	await long.getByText(/700\s+last/).waitFor();
	await long.getByRole("button", { name: "Start" }).click();
	await long.getByText(/first\s+1\s/).waitFor();

	await tab(page, "Changes");
	await page.getByText("1 file changed").waitFor();
	await idle(id);
	await send(id, bash("echo hello >second"));
	await page.getByText("2 files changed").waitFor();

	await idle(id);
	await send(id, bash("touch $(seq -f 'new-%04g' 2100); seq 1010 >$'a\\xff\\nb'"));
	await page.getByText("It has no room for 103 more paths").waitFor();
	await page.getByLabel("Filter by path").fill("xff");
	await page.locator("summary", { hasText: "a\\xff\\x0ab" }).click();
	await page.getByRole("button", { name: "Show more lines" }).click();
	await page.locator(".work-added").nth(1009).waitFor();
	await page.getByRole("link", { name: "Open the file" }).click();
	await page.locator(".work-source", { hasText: "1010" }).waitFor();
});

test("usage is plotted from sums, and can be read by keyboard and as a table", async (t) => {
	const id = variable("LONG_SESSION");
	await send(id, { Text: "Done.", Manner: { Tokens: { Input: 4200, Output: 1300, CacheRead: 21_000, CacheWrite: 800 } } });
	await idle(id);
	const page = await open(t, `/sessions/${id}/usage`, { key: keys.reader });
	await page.getByRole("heading", { name: "Usage per minute" }).waitFor();
	const plot = page.getByRole("slider", { name: "Tokens over time" });
	assert.match((await plot.getAttribute("aria-valuetext")) ?? "", /Output 1,300, Input 4,200, Cache write 800, Cache read 21,000, \$0\.04/);
	await inspect(page, "work-usage");
	await page.getByRole("button", { name: "Cache read" }).click();
	await plot.locator(".work-read").first().waitFor({ state: "detached" });
	await page.getByText("The same as a table").click();
	assert.equal(await page.getByRole("table", { name: "Usage over time" }).getByRole("row").count(), 1 + 56 + 1);
	await plot.press("Home");
	await plot.and(page.locator("[aria-valuenow='1']")).press("Enter");
	await page.getByRole("heading", { name: "Usage per second" }).waitFor();
	assert.equal(await plot.locator(".work-out").count(), 5);
	await page.getByRole("button", { name: "Whole session" }).click();
	await page.getByRole("heading", { name: "Usage per minute" }).waitFor();
});

test("a session on a worker says where its files are", async (t) => {
	const { id } = await seedSession({ environment: { config: { type: "self_hosted" } } });
	const page = await open(t, `/sessions/${id}`);
	for (const name of ["Files", "Changes", "Outputs", "Jobs"]) {
		await tab(page, name);
		await page.getByText(`does not have its ${name.toLowerCase()}`).waitFor();
	}
});
