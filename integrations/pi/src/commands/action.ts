import type { ExtensionCommandContext } from "@earendil-works/pi-coding-agent";
import type { Session } from "../session.ts";

/** One word after /paddock. */
export interface Action {
	usage: string;
	about: string;
	/** Returns what to tell the user, and throws what went wrong. */
	run(session: Session, rest: string, ctx: ExtensionCommandContext): Promise<string>;
}

/** The arguments do not fit the action's usage. */
export class UsageError extends Error {}

export function takesNothing(rest: string): void {
	if (rest) throw new UsageError();
}
