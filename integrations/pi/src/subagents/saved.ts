import { isFields, namePattern, type Workspace, workspaces } from "./request.ts";

export const savedType = "paddock-subagent";

// A session from someone else must not point `handoff` at another of the user's sandboxes. A child's name cannot be guessed.
const childSandbox = /^pi-[\w-]+-[0-9a-f]{8}$/;

const outcomes = ["done", "failed", "stopped"] as const;

export type Outcome = (typeof outcomes)[number];

/** What a session keeps of a subagent. The last record for a path holds. */
export interface Saved {
	version: 1;
	path: string;
	sandbox: string;
	workspace: Workspace;
	/** provider/model */
	model: string;
	thinking: string | undefined;
	outcome: Outcome;
	reason: string;
	report: string;
	/** Whether its workspace is known to hold nothing that is unapplied. */
	clean: boolean;
}

/** A session's file can be edited, shared or written by a later release. */
export function isSaved(data: unknown): data is Saved {
	if (!isFields(data) || data.version !== 1) return false;
	const { path, sandbox, workspace, model, thinking, outcome, reason, report, clean } = data;
	return (
		typeof path === "string" &&
		path.split("/").every((name) => namePattern.test(name)) &&
		typeof sandbox === "string" &&
		childSandbox.test(sandbox) &&
		workspaces.some((known) => known === workspace) &&
		outcomes.some((known) => known === outcome) &&
		[model, thinking ?? "", reason, report].every((text) => typeof text === "string") &&
		typeof clean === "boolean"
	);
}
