import { rm } from "node:fs/promises";
import { constants } from "node:os";
import {
	type BashOperations,
	type BashToolDetails,
	type BashToolInput,
	createBashToolDefinition,
	DEFAULT_MAX_LINES,
} from "@earendil-works/pi-coding-agent";
import type { Sandbox } from "../sandbox.ts";
import { forPi, renaming } from "./results.ts";

const mostMs = 24 * 60 * 60 * 1000;

/** Runs commands in the sandbox, with its environment and not the one that pi hands over. */
export class Shell implements BashOperations {
	/** Where the sandbox has all of the last command's output, if that was long enough for pi to cut. */
	outputFile: string | undefined;
	readonly #box: Sandbox;

	constructor(box: Sandbox) {
		this.#box = box;
	}

	exec: BashOperations["exec"] = async (command, _cwd, { onData, signal, timeout }) => {
		if (timeout !== undefined && !(timeout > 0)) throw new Error("Invalid timeout: must be a positive number of seconds");
		const limits = { timeout_ms: Math.min(Math.ceil((timeout ?? Infinity) * 1000), mostMs), max_output_chars: DEFAULT_MAX_LINES - 100 };
		let midLine = false;
		const print = (text: string) => {
			midLine = !text.endsWith("\n");
			onData(Buffer.from(text));
		};
		let result = await this.#box.tool("bash", { command, ...limits }, signal, print);
		if (result.state === "error") {
			// Nothing has run. An image may have no bash, and pi itself falls back to sh.
			const second = await this.#box.tool("exec", { executable: "sh", args: ["-c", command], ...limits }, signal, print);
			if (second.state !== "error") result = second;
		}
		this.outputFile = result.output_file;
		if (result.state === "error" || result.state === "rejected") throw new Error(forPi(result.text));
		if (result.text) print(`${midLine ? "\n" : ""}${forPi(result.text)}\n`);
		// pi knows these two messages.
		if (result.state === "cancelled") throw new Error("aborted");
		if (result.state === "timeout") throw new Error(`timeout:${limits.timeout_ms / 1000}`);
		const signalNumber = (constants.signals as Record<string, number>)[result.signal ?? ""];
		return { exitCode: result.exit_code ?? (signalNumber ? 128 + signalNumber : null) };
	};
}

type Bash = ReturnType<typeof createBashToolDefinition>;

/** pi's bash, but that long output is to be found in the sandbox, and not in a file on the host. */
export function sandboxedBash(box: Sandbox, commandPrefix: string | undefined): Bash["execute"] {
	return async (id, input: BashToolInput, signal, onUpdate, ctx) => {
		const shell = new Shell(box);
		const tool = createBashToolDefinition(box.workspace, { operations: shell, commandPrefix, exposeSessionEnvironment: false });
		let hostFile: string | undefined;
		const moved = (text: string) => (hostFile ? text.replaceAll(hostFile, shell.outputFile ?? "not kept") : text);
		const update: typeof onUpdate = (partial) => {
			const { fullOutputPath, ...details }: BashToolDetails = partial.details ?? {};
			hostFile ??= fullOutputPath;
			onUpdate?.({ ...partial, details });
		};
		try {
			return await renaming(tool.execute(id, input, signal, update, ctx), moved);
		} finally {
			if (hostFile) await rm(hostFile, { force: true });
		}
	};
}
