import { writeFile } from "node:fs/promises";
import { dirname } from "node:path";
import { open } from "../control.ts";
import { fromUser, real, within } from "../paths.ts";
import type { Session } from "../session.ts";
import { messageOf, splitWords } from "../text.ts";
import { type Action, UsageError } from "./action.ts";

const mostLines = 300;

function bounded(text: string, rest: string): string {
	const lines = text.split("\n").map((line) => (line.length > 2000 ? `${line.slice(0, 2000)}…` : line));
	if (lines.length <= mostLines) return lines.join("\n");
	return [...lines.slice(0, mostLines), `[${lines.length - mostLines} more lines: ${rest}]`].join("\n");
}

/** Runs apply or undo, and asks what they would ask on a terminal. */
async function writeCheckout(session: Session, args: string[]): Promise<string> {
	const state = await session.state();
	// Paused, so that what the user agrees to is what is written.
	const pause = state.kind === "on" ? await open(state.box.socket, "pause") : undefined;
	try {
		return await session.cli.text(args);
	} catch (error) {
		const lines = messageOf(error).split("\n");
		if (!lines.pop()?.includes("--yes") || !session.dialogs.available || lines.length > 15) throw error;
		if (!(await session.dialogs.confirm("Write these to your checkout?", lines.join("\n")))) return "nothing was changed";
		return await session.cli.text([...args.slice(0, 2), "--yes", ...args.slice(2)]);
	} finally {
		pause?.close();
	}
}

export const workActions: Record<string, Action> = {
	logs: {
		usage: "[LINES]",
		about: "Show the end of the audit log",
		async run(session, rest) {
			if (!/^([1-9]\d*)?$/.test(rest)) throw new UsageError();
			const lines = (await session.cli.text(["logs", session.name])).split("\n");
			return lines.slice(-Math.min(Number(rest || 30), mostLines)).join("\n");
		},
	},
	diff: {
		usage: "[--stat] [--all] [PATH...]",
		about: "Show the changes in the clone, or since the checkpoint",
		async run(session, rest) {
			const diff = await session.cli.text(["diff", session.name, ...splitWords(rest)]);
			return bounded(diff, "name a path, or use /paddock export FILE") || "nothing has changed";
		},
	},
	apply: {
		usage: "[--all] [--yes] [PATH...]",
		about: "Bring the clone's changes into your checkout",
		run: (session, rest) => writeCheckout(session, ["apply", session.name, ...splitWords(rest)]),
	},
	undo: {
		usage: "[--yes] [CHECKPOINT]",
		about: "Put the files back as they were at a checkpoint",
		run: (session, rest) => writeCheckout(session, ["undo", session.name, ...splitWords(rest)]),
	},
	checkpoint: {
		usage: "[LABEL | --list]",
		about: "Take a checkpoint, or list them",
		run: (session, rest) => session.cli.text(["checkpoint", session.name, ...(rest === "--list" ? [rest] : rest ? [`-m=${rest}`] : [])]),
	},
	export: {
		usage: "FILE | --branch NAME",
		about: "Save the changes as a patch, or the commits as a branch",
		async run(session, rest) {
			const [first, branch, ...extra] = splitWords(rest);
			if (first === "--branch" && branch && extra.length === 0) return session.cli.text(["apply", session.name, `--branch=${branch}`]);
			if (!first || first.startsWith("-") || branch) throw new UsageError();
			const { stdout: patch, messages } = await session.cli.run(["diff", session.name]);
			if (patch.length === 0) return "nothing has changed, so no file was written";
			const path = fromUser(first, session.workspace);
			// A directory on the way, or a file that is there, may be a link that a sandbox has made.
			if (within(path, session.workspace) && real(dirname(path)) !== dirname(path)) {
				throw new Error(`${path} passes through a link in the workspace\nname the link's target, if that is what you mean`);
			}
			await writeFile(path, patch, { flag: "wx" }).catch((error) => {
				throw new Error(`cannot write the patch: ${messageOf(error)}\nname a new file in a directory that exists`);
			});
			return `wrote ${path}, for git apply\n${messages}`.trim();
		},
	},
	volumes: {
		usage: "[describe NAME | rm NAME...]",
		about: "List or remove volumes and kept workspaces",
		run: (session, rest) => session.cli.text(["volumes", ...splitWords(rest)]),
	},
	prune: {
		usage: "[--all]",
		about: "Clear what ended sandboxes have left, never unapplied work",
		run: (session, rest) => session.cli.text(["prune", ...splitWords(rest)]),
	},
};
