// What the flows share. console_test.go, in internal/server/e2e, starts the server and sets the variables.
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { after, type TestContext } from "node:test";
import { setTimeout as pause } from "node:timers/promises";
import axe from "axe-core";
import { type Browser, chromium, type Page } from "playwright-core";

export function variable(name: string): string {
	return process.env[name] ?? assert.fail(`${name} is not set: run the flows with go test -run TestConsole ./internal/server/e2e`);
}

export const server = variable("SERVER_URL");
/** The first three are of the workspace "default", and the stranger is an admin of another. */
export const keys = {
	admin: variable("ADMIN_KEY"),
	member: variable("MEMBER_KEY"),
	reader: variable("READER_KEY"),
	stranger: variable("STRANGER_KEY"),
};
export const model = "claude-opus-5-5";
export const toolset = { type: "agent_toolset_20260401" };
export const askingToolset = { ...toolset, configs: [{ name: "bash", permission_policy: { type: "always_ask" } }] };

const patience = 60_000;
const desktop = { width: 1280, height: 800 };
export const phone = { width: 390, height: 844 };

/** Calls the API beside the browser, and wants a 200. */
export async function api<T = { id: string }>(method: string, path: string, body?: unknown, key = keys.admin): Promise<T> {
	const form = body instanceof FormData;
	const response = await fetch(server + path, {
		method,
		headers: { "X-Api-Key": key, ...(form ? {} : { "Content-Type": "application/json" }) },
		body: form ? body : JSON.stringify(body),
	});
	const text = await response.text();
	assert.equal(response.status, 200, `${method} ${path}: ${text}`);
	return JSON.parse(text) as T;
}

/** A Step of the Go package scripted. After the last one the model says `answer`. */
export interface Step {
	Text?: string;
	Calls?: { Tool: string; Args: Record<string, unknown> }[];
	Gates?: string[];
	Status?: number;
	Manner?: {
		Thinking?: string;
		Pause?: string;
		Stop?: string;
		Tokens?: { Input: number; Output: number; CacheRead?: number; CacheWrite?: number };
	};
}

export const answer = "The task is finished.";
export const say = (Text: string): Step => ({ Text });
export const call = (Tool: string, Args: Record<string, unknown>): Step => ({ Calls: [{ Tool, Args }] });
export const bash = (command: string): Step => call("bash", { command });

/** One word that, anywhere in a message, makes the model take the steps. */
export function script(...steps: Step[]): string {
	return `script:${Buffer.from(JSON.stringify({ ID: randomUUID(), Steps: [...steps, say(answer)] })).toString("base64url")}:end`;
}

/** Lets the replies pass that name a gate in Gates or Pause. */
export async function openGate(name: string): Promise<void> {
	await control(`open?gate=${encodeURIComponent(name)}`);
}

/** Asks the Go side: "kill" and "start" for the server, "key?workspace=W&role=R" for a new key. */
export async function control(what: string): Promise<string> {
	const response = await fetch(`${variable("CONTROL_URL")}/${what}`, { method: "POST" });
	const text = await response.text();
	assert.equal(response.status, 200, text);
	return text;
}

export const userMessage = (text: string) => ({ type: "user.message", content: [{ type: "text", text }] });

/** Makes a session with an agent and an environment of its own. With steps it starts to run. */
export async function seedSession(seed: { agent?: object; environment?: object; session?: object; steps?: Step[]; key?: string } = {}) {
	const agent = await api("POST", "/v1/agents", { name: "Coder", model, tools: [toolset], ...seed.agent }, seed.key);
	const environment = await api("POST", "/v1/environments", { name: "Default", ...seed.environment }, seed.key);
	const initial_events = seed.steps && [userMessage(script(...seed.steps))];
	const { id } = await api(
		"POST",
		"/v1/sessions",
		{ agent: agent.id, environment_id: environment.id, initial_events, ...seed.session },
		seed.key,
	);
	return { id, agent: agent.id, environment: environment.id };
}

/** Waits for something that no locator can. */
export async function until(what: string, holds: () => boolean | Promise<boolean>): Promise<void> {
	for (const deadline = Date.now() + patience; !(await holds()); await pause(50)) {
		assert.ok(Date.now() < deadline, `gave up waiting until ${what}`);
	}
}

let browser: Promise<Browser> | undefined;
after(async () => (await browser)?.close());

export interface Visit {
	/** The default is the admin's. With null nobody signs in. */
	key?: string | null;
	/** Errors in the browser's console that the flow causes, such as /status of 400/. */
	expected?: RegExp[];
	/** Other origins that the flow has set up, and goes to. */
	origins?: string[];
}

/**
 * Opens a page of the console, such as "/agents", in a browser profile of its own. The test fails on an error in the
 * browser's console, a violation of the content security policy, or a request to another origin.
 */
export async function open(t: TestContext, path: string, { key = keys.admin, expected = [], origins = [] }: Visit = {}): Promise<Page> {
	browser ??= chromium.launch({
		executablePath: variable("CHROMIUM"),
		args: [
			"--disable-background-networking",
			"--disable-gpu",
			"--host-resolver-rules=MAP *.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
		],
	});
	const context = await (await browser).newContext({ viewport: desktop, locale: "en-GB", timezoneId: "UTC", reducedMotion: "reduce" });
	context.setDefaultTimeout(patience);
	const faults: string[] = [];
	const fault = (text: string) => expected.some((pattern) => pattern.test(text)) || faults.push(text);
	// The browser reports violations of the policy as errors.
	context.on("console", (message) => message.type() === "error" && fault(`${message.text()} (${message.location().url})`));
	context.on("weberror", (error) => fault(error.error().stack ?? error.error().message));
	context.on("request", (request) => {
		const { origin, protocol } = new URL(request.url());
		if (protocol !== "data:" && ![server, ...origins].includes(origin)) faults.push(`a request to ${request.url()}`);
	});
	const page = await context.newPage();
	t.after(async () => {
		if (process.env.SCREENSHOTS && !page.isClosed()) await page.screenshot({ path: shot(`last-${t.name.replace(/\W+/g, "-")}`) });
		await context.close();
		assert.deepEqual(faults, []);
	});
	await page.goto(`${server}/console${path}`);
	if (key) await signIn(page, key);
	return page;
}

export async function signIn(page: Page, key: string): Promise<void> {
	await page.getByLabel("API key").fill(key);
	await page.getByRole("button", { name: "Sign in" }).click();
	await page.locator("#main").waitFor();
}

function shot(name: string): string {
	mkdirSync(variable("SCREENSHOTS"), { recursive: true });
	return join(variable("SCREENSHOTS"), `${name}.png`);
}

/** Fails on whatever axe finds. */
export async function accessible(page: Page): Promise<void> {
	if (!(await page.evaluate(() => "axe" in window))) await page.evaluate(axe.source);
	const found = await page.evaluate(async () => {
		const { violations } = await (window as unknown as { axe: typeof axe }).axe.run({
			iframes: false,
			preload: false,
			resultTypes: ["violations"],
		});
		return violations.flatMap(({ id, nodes }) => nodes.map((node) => `${id}: ${node.html.slice(0, 200)}: ${node.failureSummary}`));
	});
	assert.deepEqual(found, []);
}

/** Runs axe, and checks that the page fits a phone. With SCREENSHOTS it also saves NAME-light, -dark and -phone.png. */
export async function inspect(page: Page, name: string): Promise<void> {
	const save = async (look: string) => process.env.SCREENSHOTS && (await page.screenshot({ path: shot(`${name}-${look}`) }));
	const show = async (colorScheme: "light" | "dark") => {
		await page.emulateMedia({ colorScheme });
		await page.locator(`html[data-theme=${colorScheme}]`).waitFor();
	};
	await save("light");
	await accessible(page);
	if (process.env.SCREENSHOTS) {
		await show("dark");
		await save("dark");
		await accessible(page);
		await show("light");
	}
	const size = page.viewportSize() ?? desktop;
	await page.setViewportSize(phone);
	await save("phone");
	const excess = await page.evaluate(() =>
		Math.max(...[...document.querySelectorAll("html, main")].map((e) => e.scrollWidth - e.clientWidth)),
	);
	assert.equal(excess, 0, `${name} is wider than a phone`);
	await page.setViewportSize(size);
}
