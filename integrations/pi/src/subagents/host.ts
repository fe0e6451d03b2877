import type { Watch } from "../approvals.ts";
import type { Child, Model, Parent } from "../children/types.ts";
import type { Choice } from "./models.ts";
import type { Workspace } from "./request.ts";
import type { Saved } from "./saved.ts";
import type { Usage } from "./usage.ts";

export interface Launch {
	/** Undefined for a child of the top pi. */
	parent: Parent | undefined;
	name: string;
	path: string;
	workspace: Workspace;
	choice: Choice<Model>;
	/** The sandbox that it had before. */
	resume: string | undefined;
	signal: AbortSignal;
}

/** All that the tree of subagents needs from pi and from Paddock. */
export interface Host {
	limits(): { maxActive: number; maxDepth: number };
	/** The top pi's model. */
	choice(): Choice<Model> | undefined;
	available(): readonly Model[];
	/** Throws the reason why no child with such a workspace can start now. */
	admit(workspace: Workspace): Promise<void>;
	launch(launch: Launch): Promise<Child>;
	watch(child: Child, path: string): Watch | undefined;
	diff(sandbox: string): Promise<string>;
	apply(parent: Parent | undefined, sandbox: string): Promise<string>;
	save(record: Saved): void;
	count(path: string, model: string, usage: Usage): void;
	/** Something that is on show may have changed, or there is news. */
	changed(): void;
}
