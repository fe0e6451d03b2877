import type { ChildProcessWithoutNullStreams } from "node:child_process";
import type { ExtensionContext, ModelRegistry } from "@earendil-works/pi-coding-agent";

export type Model = NonNullable<ExtensionContext["model"]>;

/** A running sandbox. A child is one too, so it can have children. */
export interface Parent {
	name: string;
	socket: string;
}

export interface ChildOptions {
	/** What the child is called. Its sandbox's name is made from this and its parent's. */
	name: string;
	workspace: "shared" | "git";
	model: Model;
	registry: ModelRegistry;
	/** pi's arguments, such as `--mode rpc`. The model, the session's file and the extensions are added. */
	piArgs: string[];
	/** What a child in a sandbox of its own loads, in place of the whole package. */
	extension?: string;
	/** Variables for the child's pi. It gets none of the host's. */
	env: Record<string, string>;
	/** More host paths that the child may read, such as skills. */
	read?: string[];
	/** The `name` of a child that has stopped, to go on with its workspace and its conversation. */
	resume?: string;
	/** Gives up a start that is under way. */
	signal?: AbortSignal;
}

export interface Child extends Parent {
	/** pi, inside the sandbox. It exits when the sandbox ends. */
	process: ChildProcessWithoutNullStreams;
	/** Hands the sandbox's gateway the model's current credential. */
	refreshCredential(): Promise<void>;
	/** The changes in a `git` workspace that have not been applied, as a patch. */
	diff(): Promise<string>;
	/** Applies them to the parent's workspace, and says what was done. */
	apply(): Promise<string>;
	/** Ends it, and its own children. Unapplied work stays. */
	stop(): Promise<void>;
}
