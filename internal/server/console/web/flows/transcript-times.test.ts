// The figures of docs/performance.md. Work is the main thread's CPU time, which other programs disturb less than they do a clock.
import { test } from "node:test";
import { answer, open, say, script, seedSession, server } from "./rig.ts";
import { firstTurn, manySteps, report, tell, transcript, withoutBash } from "./transcript-rig.ts";

const quantile = (values: number[], q: number) => values.toSorted((a, b) => a - b)[Math.floor(q * (values.length - 1))]?.toFixed(1);

for (const replies of [4, 100]) {
	test(`${replies * 101} events`, async (t) => {
		const { id } = await seedSession({ agent: withoutBash, steps: manySteps(replies, 49) });
		await firstTurn(id);
		const page = await open(t, "/keys");
		const chromium = await page.context().newCDPSession(page);
		await chromium.send("Performance.enable", { timeDomain: "threadTicks" });
		const work = async () =>
			1000 * ((await chromium.send("Performance.getMetrics")).metrics.find(({ name }) => name === "TaskDuration")?.value ?? 0);
		const go = (address: string, text: string) =>
			page.evaluate(
				async ([to, wanted = ""]) => {
					const start = performance.now();
					history.pushState(null, "", to);
					dispatchEvent(new PopStateEvent("popstate"));
					do await new Promise(requestAnimationFrame);
					while (!document.querySelector("main")?.textContent?.includes(wanted));
					await new Promise(requestAnimationFrame);
					return performance.now() - start;
				},
				[server + address, text],
			);

		const opening = { clock: [] as number[], work: [] as number[] };
		for (let i = 0; i < 5; i++) {
			await go("/console/nowhere", "");
			const before = await work();
			opening.clock.push(await go(`/console/sessions/${id}`, answer));
			opening.work.push((await work()) - before);
		}
		t.diagnostic(`opening: ${quantile(opening.work, 0.5)} ms of work, ${quantile(opening.clock, 0.5)} ms by the clock`);

		await transcript(page).press("Home");
		await transcript(page).getByRole("heading", { name: "Step 0" }).waitFor();
		let before = await work();
		const frames = await transcript(page).evaluate(async (view) => {
			const gaps: number[] = [];
			for (let last = await new Promise(requestAnimationFrame); gaps.length < 120; ) {
				view.scrollBy({ top: 80 });
				const now = await new Promise(requestAnimationFrame);
				gaps.push(now - last);
				last = now;
			}
			return gaps;
		});
		const each = (((await work()) - before) / frames.length).toFixed(1);
		t.diagnostic(`a frame: ${each} ms of work, by the clock ${quantile(frames, 0.5)} ms, and ${quantile(frames, 0.95)} ms at p95`);

		await transcript(page).press("End");
		await transcript(page).getByText(answer).waitFor();
		before = await work();
		await tell(id, script(say(`${report(0)}\n\nThat is all.`)));
		await page.waitForFunction(() => document.querySelector(".session-row:last-child")?.textContent?.includes("That is all."), null, {
			polling: 200,
		});
		t.diagnostic(`a streamed reply: ${((await work()) - before).toFixed(1)} ms of work`);
	});
}
