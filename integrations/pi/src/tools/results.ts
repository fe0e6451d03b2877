import { fileURLToPath } from "node:url";
import type { ToolResult } from "../sandbox.ts";
import { messageOf } from "../text.ts";

const commands: Record<string, string> = {
	"--allow": "/paddock allow",
	"--network": "/paddock set network.mode",
	"--pin": "/paddock set network.hosts",
	"--host-port": "/paddock set network.host_ports",
	"--read": "/paddock set files.read",
	"--write": "/paddock set files.write",
	"--unprotect": "/paddock set files.unprotect",
	"-p": "/paddock set extends",
};

/** Paddock's fixes name its flags, and a user of pi needs commands. It is not for a command's output. */
export function forPi(text: string): string {
	return text
		.replace(/(--network \w+) (?=--allow )/g, "$1 and ")
		.replace(/(?<= )(--[a-z-]+|-p)(?= )/g, (flag) => commands[flag] ?? flag)
		.replace("look for the file with glob", "look for the file with find");
}

export function succeeded(result: ToolResult): ToolResult {
	if (result.state !== "success") throw new Error(forPi(result.text));
	return result;
}

/** Takes the forms of a path that pi does. The sandbox resolves the rest, with its own home and links. */
export function sandboxPath(path: string): string {
	const bare = path.replace(/^@/, "");
	return bare.startsWith("file://") ? fileURLToPath(bare) : bare;
}

/** Rewrites every text in a result of pi's own, or in its error. */
export async function renaming<Result>(pending: Promise<Result>, rename: (text: string) => string): Promise<Result> {
	try {
		return JSON.parse(JSON.stringify(await pending, (_key, value) => (typeof value === "string" ? rename(value) : value)));
	} catch (error) {
		throw new Error(rename(messageOf(error)));
	}
}
