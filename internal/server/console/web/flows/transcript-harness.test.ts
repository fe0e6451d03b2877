import assert from "node:assert/strict";
import { test } from "node:test";
import { askingToolset, call, open, say, script, seedSession } from "./rig.ts";
import { button, callIn, status } from "./transcript-rig.ts";

test("a harness's own subagent is a thread, whose call is answered in place", async (t) => {
	const prompt = script(call("Bash", { command: "echo $((40 + 2)) | tee count" }), say("Found it."));
	const { id } = await seedSession({
		agent: { runtime: "claude-code", tools: [askingToolset] },
		steps: [call("Agent", { description: "Look", subagent_type: "general-purpose", prompt })],
	});
	const page = await open(t, `/sessions/${id}`);
	await callIn(page, "asking", "tee count").getByRole("link").click();
	await page.getByText("A subagent takes its messages from the main thread.").waitFor();
	await callIn(page, "asking", "tee count").waitFor();
	assert.equal(await button(page, "Stop this thread").count(), 0);
	await button(page, "Allow").click();
	await callIn(page, "done", "tee count").getByRole("button").click();
	assert.match(await page.locator(".session-output").innerText(), /^42/);
	await page.getByRole("navigation", { name: "Threads" }).getByRole("link", { name: "Main thread" }).click();
	await page.locator(".session-handover").getByText("Found it.").waitFor();
	await status(page, "Idle");
});
