import { existsSync, readdirSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, join } from "node:path";
import {
	type ExtensionAPI,
	type ExtensionContext,
	getAgentDir,
	getDocsPath,
	getExamplesPath,
	getReadmePath,
} from "@earendil-works/pi-coding-agent";
import { ancestry, fromUser, packageDir, real, within } from "./paths.ts";
import type { Settings } from "./settings.ts";

const described = {
	profile: "Give the sandbox these Paddock profiles, separated by commas",
	policy: "Give the sandbox this Paddock policy file",
	workspace: "The sandbox's workspace: direct, git or none",
	backend: "The sandbox's back end: native, container or vm",
	image: "The image of the sandbox's container or VM",
};

export function registerFlags(pi: ExtensionAPI): void {
	for (const [name, description] of Object.entries(described)) pi.registerFlag(`paddock-${name}`, { type: "string", description });
}

/** The --paddock-* flags on pi's command line. */
export function givenFlags(pi: ExtensionAPI): Record<string, string> {
	const given: Record<string, string> = {};
	for (const name of Object.keys(described)) {
		const value = pi.getFlag(`paddock-${name}`);
		if (typeof value === "string") given[name] = name === "policy" && value ? fromUser(value, process.cwd()) : value;
	}
	return given;
}

/** The user's part of the flags of paddock up. Lists add up, and a later value wins. */
export function policyFlags(settings: Settings, given: Record<string, string>): string[] {
	const { workspace, backend, image } = settings;
	return [
		...settings.profiles.map((profile) => `--profile=${profile}`),
		...settings.policy.map((file) => `--policy=${file}`),
		...Object.entries({ workspace, backend, image, ...given }).flatMap(([name, value]) =>
			value === undefined ? [] : `--${name}=${value}`,
		),
	];
}

/** What pi's system prompt tells the model to read, and the workspace does not hold: skills, and pi's manual. */
export function readablePaths(pi: ExtensionAPI, workspace: string): string[] {
	const skills = pi.getCommands().flatMap(({ source, sourceInfo: { path } }) => {
		if (source !== "skill") return [];
		// A skill that is a lone file, or lies at the top of much else, does not bring its neighbours.
		const dir = real(dirname(path));
		const own = basename(path) === "SKILL.md" && ![workspace, real(homedir()), real(getAgentDir())].some((other) => within(other, dir));
		return own ? [dirname(path), ...(within(real(path), dir) ? [] : [path])] : [path];
	});
	const manual = [getReadmePath(), getDocsPath(), getExamplesPath()];
	const outside = (path: string) => existsSync(path) && !ancestry(path).some((step) => within(real(step), workspace));
	return [...new Set([...skills, ...manual])].filter(outside).sort();
}

/** Guards what the next pi on the host would obey, where the workspace holds it. */
export function guardFlags(ctx: ExtensionContext, workspace: string): string[] {
	const inside = (path: string) => path !== workspace && within(path, workspace) && existsSync(path);
	const file = ctx.sessionManager.getSessionFile();
	const sessionDir = file && real(dirname(file));
	const session = sessionDir === workspace ? file : sessionDir;
	const hidden = [getAgentDir(), ...(session ? [session] : [])].map(real).filter(inside);
	if (sessionDir && within(sessionDir, workspace) && !hidden.includes(real(session ?? ""))) {
		throw new Error(
			`the sandbox could rewrite this session's file, ${file}\nkeep sessions in a directory of their own, with --session-dir`,
		);
	}
	// The agent directory's entries may be links into a repository of dotfiles.
	const entries = existsSync(getAgentDir()) ? readdirSync(getAgentDir()).map((name) => real(join(getAgentDir(), name))) : [];
	const obeyed = [packageDir, ...entries].filter((path) => !hidden.some((dir) => within(path, dir)));
	return [...hidden.map((path) => `--hide=${path}`), ...obeyed.filter(inside).map((path) => `--readonly=${path}`)];
}
