import assert from "node:assert/strict";
import { test } from "node:test";
import { crc32, deflateSync } from "node:zlib";
import type { Page } from "playwright-core";
import {
	accessible,
	answer,
	api,
	askingToolset,
	bash,
	call,
	control,
	inspect,
	keys,
	model,
	open,
	openGate,
	say,
	script,
	seedSession,
	server,
	toolset,
	until,
} from "./rig.ts";
import { button, callIn, eventsOf, idle, report, status, tell, together, transcript, type } from "./transcript-rig.ts";

const box = (page: Page) => page.getByLabel("Message", { exact: true });
const sees = (page: Page, text: string | RegExp) => transcript(page).getByText(text).first().waitFor();
const textsOf = async (session: string, kind: string) => (await eventsOf(session, kind)).map((event) => event.content?.[0]?.text ?? "");

/** A PNG of one colour, in base64. */
function png(width: number, height: number, colour: number[]) {
	const chunk = (name: string, data: Buffer) => {
		const whole = Buffer.concat([Buffer.alloc(4), Buffer.from(name), data, Buffer.alloc(4)]);
		whole.writeUInt32BE(data.length);
		whole.writeUInt32BE(crc32(whole.subarray(4, -4)), whole.length - 4);
		return whole;
	};
	const line = [0, ...Array(width).fill(colour).flat()];
	return Buffer.concat([
		Buffer.from("\x89PNG\r\n\x1a\n", "latin1"),
		chunk("IHDR", Buffer.from([0, 0, 0, width, 0, 0, 0, height, 8, 2, 0, 0, 0])),
		chunk("IDAT", deflateSync(Buffer.from(Array(height).fill(line).flat()))),
		chunk("IEND", Buffer.alloc(0)),
	]).toString("base64");
}

test("a turn is shown as it happens, and can be steered and stopped", async (t) => {
	const { id } = await seedSession({ session: { title: "Fix the CSV parser" } });
	// The page may be asking for the session's usage as it is deleted.
	const page = await open(t, `/sessions/${id}`, { expected: [/status of 404/] });
	await page.context().grantPermissions(["clipboard-read", "clipboard-write"]);
	await sees(page, "No messages yet");
	await inspect(page, "session-empty");
	const Tokens = { Input: 12_000, Output: 900 };
	await type(
		page,
		script(
			say("What shall I do?"),
			{
				...call("write", { file_path: "csv.go", content: "package csv\n\nfunc split() {\n\treturn nil\n}\n" }),
				Text: "Looking at the parser first.",
				Manner: { Thinking: "Hm.", Pause: "first-word", Tokens },
			},
			together(bash("seq 200"), bash("echo '--- FAIL: TestTrailingComma'; (exit 3)"), call("read", { file_path: "csv.go" })),
			call("edit", {
				file_path: "csv.go",
				old_string: "func split() {\n\treturn nil\n}",
				new_string: "func split() {\n\treturn fields\n}",
			}),
			bash(`echo ${png(200, 60, [15, 116, 96])} | base64 -d >plot.png`),
			call("read", { file_path: "plot.png" }),
			say(report(1)),
			together(bash("sleep 600"), bash("echo never")),
		),
	);
	await sees(page, "What shall I do?");
	await status(page, "Idle");
	await type(page, "Lines that end in a comma lose a field. Please fix that.");

	// The first word is there before the reply is stored.
	await page.locator("[aria-busy=true] .markdown").getByText("Looking", { exact: true }).waitFor();
	assert.equal((await eventsOf(id, "agent.message")).length, 1);
	await status(page, "Running");
	await box(page).fill("Keep the tests passing.");
	await button(page, "Steer").click();
	await sees(page, "Queued for the agent's next step");
	await openGate("first-word");
	await sees(page, "Quoted commas");
	await status(page, "Idle");
	assert.equal(await page.getByText("Looking at the parser first.").count(), 1);
	assert.equal(await page.getByText("Queued for").count(), 0);
	await sees(page, "Thought about it");
	await page.getByText("12K in").waitFor();

	assert.deepEqual(await transcript(page).getByRole("row").last().getByRole("cell").allInnerTexts(), ["quote.go", "9", "0.08 s"]);
	assert.equal(await transcript(page).getByRole("listitem").count(), 2);
	await button(page, "Copy the code").click();
	assert.match(await page.evaluate(() => navigator.clipboard.readText()), /^if strings.HasSuffix.*\n\tfields = /);
	assert.deepEqual(
		await page.locator(".session-diff > *").evaluateAll((lines) => lines.map((line) => `${line.localName} ${line.textContent}`)),
		["span func split() {", "del \treturn nil", "ins \treturn fields", "span }"],
	);
	const pixel = await button(page, "Image, 200 by 60 pixels")
		.locator("canvas")
		.evaluate((canvas: HTMLCanvasElement) => [...(canvas.getContext("2d")?.getImageData(5, 5, 1, 1).data ?? [])]);
	assert.deepEqual(pixel, [15, 116, 96, 255]);
	assert.match(await callIn(page, "failed").innerText(), /Failed\s+[\d.]+ m?s.*exit code: 3/s);
	await inspect(page, "session-reply");

	const long = callIn(page, "done", "seq 200");
	await long.getByRole("button").click();
	assert.doesNotMatch(await long.locator(".session-output pre").innerText(), /199/);
	await inspect(page, "session-calls");
	await long.getByRole("button", { name: "Show all 200 lines" }).click();
	await long.getByText(/199\s200/).waitFor();

	await type(page, "Now run the slow tests.");
	await callIn(page, "running", "sleep 600").waitFor();
	await callIn(page, "queued", "echo never").waitFor();
	await button(page, "Stop").click();
	await callIn(page, "interrupted", "sleep 600").waitFor();
	await callIn(page, "interrupted", "echo never").waitFor();
	await status(page, "Idle");

	await button(page, "Rename").click();
	await page.getByLabel("Title").fill("Parser");
	await page.keyboard.press("Enter");
	await page.getByRole("heading", { name: "Parser", exact: true }).waitFor();
	await button(page, "Archive").click();
	await page.getByRole("dialog").getByRole("button", { name: "Archive" }).click();
	await status(page, "Archived");
	assert.equal(await box(page).count(), 0);
	await button(page, "Delete").click();
	await page.getByRole("dialog").getByRole("button", { name: "Delete" }).click();
	await page.waitForURL(/\/console\/sessions$/);
	await assert.rejects(api("GET", `/v1/sessions/${id}`), /not_found/);
});

test("calls are answered in place, and show all that is approved", async (t) => {
	const hidden = `echo allowed >>log # \u202eharmless\u200b\r\n: \u05d0 ';' \u05d1${"\n: filler".repeat(40)}\necho the-end >>log`;
	const ticket = { type: "custom", name: "ticket", description: "Looks a ticket up.", input_schema: { type: "object" } };
	const { id } = await seedSession({
		agent: { tools: [askingToolset, ticket] },
		steps: [
			call("bash", { command: hidden, timeout_ms: 9000 }),
			{ ...bash("echo denied >>log"), Text: "Next I would add to the log." },
			call("ticket", { number: 7, label: "7" }),
			call("ticket", { number: 8 }),
			call("read", { file_path: "log" }),
		],
	});
	const reader = await open(t, `/sessions/${id}`, { key: keys.reader });
	await sees(reader, "It waits for someone whose key is not read-only.");
	assert.equal(await reader.getByRole("button", { name: /Allow|Deny|Send|Stop|Delete|Archive/ }).count(), 0);
	await reader.close();

	const page = await open(t, `/sessions/${id}`, { key: keys.member });
	await status(page, "Needs you");
	const asking = callIn(page, "asking");
	const shown = hidden.replace("\u202e", "U+202E").replace("\u200b", "U+200B").replace("\r", "U+000D");
	assert.equal(await asking.locator(".session-command").textContent(), shown);
	const places = await asking.locator(".session-command bdi").evaluateAll((words) => words.map((word) => word.getBoundingClientRect().x));
	assert.ok(places.length === 2 && (places[0] ?? 0) < (places[1] ?? 0), `Hebrew words are shown at ${places}`);
	assert.match(await asking.innerText(), /timeout_ms\s+9000/);
	await button(page, "Allow").click();

	await callIn(page, "asking", "echo denied").waitFor();
	await page.getByLabel("Reason for denying").fill("Not that file.");
	await inspect(page, "session-confirm");
	await page.getByLabel("Reason for denying").press("Enter");
	await callIn(page, "denied", "Not that file.").waitFor();

	assert.deepEqual(await callIn(page, "custom").locator("dd").allInnerTexts(), ['"7"', "7"]);
	await page.getByLabel("Result").fill("It is open.");
	await inspect(page, "session-custom");
	await button(page, "Send the result").click();
	await callIn(page, "custom", "8").waitFor();
	assert.deepEqual(await textsOf(id, "user.custom_tool_result"), ["It is open."]);

	// An interrupt closes a custom call with no event of its own.
	await button(page, "Stop").click();
	await callIn(page, "interrupted", "ticket").waitFor();
	await type(page, "Go on.");
	await sees(page, answer);
	const results = await textsOf(id, "agent.tool_result");
	assert.match(results[1] ?? "", /denied this call.*Not that file/s);
	assert.match(results[2] ?? "", /allowed.*the-end/s);
	assert.doesNotMatch(results[2] ?? "", /denied/);
});

test("a call that waits keeps its digits and shows false spaces, and a sparse table stays text", async (t) => {
	const table = (size: number) => `${"|a".repeat(size)}|\n${"|-".repeat(size)}|\n${"b\n".repeat(size)}`;
	const input = { command: "echo\u00a0# \u2003\u2800", a: 7777, b: ['\\", 7777', 7777], c: "1e5" };
	const { id } = await seedSession({
		agent: { tools: [askingToolset] },
		steps: [{ ...call("bash", input), Text: `${table(2)}\n${table(60)}` }],
	});
	await until("it asks", async () => (await eventsOf(id, "session.status_idle")).length > 0);
	const page = await open(t, "/sessions");
	await page.addInitScript(() => Reflect.deleteProperty(JSON, "rawJSON")); // as in Safari 17
	// The scripted model would itself round the number.
	await page.route("**/events?*", async (route) => {
		const events = await api("GET", route.request().url().slice(server.length));
		await route.fulfill({ body: JSON.stringify(events).replace(/(?<="a":|, |",)7777\b/g, "9007199254740993") });
	});
	await page.goto(`${server}/console/sessions/${id}`);
	const asking = callIn(page, "asking");
	assert.equal(await asking.locator(".session-command").textContent(), "echoU+00A0# U+2003U+2800");
	assert.deepEqual(await asking.locator("dd").allTextContents(), [
		"9007199254740993",
		'[\n  "\\\\\\", 9007199254740993",\n  9007199254740993\n]',
		'"1e5"',
	]);
	assert.equal(await transcript(page).locator("td").count(), 4);
	await sees(page, "|a".repeat(60));
});

test("HTML, script and addresses stay text, whoever has written them", async (t) => {
	const markup = (by: string) =>
		`<script>window.ran="${by}"</script><img src="http://elsewhere.test/${by}.png" onerror="window.ran=1"><iframe src=//elsewhere.test></iframe><style>*{display:none}</style>`;
	const name = "<img src=x onerror=window.ran=1>.html";
	const links = [
		"[a](javascript:window.ran=1) [b](JaVaScRiPt:window.ran=1) [c](&#106;avascript:window.ran=1) <javascript:window.ran=1>",
		"[d](data:text/html,hello) [e](/v1/paddock/keys) [f](//elsewhere.test) [g][ref] [h](file:///etc/hostname)",
		'![remote](http://elsewhere.test/pixel.png) [fine](https://example.com/?a=1&amp;b=2) <a href="javascript:window.ran=1">i</a> &lt;b&gt;',
		"[ref]: javascript:window.ran=1",
		`| ${markup("cell")} |\n|---|\n| x |`,
		`\`\`\`"><script>\n${markup("code")}\n\`\`\``,
	].join("\n\n");
	const form = new FormData();
	form.set("file", new Blob([markup("upload")], { type: "text/plain" }), "page.txt");
	const file = await api("POST", "/v1/files", form);
	const steps = [
		together(call("write", { file_path: name, content: markup("file") }), bash("cat ./*.html; ls"), call(markup("name").slice(0, 40), {})),
		{ ...bash("true"), Text: `${">".repeat(3000)} too deep for the lexer` },
		say(`${markup("model")}\n\n${links}`),
	];
	const content = [
		{ type: "text", text: `${markup("user")} [a](javascript:window.ran=1)` },
		{ type: "image", source: { type: "url", url: "http://elsewhere.test/user.png" } },
		{ type: "document", title: name, source: { type: "file", file_id: file.id } },
		{ type: "text", text: script(...steps) },
	];
	const { id } = await seedSession({
		agent: { name: markup("agent") },
		session: { title: markup("title"), initial_events: [{ type: "user.message", content }] },
	});
	const page = await open(t, `/sessions/${id}`);
	await status(page, "Idle");
	await sees(page, markup("model"));
	await sees(page, "too deep for the lexer");
	for (const head of await page.locator("button.session-call-head").all()) await head.click();
	await page
		.locator(".session-output", { hasText: markup("file") })
		.getByText(name)
		.waitFor();
	const text = (await page.locator(".session").textContent()) ?? "";
	for (const by of ["user", "title", "agent", "cell", "code"]) assert.ok(text.includes(markup(by)), by);
	assert.ok(text.includes("i</a> <b>"));
	assert.equal(await page.locator(".session :is(script, img, iframe, style, object, embed, [onerror])").count(), 0);
	const anchors = await transcript(page)
		.locator("a")
		.evaluateAll((all: HTMLAnchorElement[]) => all.map((a) => `${a.href} ${a.rel} ${a.target}`));
	const allowed = ["http://elsewhere.test/user.png", "http://elsewhere.test/pixel.png", "https://example.com/?a=1&b=2"];
	for (const address of allowed) assert.ok(anchors.includes(`${address} noopener noreferrer _blank`), `${address} in ${anchors}`);
	for (const anchor of anchors) assert.match(anchor, /^https?:\/\/(elsewhere\.test|example\.com)\/\S* noopener noreferrer _blank$/);
	await transcript(page).getByText("a", { exact: true }).click();
	const [saved] = await Promise.all([page.waitForEvent("download"), button(page, "Download").click()]);
	assert.doesNotMatch(saved.suggestedFilename(), /[<>]/);
	assert.equal(await page.evaluate(() => "ran" in window), false);
	await inspect(page, "session-hostile");
});

test("setbacks, verdicts, jobs and a spent budget are told", async (t) => {
	const reviewed = { ...toolset, default_config: { permission_policy: { type: "auto" } } };
	const fails = (Status: number, Message: string) => ({ Manner: { Failures: [{ Status, Message }] } }) as object;
	const { id } = await seedSession({
		agent: { tools: [reviewed], fallbacks: [{ model }] },
		session: { budget: { type: "limit", max_list_cost: { amount: "100", currency: "USD" } } },
		steps: [
			{ ...bash("echo to-deny"), ...fails(529, "Overloaded") },
			{ ...bash("echo to-defer"), ...fails(401, "invalid x-api-key") },
			{ ...call("bash", { command: "true", background: true }), ...fails(400, "prompt is too long: 1000001 tokens > 1000000 maximum") },
			{ ...call("jobs", { action: "wait", job: "⟦job[-_ ]?\\w*\\d+⟧" }), Manner: { Tokens: { Input: 10, Output: 100_000 } } },
			{ Status: 400 },
		],
	});
	const page = await open(t, `/sessions/${id}`, { expected: [/status of 400/] });
	await sees(page, "The model is overloaded, so it is tried again");
	await callIn(page, "denied", "The reviewer: the judge says deny").waitFor();
	await sees(page, "so a fallback takes over");
	await callIn(page, "asking", "The reviewer leaves it to you (judge/one): the judge says defer").waitFor();
	await inspect(page, "session-setbacks");
	await button(page, "Allow").click();
	await sees(page, "The conversation was compacted");
	await sees(page, /^The background job \S+ has ended: .*\.$/);
	await sees(page, "The budget of $1.00 is spent.");
	await status(page, "Budget reached");
	await inspect(page, "session-budget");
	await button(page, "Raise the budget").click();
	await page.getByLabel("Budget in US dollars").fill("lots");
	await page.keyboard.press("Enter");
	await page.getByText("Write the budget in dollars").waitFor();
	await page.getByLabel("Budget in US dollars").fill("50");
	await page.keyboard.press("Enter");
	await sees(page, "The turn has ended. Another message starts a new one.");
	await status(page, "Failed");
	await page.getByText("of $50.00").waitFor();
	await accessible(page);
});

test("a subagent's thread is shown, asks, and is stopped alone", async (t) => {
	const helper = await api("POST", "/v1/agents", { name: "Researcher", model, tools: [askingToolset] });
	const start = (...steps: Parameters<typeof script>) =>
		call("start_thread", { agent: "Researcher", task: `Count the callers. ${script(...steps)}` });
	const { id } = await seedSession({
		agent: { multiagent: { type: "coordinator", agents: [helper.id] } },
		steps: [
			together(start(bash("echo $((40 + 2))"), say("There are **42** callers.")), start({ Text: "Never said.", Gates: ["never"] })),
			say("Waiting."),
		],
	});
	const page = await open(t, `/sessions/${id}`);
	const threads = page.getByRole("navigation", { name: "Threads" });
	await callIn(page, "asking", "Asked by Researcher").waitFor();
	await threads.getByRole("link", { name: "Researcher running" }).waitFor();
	await inspect(page, "session-threads");
	await threads.getByRole("link", { name: "Researcher needs you" }).click();
	await sees(page, "From the main thread");
	await button(page, "Allow").click();
	await sees(page, "There are 42 callers.");
	await callIn(page, "done").getByRole("button").click();
	assert.match(await page.locator(".session-output").innerText(), /^42/);
	await inspect(page, "session-thread");

	// The thread that has answered may still be running.
	await threads.getByRole("link", { name: "Researcher running" }).and(page.locator(":not([aria-current])")).click();
	await button(page, "Stop this thread").click();
	await threads.getByRole("link", { name: "Main thread" }).click();
	await page.locator(".session-handover", { hasText: "From Researcher" }).getByText("There are 42 callers.").waitFor();
	await sees(page, "Stopped the thread Researcher");
	await status(page, "Idle");
	assert.equal(await callIn(page, "asking").count(), 0);
});

test("a draft is never lost, and a retry never sends twice", async (t) => {
	const { id } = await seedSession();
	const page = await open(t, `/sessions/${id}`, { expected: [/ERR_FAILED/, /status of 404/] });
	await box(page).fill("One line");
	await page.keyboard.press("Shift+Enter");
	await page.keyboard.type("and another");
	await page.reload();
	const draft = "One line\nand another";
	assert.equal(await box(page).inputValue(), draft);

	// The server stores the message, and its answer is lost.
	await page.route("**/events", (route) => route.fetch().then(() => route.abort()), { times: 1 });
	await button(page, "Send").click();
	await page.getByText("Your message may not have arrived.").waitFor();
	await inspect(page, "session-retry");
	await page.reload();
	await box(page).fill(`${draft} More.`);
	await button(page, "Retry").click();
	await until("only what is new is left", async () => (await box(page).inputValue()) === "More.");
	assert.deepEqual(await textsOf(id, "user.message"), [draft]);

	// This one does not reach it. The same words, sent anew, are a new message.
	await page.route("**/events", (route) => route.abort(), { times: 1 });
	await type(page, draft);
	await button(page, "Retry").click();
	await until("the box is empty", async () => (await box(page).inputValue()) === "");
	assert.deepEqual(await textsOf(id, "user.message"), [draft, draft]);

	await box(page).fill("Not sent yet.");
	await api("DELETE", `/v1/sessions/${id}`);
	await page.getByRole("heading", { name: "Not found" }).waitFor();
	await page.getByText("Not sent yet.").waitFor();
});

test("it catches up after a dropped connection and a restart, with nothing lost or doubled", async (t) => {
	const { id } = await seedSession({
		steps: [
			{ Text: "One two three.", Gates: ["watching"], Manner: { Pause: "dropped" } },
			say("Four."),
			{ Text: "Five six.", Manner: { Pause: "killed" } },
			say("Seven."),
		],
	});
	const page = await open(t, `/sessions/${id}`, { expected: [/net::ERR_/] });
	const lost = page.getByText("The connection is lost.");
	const writing = page.locator("[aria-busy=true]");
	await page.locator(".session[data-link=live]").waitFor();
	await openGate("watching");
	await writing.getByText("One").waitFor();
	await page.context().setOffline(true);
	await lost.waitFor();
	await inspect(page, "session-offline");
	await openGate("dropped");
	await idle(id);
	await tell(id, "While you were away.");
	await idle(id);
	await page.context().setOffline(false);
	await sees(page, "Four.");
	await lost.waitFor({ state: "hidden" });

	await type(page, "Again.");
	await writing.getByText("Five").waitFor();
	await control("kill");
	await lost.waitFor();
	await type(page, "Typed while it was down.");
	await page.getByText("Your message may not have arrived.").waitFor();
	await openGate("killed");
	await control("start");
	await idle(id);
	await button(page, "Retry").click();
	await sees(page, "Seven.");
	await status(page, "Idle");
	assert.equal(await lost.count(), 0);
	const said = await page.locator(".session-bubble .session-text, .session-agent .markdown").allInnerTexts();
	assert.deepEqual(said.slice(1), [
		"One two three.",
		"While you were away.",
		"Four.",
		"Again.",
		"Five six.",
		"Typed while it was down.",
		"Seven.",
	]);
});
