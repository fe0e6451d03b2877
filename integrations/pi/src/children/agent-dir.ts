import { spawn } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { getAgentDir, SettingsManager } from "@earendil-works/pi-coding-agent";
import { toolsDir } from "./program.ts";

/** Of the user's settings, those that name no code, command or path. */
const sharedSettings = ["compaction", "httpIdleTimeoutMs", "images", "retry", "thinkingBudgets", "transport"];

const instructions = ["AGENTS.override.md", "AGENTS.md", "CLAUDE.md"];

/** It runs inside, so that no link which an earlier turn has left can lead the writing out. */
const furnish = `
const fs = require("node:fs");
const { dir, files, tools } = JSON.parse(fs.readFileSync(0, "utf8"));
fs.rmSync(dir, { recursive: true, force: true });
fs.mkdirSync(dir);
for (const [name, text] of Object.entries(files)) fs.writeFileSync(dir + "/" + name, text);
if (tools) fs.symlinkSync(tools, dir + "/bin");
`;

/** Makes a child's agent directory afresh. `exec` is the command that runs another inside. */
export function makeAgentDir(exec: [string, ...string[]], dir: string, provider: Record<string, string>): Promise<void> {
	const settings = Object.entries(SettingsManager.create(getAgentDir(), getAgentDir()).getGlobalSettings());
	const files: Record<string, string> = {
		...provider,
		"settings.json": JSON.stringify(Object.fromEntries(settings.filter(([key]) => sharedSettings.includes(key)))),
	};
	for (const name of instructions.filter((name) => existsSync(join(getAgentDir(), name)))) {
		files[name] = readFileSync(join(getAgentDir(), name), "utf8");
	}
	return new Promise((resolve, reject) => {
		const [program, ...args] = exec;
		// A compiled pi is also the runtime that it was built with.
		const runtime = [...(process.versions.bun ? ["/usr/bin/env", "BUN_BE_BUN=1"] : []), process.execPath];
		const node = spawn(program, [...args, ...runtime, "-e", furnish], { detached: true, stdio: ["pipe", "ignore", "pipe"] });
		let said = "";
		node.stderr.setEncoding("utf8").on("data", (text: string) => {
			said += text;
		});
		node.stdin.on("error", () => {}).end(JSON.stringify({ dir, files, tools: toolsDir() })); // its status tells
		node.on("error", reject).on("close", (status) => (status === 0 ? resolve() : reject(new Error(said.trim().slice(0, 2000)))));
	});
}
