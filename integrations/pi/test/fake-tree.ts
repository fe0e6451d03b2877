// The tree of subagents with processes that a test speaks for. That reaches the races and the bad
// output that a real pi does not give on demand. The conformance suite runs the real one.

import assert from "node:assert/strict";
import { EventEmitter } from "node:events";
import { PassThrough } from "node:stream";
import { setImmediate } from "node:timers/promises";
import type { Child, Model } from "../src/children/types.ts";
import type { Host, Launch } from "../src/subagents/host.ts";
import { type Fields, parseRequest } from "../src/subagents/request.ts";
import type { Saved } from "../src/subagents/saved.ts";
import { Top } from "../src/subagents/tree.ts";
import { uplinkTitle } from "../src/subagents/uplink.ts";
import type { Usage } from "../src/subagents/usage.ts";

const model = { provider: "home", id: "small" } as Model;

export function boxOf(path: string): string {
	return `pi-${path.replaceAll("/", "-")}-0123abcd`;
}

/** Lets all that can happen without a timer happen. */
export async function calm(): Promise<void> {
	for (let round = 0; round < 3; round++) await setImmediate();
}

export class FakePi extends EventEmitter {
	readonly stdin = new PassThrough();
	readonly stdout = new PassThrough();
	readonly stderr = new PassThrough();
	readonly launch: Launch;
	readonly prompts: string[] = [];
	readonly replies = new Map<string, Fields>();
	/** Whether it acknowledges prompts by itself. */
	prompt = true;
	running = false;
	stopped = false;
	#requests = 0;

	constructor(launch: Launch) {
		super();
		this.launch = launch;
		this.stdin.on("data", (chunk: Buffer) => {
			for (const line of chunk.toString().trim().split("\n")) {
				const record = JSON.parse(line);
				if (record.type !== "prompt") {
					this.replies.set(record.id, record.cancelled ? record : JSON.parse(record.value));
					continue;
				}
				this.prompts.push(record.message);
				if (this.prompt) this.take();
			}
		});
	}

	write(record: Fields): void {
		this.stdout.write(`${JSON.stringify(record)}\n`);
	}

	take(): void {
		const disposition = this.running ? "queued" : "started";
		this.running = true;
		this.write({ type: "response", command: "prompt", success: true, data: { disposition } });
	}

	async finish(text: string, more: Fields = {}): Promise<void> {
		this.running = false;
		this.write({ type: "message_end", message: { role: "assistant", content: [{ type: "text", text }], ...more } });
		this.write({ type: "agent_settled" });
		await calm();
	}

	/** Sends a message on the uplink. The function that it returns gives the reply, if there is one yet. */
	async send(message: unknown): Promise<() => Fields | undefined> {
		const id = String(++this.#requests);
		this.write({ type: "extension_ui_request", id, method: "input", title: uplinkTitle, placeholder: JSON.stringify(message) });
		await calm();
		return () => this.replies.get(id);
	}
}

export class FakeTree {
	readonly top: Top;
	readonly started: FakePi[] = [];
	readonly saved: Saved[] = [];
	readonly counted: Usage[] = [];
	/** By sandbox. */
	readonly diffs = new Map<string, string>();
	readonly applied: string[] = [];
	startError: Error | undefined;

	constructor(maxActive = 4, maxDepth = 3) {
		const host: Host = {
			limits: () => ({ maxActive, maxDepth }),
			choice: () => ({ model, thinking: "low" }),
			available: () => [model],
			admit: async () => {},
			launch: async (launch) => this.#launch(launch),
			watch: () => undefined,
			diff: async (sandbox) => this.diffs.get(sandbox) ?? "",
			apply: async (parent, sandbox) => {
				this.diffs.delete(sandbox);
				this.applied.push(`${sandbox} to ${parent?.name ?? "top"}`);
				return "Applied.";
			},
			save: (record) => this.saved.push(record),
			count: (_path, _model, usage) => this.counted.push(usage),
			changed() {},
		};
		this.top = new Top(host);
	}

	async call(call: Fields, signal?: AbortSignal): Promise<string> {
		return this.top.family.perform(parseRequest(call), signal);
	}

	async start(name: string, more: Fields = {}): Promise<void> {
		await this.call({ action: "start", name, task: `task of ${name}`, background: true, ...more });
		await calm();
	}

	pi(path: string): FakePi {
		const pi = this.started.findLast(({ launch }) => launch.path === path);
		assert.ok(pi, `${path} has not started`);
		return pi;
	}

	states(): string {
		return this.top.family.descendants.map(({ path, state }) => `${path} ${state}`).join(", ");
	}

	#launch(launch: Launch): Child {
		if (this.startError) throw this.startError;
		const pi = new FakePi(launch);
		this.started.push(pi);
		const stop = async () => {
			pi.stopped = true;
			pi.emit("close", null, "SIGTERM");
		};
		const name = boxOf(launch.path);
		return { name, socket: "", process: pi, refreshCredential: async () => {}, stop } as unknown as Child;
	}
}
