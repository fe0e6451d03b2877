import { createHmac, randomBytes } from "node:crypto";
import { linkSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, isAbsolute, join } from "node:path";
import type { ExtensionAPI, SessionEntry } from "@earendil-works/pi-coding-agent";
import type { Override } from "./sandbox.ts";

const entryType = "paddock";
const version = 1;

/** What the user has chosen for one session. */
export interface Choices {
	off: boolean;
	/** The values of pi's --paddock-* flags. */
	flags: Record<string, string>;
	overrides: Override[];
}

interface Entry extends Choices {
	version: number;
	signature: string;
}

export function noChoices(): Choices {
	return { off: false, flags: {}, overrides: [] };
}

/**
 * Returns the latest choices, on whichever branch: going back in a conversation must not undo a denial.
 * A session file can come from anywhere, so only what this user has saved for this workspace counts.
 */
export function loadChoices(entries: SessionEntry[], workspace: string): Choices | "foreign" {
	const last = entries.findLast((entry) => entry.type === "custom" && entry.customType === entryType);
	if (last?.type !== "custom") return noChoices();
	const entry = (last.data ?? {}) as Entry;
	if (entry.version > version) throw new Error("this session was saved by a later version of the Paddock package\nupdate the package");
	const choices = { off: entry.off, flags: entry.flags, overrides: entry.overrides };
	return entry.signature === sign(choices, workspace) ? choices : "foreign";
}

export function saveChoices(pi: ExtensionAPI, choices: Choices, workspace: string): void {
	pi.appendEntry<Entry>(entryType, { version, ...choices, signature: sign(choices, workspace) });
}

/** A variable's value may be a key, and sessions get shared. It stays in the sandbox's own record. */
export function shareable(overrides: Override[]): Override[] {
	return overrides.filter((override) => override.key !== "env.set");
}

function sign({ off, flags, overrides }: Choices, workspace: string): string {
	return createHmac("sha256", key())
		.update(JSON.stringify([workspace, off, flags, overrides]))
		.digest("hex");
}

/** It lies in Paddock's state directory, which no sandbox sees. */
function key(): Buffer {
	const state = process.env.XDG_STATE_HOME ?? "";
	const path = join(isAbsolute(state) ? state : join(homedir(), ".local/state"), "paddock/v1/pi.key");
	try {
		return readFileSync(path);
	} catch (error) {
		if ((error as NodeJS.ErrnoException).code !== "ENOENT") throw error;
	}
	const draft = `${path}.${randomBytes(8).toString("hex")}`;
	mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
	try {
		writeFileSync(draft, randomBytes(32), { mode: 0o600, flush: true });
		linkSync(draft, path);
	} catch (error) {
		// Another pi was first.
		if ((error as NodeJS.ErrnoException).code !== "EEXIST") throw error;
	} finally {
		rmSync(draft, { force: true });
	}
	return readFileSync(path);
}
