import type { Cli, RunOptions } from "./cli.ts";
import { call, open, type Stream } from "./control.ts";

/** A tool's result, as docs/agent-tools.md describes it. */
export interface ToolResult {
	state: "success" | "error" | "exit_nonzero" | "timeout" | "signal" | "cancelled" | "rejected" | "interrupted";
	text: string;
	/** In base64. */
	data?: string;
	exit_code?: number;
	signal?: string;
	output_file?: string;
	next_offset?: number;
}

export interface Override {
	key: string;
	value: string;
}

export interface Change {
	changes: { waits: boolean }[];
}

interface Up {
	name: string;
	socket: string;
	workspace: string;
	mode: "direct" | "git" | "none";
}

type Hold = Stream<{ profiles: string[] }, { notice: string }>;

/** A running sandbox, which cannot outlive this process. */
export class Sandbox {
	readonly name: string;
	readonly socket: string;
	readonly workspace: string;
	readonly mode: Up["mode"];
	readonly profiles: string[];
	/** Settles when it has stopped, for whatever reason. */
	readonly ended: Promise<void>;
	/** Whether a restart could cost the user a process or a file in /tmp. */
	used = false;
	readonly #hold: Hold;

	static async start(cli: Cli, name: string, flags: string[], notify: (notice: string) => void, options: RunOptions): Promise<Sandbox> {
		const { stdout, messages } = await cli.run(["up", name, "--json", "--held", ...flags], options);
		const up = JSON.parse(stdout.toString()) as Up;
		const hold: Hold = await open(up.socket, "hold", { forget: true });
		if (messages) notify(messages);
		return new Sandbox(up, hold, notify);
	}

	private constructor(up: Up, hold: Hold, notify: (notice: string) => void) {
		this.name = up.name;
		this.socket = up.socket;
		this.workspace = up.workspace;
		this.mode = up.mode;
		this.profiles = hold.result.profiles;
		this.#hold = hold;
		this.ended = (async () => {
			for await (const line of hold.lines) notify(line.notice);
		})();
	}

	call<Result>(method: string, params?: unknown): Promise<Result> {
		return call(this.socket, method, params);
	}

	/** With onOutput, a command's output comes there and is not in the result. */
	async tool(tool: string, args: object, signal?: AbortSignal, onOutput?: (text: string) => void): Promise<ToolResult> {
		if (signal?.aborted) return { state: "cancelled", text: "Operation aborted" };
		this.used ||= onOutput !== undefined || tool === "write_bytes";
		type Line = { output?: string; result?: ToolResult };
		const stream = await open<unknown, Line>(this.socket, "tools.call", { tool, args, stream: onOutput !== undefined });
		const cancel = () => stream.send({ cancel: true });
		if (signal?.aborted) cancel();
		signal?.addEventListener("abort", cancel);
		try {
			for await (const line of stream.lines) {
				if (line.result) return line.result;
				if (line.output) onOutput?.(line.output);
			}
			return { state: "interrupted", text: "the sandbox ended during the call, which may have done part of its work" };
		} finally {
			signal?.removeEventListener("abort", cancel);
			stream.close();
		}
	}

	async overrides(): Promise<Override[]> {
		return (await this.call<{ live: Override[] }>("policy.get")).live;
	}

	/** Stops it, unless another pi has the same session open. */
	async release(): Promise<void> {
		this.#hold.end();
		await this.ended;
	}

	/** Stops it for everyone. */
	async stop(): Promise<void> {
		await this.call("stop").catch(() => this.#hold.end());
		await this.ended;
	}
}
