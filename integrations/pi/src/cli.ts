import { spawn } from "node:child_process";
import { accessSync, constants, existsSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, dirname, isAbsolute, join } from "node:path";
import { real, within } from "./paths.ts";

export interface RunOptions {
	cwd?: string;
	signal?: AbortSignal;
	/** Takes each line of standard error as it comes. */
	onMessage?: (line: string) => void;
}

export interface Ran {
	stdout: Buffer;
	/** What Paddock had to say, without its prefix. */
	messages: string;
}

/** The paddock program. */
export class Cli {
	readonly path: string;
	readonly #cwd: string;

	constructor(chosen: string | undefined, cwd: string) {
		this.path = process.env.PADDOCK_BIN || chosen || search(real(cwd));
		this.#cwd = cwd;
		if (!isAbsolute(this.path) || !isProgram(this.path)) {
			throw new Error(`${this.path} is not the full path of a program\ncorrect PADDOCK_BIN, or "binary" in paddock.json`);
		}
	}

	/** Throws Paddock's own message if it fails. */
	run(args: string[], { cwd = this.#cwd, signal, onMessage }: RunOptions = {}): Promise<Ran> {
		return new Promise((resolve, reject) => {
			// In a session of its own it has no terminal to ask on, and no Ctrl-C cuts an apply short.
			const child = spawn(this.path, args, { cwd, signal, detached: true, stdio: ["ignore", "pipe", "pipe"] });
			const stdout: Buffer[] = [];
			let stderr = "";
			child.stdout.on("data", (chunk: Buffer) => stdout.push(chunk));
			child.stderr.setEncoding("utf8").on("data", (chunk: string) => {
				stderr += chunk;
				for (const line of unprefixed(chunk).split("\n")) onMessage?.(line);
			});
			child.on("error", reject).on("close", (status, signalName) => {
				const messages = unprefixed(stderr);
				if (status === 0) resolve({ stdout: Buffer.concat(stdout), messages });
				else reject(new Error(messages || `paddock ${args[0]} ended with ${signalName ?? `status ${status}`}`));
			});
		});
	}

	/** Returns all that a person would have seen. */
	async text(args: string[], options?: RunOptions): Promise<string> {
		const { stdout, messages } = await this.run(args, options);
		return [stdout.toString().trimEnd(), messages].filter(Boolean).join("\n");
	}
}

function unprefixed(stderr: string): string {
	return stderr.replace(/^(paddock: | {9})/gm, "").trimEnd();
}

/** Passes over the project's directories, where a sandbox could have put a program of that name. */
function search(cwd: string): string {
	const project = projectOf(cwd);
	const planted = (path: string) => !within(real(homedir()), project) && (within(path, project) || within(real(path), project));
	const dirs = [...(process.env.PATH ?? "").split(delimiter), join(homedir(), ".local/bin")].filter(isAbsolute);
	const found = dirs.map((dir) => join(real(dir), "paddock")).find((path) => isProgram(path) && !planted(path));
	if (!found) throw new Error("paddock is not on PATH, outside this project\ninstall it with make install, or set PADDOCK_BIN");
	return real(found);
}

/** The outermost repository below home, since a sandbox can make an inner one. */
function projectOf(cwd: string): string {
	let project = cwd;
	for (let dir = cwd; !within(real(homedir()), dir); dir = dirname(dir)) {
		if (existsSync(join(dir, ".git"))) project = dir;
	}
	return project;
}

function isProgram(path: string): boolean {
	try {
		accessSync(path, constants.X_OK);
		return statSync(path).isFile();
	} catch {
		return false;
	}
}
