// What a parent reads about its children. It also reaches the user's terminal, so all of it is made printable here.

import { printable } from "../text.ts";
import type { Subagent } from "./subagent.ts";

/** Characters of reports and diffs in one result of the tool. */
const budget = 40_000;

/** One line on a child. Its path is given from `depth` down, which by default leaves its name. */
export function statusLine(child: Subagent, depth = child.depth - 1): string {
	const { model, thinking, workspace } = child.setup;
	const name = child.path.split("/").slice(depth).join("/");
	const facts = [thinking ? `${model}:${thinking}` : model];
	if (workspace === "git") facts.push("git workspace");
	const detail = child.unfinished ? child.activity : unapplied(child);
	return printable(`${name}: ${child.state} (${facts.join(", ")})${detail ? `: ${detail}` : ""}`);
}

/** The results of children that have ended. They share one budget. */
export function results(children: Subagent[]): string {
	return children.map((child) => page(child, 0, Math.floor(budget / children.length))).join("\n\n");
}

/** A child's result, with `size` characters of its report and diff from `offset` on. */
export function page(child: Subagent, offset: number, size = budget): string {
	const { name } = child.setup;
	const diff = typeof child.diff === "string" ? child.diff : "";
	const body = [child.report, diff && `Its diff:\n${diff}`].filter(Boolean).join("\n\n");
	const end = offset + size;
	const lines = [statusLine(child), child.reason, body.slice(offset, end).toWellFormed()];
	if (end < body.length) {
		lines.push(`[${body.length - end} more characters. For the rest, call handoff with name "${name}" and offset ${end}.]`);
	}
	if (offset > 0 && offset >= body.length) lines.push(`[It has only ${body.length} characters.]`);
	if (diff) lines.push(`To take these changes, call handoff with name "${name}" and apply true.`);
	for (const below of child.family.descendants) {
		if (below.diff !== "") lines.push(`It has not taken the work of ${statusLine(below, child.depth)}`);
	}
	return printable(lines.filter(Boolean).join("\n"));
}

function unapplied({ diff, sandbox }: Subagent): string {
	if (diff === "") return "";
	const where = `the user can see them with \`paddock diff ${sandbox}\``;
	if (diff === undefined) return `it may have unapplied changes; ${where}`;
	if (diff instanceof Error) return `its changes could not be read from the sandbox ${sandbox}: ${diff.message}`;
	const files = diff.match(/(^|\n)diff --git /g)?.length ?? 1;
	return `unapplied changes to ${files === 1 ? "1 file" : `${files} files`}; ${where}`;
}
