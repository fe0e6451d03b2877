// What the flows of a session's page share.
import type { Page } from "playwright-core";
import { api, keys, type Step, server, toolset, until, userMessage } from "./rig.ts";

export interface StoredEvent {
	id: string;
	type: string;
	content?: { text?: string }[];
	deny_message?: string;
}

export const eventsOf = async (session: string, type: string) =>
	(await api<{ data: StoredEvent[] }>("GET", `/v1/sessions/${session}/events?types=${type}`)).data;

export const tell = (session: string, text: string) => api("POST", `/v1/sessions/${session}/events`, { events: [userMessage(text)] });

export const idle = (session: string) =>
	until("the session is idle", async () => (await api<{ status: string }>("GET", `/v1/sessions/${session}`)).status === "idle");

/** Waits for the end of a first turn, however long that is on a busy machine. */
export async function firstTurn(session: string) {
	const { body } = await fetch(`${server}/v1/sessions/${session}/events/stream`, {
		headers: { "X-Api-Key": keys.admin, "Last-Event-ID": "0" },
	});
	let tail = "";
	for await (const text of body?.pipeThrough(new TextDecoderStream()) ?? []) {
		if ((tail + text).includes("event: session.status_idle")) return;
		tail = (tail + text).slice(-40);
	}
	throw new Error("the stream has ended before the turn");
}

export const together = (...steps: Step[]): Step => Object.assign({}, ...steps, { Calls: steps.flatMap((step) => step.Calls ?? []) });

export const transcript = (page: Page) => page.getByRole("region", { name: "Transcript" });
export const button = (page: Page, name: string | RegExp) => page.getByRole("button", { name, exact: true });
export const status = (page: Page, word: string) => page.locator(".session-status").getByText(word, { exact: true }).waitFor();
export const callIn = (page: Page, state: string, text?: string) => page.locator(`.session-call[data-state=${state}]`, { hasText: text });

export async function type(page: Page, text: string) {
	await page.getByLabel("Message", { exact: true }).fill(text);
	await page.keyboard.press("Enter");
}

/** Its calls of bash are refused at once, which makes many events in little time. */
export const withoutBash = { tools: [{ ...toolset, configs: [{ name: "bash", enabled: false }] }] };

export const report = (n: number) => `## Step ${n}

The parser **drops the last field** when a line ends in a comma, so \`split()\` needs a [second look](https://example.com/notes).

| File | Tests | Time |
|---|--:|--:|
| \`csv.go\` | 14 | 0.21 s |
| \`quote.go\` | 9 | 0.08 s |

\`\`\`go
if strings.HasSuffix(line, ",") {
	fields = append(fields, "")
}
\`\`\`

- Empty fields are kept.
- Quoted commas are *not* separators.`;

/** Replies that each make a message and so many calls, numbered through. With their spans and results, each is 3 + 2 × calls events. */
export const manySteps = (replies: number, calls: number): Step[] =>
	Array.from({ length: replies }, (_, reply) => ({
		Text: report(reply),
		Calls: Array.from({ length: calls }, (_, i) => ({ Tool: "bash", Args: { command: `n${reply * calls + i}` } })),
	}));
