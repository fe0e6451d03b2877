// What has changed between two versions of an agent, as lines to read.

import { changedFields, type Doc, isDoc, type Json, textOf } from "../forms/json.ts";

export interface Line {
	kind: "same" | "added" | "removed" | "skipped";
	text: string;
}

const context = 2;
/** Bounds the table of the comparison. Past it, the whole middle counts as replaced. */
const mostCells = 4_000_000;

export function changes(from: Doc, to: Doc): { field: string; lines: Line[] }[] {
	return changedFields(from, to).map((field) => ({ field, lines: folded(compare(linesOf(from[field]), linesOf(to[field]))) }));
}

function linesOf(value: Json | undefined): string[] {
	if (value == null || value === "") return [];
	return typeof value === "string" ? value.split("\n") : flattened(value, []);
}

const names = ["name", "mcp_server_name", "skill_id"];

/** Gives each value a line with its whole path, where an item of a list goes by its name. */
function flattened(value: Json | undefined, path: string[]): string[] {
	const line = (text: string) => [path.length > 0 ? `${path.join(" › ")}: ${text}` : text];
	if (Array.isArray(value) && value.every(isDoc)) {
		return value.flatMap((item, i) => {
			const naming = [...names, "type"].find((field) => textOf(item[field]));
			const rest = Object.fromEntries(
				Object.entries(item).filter(([field, text]) => !naming || (field !== naming && !(field === "type" && text === item[naming]))),
			);
			const at = [...path.filter((part) => part !== "configs"), naming ? textOf(item[naming]) : `${i + 1}`];
			const lines = flattened(rest, at);
			return lines.length > 0 ? lines : [at.join(" › ")];
		});
	}
	if (!isDoc(value)) return value == null ? [] : line(typeof value === "string" ? value : JSON.stringify(value));
	if (Object.keys(value).length === 1 && typeof value.type === "string") return line(value.type);
	return Object.entries(value).flatMap(([field, inner]) =>
		field === "input_schema" ? [`${[...path, field].join(" › ")}: ${JSON.stringify(inner)}`] : flattened(inner, [...path, field]),
	);
}

/** Keeps the longest common subsequence. */
function compare(a: string[], b: string[]): Line[] {
	let start = 0;
	let end = 0;
	while (start < Math.min(a.length, b.length) && a[start] === b[start]) start++;
	while (end < Math.min(a.length, b.length) - start && a.at(-1 - end) === b.at(-1 - end)) end++;
	const [old, now] = [a.slice(start, a.length - end), b.slice(start, b.length - end)];
	const width = now.length + 1;
	const table = new Uint32Array(old.length * now.length <= mostCells ? (old.length + 1) * width : 0);
	const common = (i: number, j: number) => table[i * width + j] ?? 0;
	for (let i = table.length > 0 ? old.length - 1 : -1; i >= 0; i--) {
		for (let j = now.length - 1; j >= 0; j--) {
			table[i * width + j] = old[i] === now[j] ? common(i + 1, j + 1) + 1 : Math.max(common(i + 1, j), common(i, j + 1));
		}
	}
	const lines: Line[] = a.slice(0, start).map((text) => ({ kind: "same", text }));
	for (let i = 0, j = 0; i < old.length || j < now.length; ) {
		if (old[i] === now[j]) {
			lines.push({ kind: "same", text: old[i++] ?? "" });
			j++;
		} else if (i < old.length && (j === now.length || common(i + 1, j) >= common(i, j + 1))) {
			lines.push({ kind: "removed", text: old[i++] ?? "" });
		} else {
			lines.push({ kind: "added", text: now[j++] ?? "" });
		}
	}
	return lines.concat(a.slice(a.length - end).map((text) => ({ kind: "same", text })));
}

function folded(lines: Line[]): Line[] {
	const shown: Line[] = [];
	lines.forEach((line, i) => {
		if (lines.slice(Math.max(0, i - context), i + context + 1).some((near) => near.kind !== "same")) shown.push(line);
		else if (shown.at(-1)?.kind !== "skipped") shown.push({ kind: "skipped", text: "⋯" });
	});
	return shown;
}
