// pi's grep, find and ls, done whole by Paddock's tools. pi's own grep would start the host's ripgrep.
import { posix } from "node:path";
import {
	type AgentToolResult,
	DEFAULT_MAX_BYTES,
	type FindToolDetails,
	type FindToolInput,
	type GrepToolDetails,
	type GrepToolInput,
	type LsToolDetails,
	type LsToolInput,
} from "@earendil-works/pi-coding-agent";
import type { Sandbox } from "../sandbox.ts";
import { sandboxPath, succeeded } from "./results.ts";

type Result<Details> = Promise<AgentToolResult<Details | undefined>>;

export async function grep(box: Sandbox, input: GrepToolInput, signal?: AbortSignal): Result<GrepToolDetails> {
	const pattern = input.literal ? input.pattern.replace(/[\\.+*?()|[\]{}^$]/g, "\\$&") : input.pattern;
	const context = Math.min(Math.max(0, Math.floor(input.context ?? 0)), 100);
	const args = { pattern: pattern || "^", glob: input.glob || undefined, case_insensitive: input.ignoreCase, context };
	const { text, reached } = await search(box, "grep", args, input, 100, signal);
	return { content: [{ type: "text", text }], details: reached ? { matchLimitReached: reached } : undefined };
}

export async function find(box: Sandbox, input: FindToolInput, signal?: AbortSignal): Result<FindToolDetails> {
	const pattern = input.pattern.includes("/") ? input.pattern : `**/${input.pattern || "*"}`;
	const { text, reached } = await search(box, "glob", { pattern }, input, 1000, signal);
	// pi promises paths from the directory that was searched.
	const dir = posix.resolve(box.workspace, sandboxPath(input.path ?? "."));
	const prefix = [`${posix.relative(box.workspace, dir)}/`, `${dir}/`].find((start) => start !== "/" && text.startsWith(start));
	const lines = text.split("\n").map((line) => (prefix && line.startsWith(prefix) ? line.slice(prefix.length) : line));
	return { content: [{ type: "text", text: lines.join("\n") }], details: reached ? { resultLimitReached: reached } : undefined };
}

export async function ls(box: Sandbox, input: LsToolInput, signal?: AbortSignal): Result<LsToolDetails> {
	const { text, reached } = await search(box, "ls", { include_ignored: true }, input, 500, signal);
	return { content: [{ type: "text", text }], details: reached ? { entryLimitReached: reached } : undefined };
}

async function search(box: Sandbox, tool: string, args: object, input: LsToolInput, usual: number, signal?: AbortSignal) {
	const limit = Math.min(Math.max(1, Math.floor(input.limit ?? usual)), 1e6);
	const common = { path: input.path ? sandboxPath(input.path) : undefined, limit, max_output_chars: DEFAULT_MAX_BYTES };
	const { text, next_offset: shown } = succeeded(await box.tool(tool, { ...args, ...common }, signal));
	if (!shown) return { text };
	// pi's tools have no offset.
	const advice = shown < limit ? "narrow the search" : `use limit=${2 * limit}, or narrow the search`;
	return { text: text.replace(new RegExp(`continue with offset=${shown}\\]$`, "m"), `${advice}]`), reached: shown };
}
