import type { Child, ChildOptions, Parent } from "./types.ts";

export type { Child, ChildOptions, Model, Parent } from "./types.ts";

/** Starts pi in a child sandbox of `parent`. */
export declare function startChild(parent: Parent, options: ChildOptions): Promise<Child>;

/** Starts pi beside this one, which already runs in a sandbox. Its `socket` is empty, and its workspace is `shared`. */
export declare function startBeside(options: ChildOptions): Promise<Child>;

/** `Child.diff`, for a child that may have ended. `name` is the child's `name`. */
export declare function diffChild(name: string): Promise<string>;

/** `Child.apply`, for a child that may have ended. `parent` is running. */
export declare function applyChild(parent: Parent, name: string): Promise<string>;
