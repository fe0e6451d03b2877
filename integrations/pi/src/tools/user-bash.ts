import { type BashOperations, DEFAULT_MAX_BYTES, DEFAULT_MAX_LINES, type ExtensionAPI } from "@earendil-works/pi-coding-agent";
import type { Session } from "../session.ts";
import { endTurn } from "../turns.ts";
import { Shell } from "./bash.ts";

const pointer = /\[Full output in the sandbox: (\/\S+)\]\n?$/;

/** Runs the user's ! commands in the sandbox. */
export function registerUserBash(pi: ExtensionAPI, session: Session): void {
	pi.on("user_bash", async (_event, ctx) => {
		const state = await session.state();
		if (state.kind === "on") {
			const exec: BashOperations["exec"] = async (...args) => {
				try {
					return await withPointer(new Shell(state.box), ...args);
				} finally {
					if (ctx.isIdle()) await endTurn(session);
				}
			};
			return { operations: { exec } };
		}
		if (state.kind !== "unavailable") return undefined;
		const output = `paddock: the command did not run, because the sandbox is unavailable: ${state.reason}`;
		return { result: { output, exitCode: 125, cancelled: false, truncated: false } };
	});

	// pi tells the model of its own copy of a long output, which is on the host.
	pi.on("context", ({ messages }) => {
		for (const message of messages) {
			if (message.role === "bashExecution" && message.fullOutputPath) {
				message.fullOutputPath = pointer.exec(message.output)?.[1] ?? message.fullOutputPath;
			}
		}
		return { messages };
	});
}

async function withPointer(shell: Shell, ...[command, cwd, options]: Parameters<BashOperations["exec"]>) {
	let bytes = 0;
	let lines = 0;
	const onData = (data: Buffer) => {
		bytes += data.length;
		if (bytes <= DEFAULT_MAX_BYTES) lines += data.toString().split("\n").length - 1;
		options.onData(data);
	};
	const result = await shell.exec(command, cwd, { ...options, onData });
	if (shell.outputFile && (bytes > DEFAULT_MAX_BYTES || lines >= DEFAULT_MAX_LINES)) {
		options.onData(Buffer.from(`\n[Full output in the sandbox: ${shell.outputFile}]\n`));
	}
	return result;
}
