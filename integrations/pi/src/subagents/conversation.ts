import type { Readable, Writable } from "node:stream";
import { lineSplitter } from "./lines.ts";
import { type Fields, isFields } from "./request.ts";
import { uplinkTitle } from "./uplink.ts";

// pi repeats a whole run's messages in `agent_end`, which can pass any limit. Nothing here needs that line.
const longestLine = 4 << 20;
const mostUnread = 16 << 20;
const mostRequests = 128;
const longestReport = 200_000;
const keptErrors = 2000;
const dialogs = ["select", "confirm", "input", "editor"];

/** The part of a child process that a conversation needs. */
export interface Process {
	stdin: Writable;
	stdout: Readable;
	stderr: Readable;
	on(event: "close", listener: (code: number | null, signal: string | null) => void): unknown;
	on(event: "error", listener: (error: Error) => void): unknown;
}

/** How a turn has ended. */
export interface Answer {
	/** The last thing that the child said. */
	text: string;
	error: string | undefined;
}

export interface Listener {
	/** Answers a request on the uplink. It must not reject. */
	request(body: string): Promise<string>;
	/** A message has joined the turn that was under way. */
	queued(): void;
	tool(name: string, args: Fields): void;
	usage(claimed: unknown): void;
	/** The process has ended, or cannot be talked to any more. */
	lost(): void;
}

/** Talks to a pi in RPC mode, and believes nothing about the shape or size of what it says. */
export class Conversation {
	readonly #input: Writable;
	readonly #listener: Listener;
	#finish: ((answer: Answer) => void) | undefined;
	#answer: Answer = { text: "", error: undefined };
	/** Prompts that pi has not yet taken. One may cross `agent_settled`, and then starts another run. */
	#untaken = 0;
	#running = false;
	#requests = 0;
	#errors = "";
	#closed: string | undefined;

	constructor(child: Process, listener: Listener) {
		this.#input = child.stdin;
		this.#listener = listener;
		child.stdin.on("error", () => {}); // "close" follows, and says more
		child.stdout.on(
			"data",
			lineSplitter(longestLine, (line) => this.#receive(line)),
		);
		child.stderr.on("data", (chunk: Buffer) => {
			this.#errors = (this.#errors + chunk.toString()).slice(-keptErrors);
		});
		child.on("error", (error) => this.#lose(`Its process failed: ${error.message}`));
		child.on("close", (code, signal) => {
			this.#lose(`Its process ended (${signal ?? `exit status ${code}`}). ${this.#errors}`.trim());
		});
	}

	/** Whether a turn is under way. */
	get busy(): boolean {
		return this.#finish !== undefined;
	}

	/** Begins a turn. */
	ask(message: string): Promise<Answer> {
		if (this.#closed !== undefined) return Promise.resolve({ text: "", error: this.#closed });
		this.#answer = { text: "", error: undefined };
		return new Promise((resolve) => {
			this.#finish = resolve;
			this.add(message);
		});
	}

	/** Adds a message to the turn that is under way. */
	add(message: string): void {
		this.#untaken++;
		// pi would take a leading slash for a command.
		this.#send({ type: "prompt", message: message.replace(/^\//, " /"), streamingBehavior: "steer" });
	}

	/** Stops listening, and ends a turn that is under way with `reason`. */
	close(reason: string): void {
		this.#closed ??= reason;
		this.#answer.error = reason;
		this.#end();
	}

	#lose(reason: string): void {
		if (this.#closed !== undefined) return;
		this.close(reason);
		this.#listener.lost();
	}

	#end(): void {
		this.#finish?.({ ...this.#answer });
		this.#finish = undefined;
	}

	#send(record: Fields): void {
		if (this.#closed !== undefined) return;
		if (this.#input.writableLength > mostUnread) this.#lose("It has stopped reading its input.");
		else this.#input.write(`${JSON.stringify(record)}\n`);
	}

	#receive(line: string): void {
		if (this.#closed !== undefined) return;
		let record: unknown;
		try {
			record = JSON.parse(line);
		} catch {
			return;
		}
		if (!isFields(record)) return;
		if (record.type === "extension_ui_request") this.#question(record);
		else if (this.busy) this.#event(record);
	}

	#event(record: Fields): void {
		switch (record.type) {
			case "response":
				if (record.command === "prompt" && this.#untaken > 0) this.#taken(record);
				break;
			case "agent_settled":
				this.#running = false;
				break;
			case "message_end":
				if (isFields(record.message) && record.message.role === "assistant") this.#said(record.message);
				break;
			case "compaction_end":
				if (isFields(record.result)) this.#listener.usage(record.result.usage);
				break;
			case "tool_execution_start":
				this.#listener.tool(textOf(record.toolName), isFields(record.args) ? record.args : {});
				break;
		}
		if (!this.#running && this.#untaken === 0) this.#end();
	}

	#taken(response: Fields): void {
		this.#untaken--;
		const disposition = isFields(response.data) ? response.data.disposition : undefined;
		if (disposition === "started") this.#running = true;
		else if (disposition === "queued") this.#listener.queued();
		else this.#answer.error = `It did not take the message. ${textOf(response.error).slice(0, keptErrors)}`.trim();
	}

	#said(message: Fields): void {
		this.#listener.usage(message.usage);
		const blocks: unknown[] = Array.isArray(message.content) ? message.content : [];
		const text = blocks
			.flatMap((block) => (isFields(block) && block.type === "text" ? [textOf(block.text)] : []))
			.join("\n")
			.trim();
		if (text) this.#answer.text = text.length > longestReport ? `${text.slice(0, longestReport)}\n[cut]` : text;
		this.#answer.error = failure(message);
	}

	/** Only the uplink is served. No other dialog, notice or widget of a child's reaches the user. */
	#question({ id, method, title, placeholder }: Fields): void {
		if (typeof id !== "string" || id.length > 100 || !dialogs.includes(textOf(method))) return;
		if (method !== "input" || title !== uplinkTitle || !this.busy || this.#requests >= mostRequests) {
			this.#send({ type: "extension_ui_response", id, cancelled: true });
			return;
		}
		this.#requests++;
		void this.#listener.request(textOf(placeholder)).then((value) => {
			this.#requests--;
			this.#send({ type: "extension_ui_response", id, value });
		});
	}
}

function failure({ stopReason, errorMessage }: Fields): string | undefined {
	if (stopReason === "length") return "Its answer was cut off at the model's output limit.";
	if (stopReason !== "error" && stopReason !== "aborted") return undefined;
	return `Its model failed: ${textOf(errorMessage).slice(0, keptErrors) || stopReason}`;
}

function textOf(value: unknown): string {
	return typeof value === "string" ? value : "";
}
