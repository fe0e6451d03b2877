import { readFileSync } from "node:fs";
import { join } from "node:path";
import { getAgentDir } from "@earendil-works/pi-coding-agent";
import { ancestry } from "../paths.ts";

/** After each turn, the watchdog of pi-subagents runs the workspace's language server on the host. It is no tool, so no gate sees it. */
export function refuseWatchdog(workspace: string): void {
	const files = [getAgentDir(), ...ancestry(workspace).map((dir) => join(dir, ".pi"))].map((dir) => join(dir, "settings.json"));
	const file = files.find(enablesWatchdog);
	if (file) {
		throw new Error(
			`${file} turns on the watchdog of pi-subagents, which runs the workspace's programs on the host\nremove subagents.watchdog there`,
		);
	}
}

function enablesWatchdog(file: string): boolean {
	try {
		return JSON.stringify(JSON.parse(readFileSync(file, "utf8").trim()).subagents.watchdog).includes('"enabled":true');
	} catch {
		return false; // it has no such setting
	}
}
