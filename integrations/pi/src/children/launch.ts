import { spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { mkdirSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { Cli } from "../cli.ts";
import { call, open } from "../control.ts";
import { messageOf } from "../text.ts";
import { makeAgentDir } from "./agent-dir.ts";
import { ownExtension, piCommand, programPaths } from "./program.ts";
import { accessTo } from "./provider.ts";
import type { Child, ChildOptions, Parent } from "./types.ts";

export type { Child, ChildOptions, Model, Parent } from "./types.ts";

interface Started extends Parent {
	binary: string;
	dir: string;
	placeholders: Record<string, string>;
	image?: string;
}

/** Through each of these, Node would run a file that another sandbox may be able to write. */
const noForeignCode = { NODE_OPTIONS: "", NODE_PATH: "", NODE_DISABLE_COMPILE_CACHE: "1", JITI_FS_CACHE: "false" };

/** Starts pi in a child sandbox of `parent`. */
export async function startChild(parent: Parent, options: ChildOptions): Promise<Child> {
	const { model, registry, signal } = options;
	const access = await accessTo(model, registry);
	signal?.throwIfAborted();
	const hold = await open<Started>(parent.socket, "children.start", {
		name: nameFor(options),
		workspace: options.workspace,
		url: access.url,
		credentials: access.credentials,
		read: options.read,
		programs: programPaths(),
	});
	const { name, socket, binary, dir, placeholders, image } = hold.result;
	const ended = (async () => {
		for await (const _ of hold.lines);
	})();
	const stop = async () => {
		hold.end();
		await ended;
	};
	const env = { ...options.env, ...noForeignCode, PI_OFFLINE: "1", PI_CODING_AGENT_DIR: `${dir}/agent` };
	const exec = ["exec", name, ...Object.entries(env).map(([key, value]) => `--env=${key}=${value}`), "--"];
	try {
		await makeAgentDir([binary, ...exec], env.PI_CODING_AGENT_DIR, access.files(placeholders)).catch((error) => {
			throw new Error(cannotRun(messageOf(error), image));
		});
		signal?.throwIfAborted();
	} catch (error) {
		await stop();
		throw error;
	}
	const pi = [
		...piCommand(),
		"--no-extensions",
		"--no-approve",
		"-e",
		options.extension ?? ownExtension,
		...piArgs(options, `${dir}/sessions`),
	];
	let current = access.credentials;
	return {
		name,
		socket,
		// In a session of its own, so that it asks nothing on the user's terminal.
		process: spawn(binary, [...exec, ...pi], { detached: true }),
		async refreshCredential() {
			const { url, credentials } = await accessTo(model, registry);
			// A new key must not go to the old address, and an old one must not outlast a logout.
			if (url !== access.url || !isDeepStrictEqual(Object.keys(credentials).sort(), Object.keys(current).sort())) {
				await stop();
				throw new Error("its model's address or login has changed, so it was stopped");
			}
			if (!isDeepStrictEqual(credentials, current)) await call(socket, "model.credentials", { credentials });
			current = credentials;
		},
		diff: () => diffChild(new Cli(binary, "/"), name),
		apply: () => applyChild(parent, name),
		stop,
	};
}

/** Starts pi beside this one, which already runs in a sandbox. Its `socket` is empty, and its workspace is `shared`. */
export async function startBeside(options: ChildOptions): Promise<Child> {
	const shared = () => Promise.reject(new Error("it works on the same files as its parent, so it has no diff"));
	if (options.workspace !== "shared") throw new Error("pi itself runs in a sandbox, so a child can have no workspace of its own");
	options.signal?.throwIfAborted();
	const name = nameFor(options);
	const sessions = join(tmpdir(), `paddock-${name}`);
	mkdirSync(sessions, { recursive: true, mode: 0o700 });
	// One of these may define the model's provider.
	const extensions = process.argv.flatMap((arg, i) => (["-e", "--extension"].includes(arg) ? process.argv.slice(i, i + 2) : []));
	const [program, ...args] = [...piCommand(), ...extensions, "-e", ownExtension, ...piArgs(options, sessions)];
	const child = spawn(program, args, { detached: true, env: { ...process.env, ...options.env, PI_OFFLINE: "1" } });
	await once(child, "spawn");
	const ended = once(child, "exit");
	return {
		name,
		socket: "",
		process: child,
		refreshCredential: async () => {}, // it has its parent's login
		diff: shared,
		apply: shared,
		async stop() {
			child.kill("SIGTERM"); // on which pi ends its commands too
			const last = setTimeout(() => child.kill("SIGKILL"), 2000);
			await ended;
			clearTimeout(last);
		},
	};
}

/** `Child.diff`, for a child that may have ended. `name` is the child's `name`. */
export async function diffChild(cli: Cli, name: string): Promise<string> {
	const diff = await cli.run(["diff", name]).then(
		({ stdout }) => stdout.toString(),
		(error: Error) => error,
	);
	if (typeof diff === "string" && diff) return diff;
	// One that ends with nothing to apply loses its clone, and is no longer listed.
	const { sandboxes } = JSON.parse((await cli.run(["ls", "--json"])).stdout.toString()) as { sandboxes: { name: string; state: string }[] };
	const state = sandboxes.find((listed) => listed.name === name)?.state;
	if (state === undefined || (state === "running" && diff === "")) return "";
	throw diff || new Error(`it has work that no diff shows, such as a stash or a branch; paddock rm ${name} names it`);
}

/** `Child.apply`, for a child that may have ended. `parent` is running. */
export async function applyChild(parent: Parent, name: string): Promise<string> {
	type Applied = { files: { path: string; status: string }[]; notes: string[] };
	const { files, notes } = await call<Applied>(parent.socket, "children.apply", { name });
	const lines = files.map(({ status, path }) => `${status} ${path}`);
	return [...(files.length > 0 ? lines : ["nothing to apply"]), ...notes].join("\n");
}

function nameFor({ name, resume }: ChildOptions): string {
	return resume ?? `pi-${name.replace(/[^\w-]+/g, "-").slice(0, 40)}-${randomBytes(4).toString("hex")}`;
}

function piArgs({ model, piArgs }: ChildOptions, sessions: string): string[] {
	return ["--provider", model.provider, "--model", model.id, "--session-dir", sessions, "--continue", ...piArgs];
}

function cannotRun(said: string, image: string | undefined): string {
	if (!image) return `this pi's Node does not run in a sandbox: ${said}\ngive the sandbox what it lacks with files.read`;
	return (
		`the image ${image} cannot run this pi's Node, ${process.execPath}: ${said}\n` +
		"use an image that has its C library, such as glibc with libstdc++, at the host's version or later, or the image host"
	);
}
