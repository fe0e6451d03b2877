import assert from "node:assert/strict";
import { test } from "node:test";
import type { Page } from "playwright-core";
import { answer, api, askingToolset, bash, call, open, say, script, seedSession, until } from "./rig.ts";
import { button, callIn, firstTurn, idle, manySteps, tell, transcript, withoutBash } from "./transcript-rig.ts";

/** What is in the document, and where the reader is, once two frames have let it settle. */
const look = (page: Page) =>
	transcript(page).evaluate(async (view) => {
		for (const _ of [1, 2]) await new Promise(requestAnimationFrame);
		const rows = [...view.querySelectorAll<HTMLElement>("[data-row]")];
		const top = rows.find((row) => row.getBoundingClientRect().bottom > view.getBoundingClientRect().top);
		return {
			rows: rows.length,
			elements: view.querySelectorAll("*").length,
			calls: [...view.querySelectorAll(".session-call-gist")].map((gist) => Number(gist.textContent?.slice(1))),
			place: { row: Number(top?.dataset.row), y: Math.round(top?.getBoundingClientRect().top ?? 0) },
			below: view.scrollHeight - view.scrollTop - view.clientHeight,
		};
	});

async function bounded(page: Page) {
	const seen = await look(page);
	assert.ok(seen.rows <= 120 && seen.elements < 2500, `${seen.rows} rows of ${seen.elements} elements`);
	assert.deepEqual(
		seen.calls,
		seen.calls.map((_, i) => (seen.calls[0] ?? 0) + i),
	);
	return seen;
}

const scroll = (page: Page, by: number) => transcript(page).evaluate((view, top) => view.scrollBy({ top }), by);

test("10,000 events cost no more than a few", async (t) => {
	const { id } = await seedSession({ agent: withoutBash, steps: manySteps(50, 100) });
	await firstTurn(id);
	const page = await open(t, "/keys");
	const pages: string[] = [];
	page.on("request", (request) => request.url().includes("/events?") && pages.push(new URL(request.url()).search));
	await page.goto(page.url().replace("/keys", `/sessions/${id}`));
	await transcript(page).getByText(answer).waitFor();
	const opened = await bounded(page);
	assert.deepEqual(pages, ["?order=desc&limit=300"]);
	assert.ok(opened.below < 2 && opened.calls.at(-1) === 4999);

	// A turn adds two rows and drops two. It touches no other.
	const watched = await transcript(page).evaluateHandle((view) => {
		const touched = { rows: new Set<string>(), changes: 0 };
		new MutationObserver((records) => {
			touched.changes += records.length;
			for (const { target, addedNodes, removedNodes } of records) {
				for (const node of [target, ...addedNodes, ...removedNodes]) {
					const row = (node instanceof Element ? node : node.parentElement)?.closest<HTMLElement>("[data-row]")?.dataset.row;
					if (row) touched.rows.add(row);
				}
			}
		}).observe(view, { subtree: true, childList: true, attributes: true, characterData: true });
		return touched;
	});
	await tell(id, script(say("One more.")));
	await transcript(page).getByText("One more.").waitFor();
	await idle(id);
	const touched = await watched.evaluate(({ rows, changes }) => ({ rows: rows.size, changes }));
	assert.ok(touched.rows === 4 && touched.changes < 40, JSON.stringify(touched));
	assert.ok((await bounded(page)).below < 2, "it follows the end");

	// Going up loads earlier pages, skips no row, and moves what is read by just as much as was scrolled.
	let seen = await look(page);
	while (pages.length < 3) {
		const row = page.locator(`[data-row="${seen.place.row}"]`);
		await scroll(page, -550);
		const before = seen.place.y;
		seen = await bounded(page);
		assert.ok(
			Math.abs(((await row.boundingBox())?.y ?? 0) - before - 550) <= 2 || seen.calls.length < 120,
			`row ${seen.place.row} has jumped`,
		);
	}

	await scroll(page, 300);
	const away = await bounded(page);
	await tell(id, script(say("Said while you read.")));
	await button(page, "Latest (2 new)").waitFor();
	assert.deepEqual((await bounded(page)).place, away.place);

	await button(page, "Go to the start").click();
	await transcript(page).getByRole("heading", { name: "Step 0" }).waitFor();
	assert.equal((await bounded(page)).calls[0], 0);
	await until("it has gone down past the first rows", async () => {
		await scroll(page, 1500);
		return ((await bounded(page)).calls[0] ?? 0) > 100;
	});

	await transcript(page).press("End");
	await tell(id, script(say("Followed again.")));
	await transcript(page).getByText("Followed again.").waitFor();
	assert.ok((await bounded(page)).below < 2);
});

test("a call that waits is found, however far back it is", async (t) => {
	const helper = await api("POST", "/v1/agents", { name: "Helper", model: "claude-opus-5-5", tools: [askingToolset] });
	const unknown = { Calls: Array.from({ length: 200 }, () => ({ Tool: "unknown", Args: {} })) };
	const { id } = await seedSession({
		agent: { multiagent: { type: "coordinator", agents: [helper.id] } },
		steps: [call("start_thread", { agent: "Helper", task: script(bash("echo far-back")) }), say("Started.")],
	});
	await idle(id);
	await tell(id, script(unknown));
	await idle(id);
	const page = await open(t, `/sessions/${id}`);
	await button(page, "1 call waits for you").click();
	await callIn(page, "asking", "far-back").waitFor();
	await button(page, "1 call waits for you").waitFor({ state: "hidden" });
	await button(page, "Allow").click();
	await callIn(page, "elsewhere", "far-back").waitFor();
});
