// A child cannot start a sandbox, so it asks the top pi. RPC mode lets an extension put only one
// kind of question to its client, a dialog, so each call travels as an input dialog with this title.

import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { messageOf } from "../text.ts";
import type { Family } from "./family.ts";
import { isFields, parseRequest, type Request } from "./request.ts";

export const uplinkTitle = "paddock.subagent";

/** Holds a child's path in the tree. It tells the child what it is; the top pi never asks for it back. */
export const childVariable = "PADDOCK_SUBAGENT";

/** What a parent can do with its children, wherever they are kept. */
export interface Desk {
	/** Whether it starts a turn for news that comes after a run has ended. */
	readonly wakes: boolean;
	/** Carries out a call of the tool, and returns its result. */
	perform(request: Request, signal?: AbortSignal, progress?: (text: string) => void): Promise<string>;
	/** Tells of the children that have ended since it was last asked. With `hold`, it waits for one, if any works. */
	news(hold: boolean): Promise<string>;
}

/** The child's end. */
export function remoteDesk(ctx: ExtensionContext): Desk {
	async function send(message: object, signal?: AbortSignal): Promise<string> {
		const answer = await ctx.ui.input(uplinkTitle, JSON.stringify(message), { signal });
		if (answer === undefined) throw new Error("The call was cancelled.");
		const { text, error } = JSON.parse(answer) as { text: string; error?: string };
		if (error !== undefined) throw new Error(error);
		return text;
	}
	return { wakes: false, perform: (call, signal) => send({ call }, signal), news: (hold) => send({ hold }) };
}

/** The top pi's end. `family` is that of the child on whose pipe `body` came. */
export async function serveUplink(family: Family, body: string): Promise<string> {
	try {
		const message: unknown = JSON.parse(body);
		if (!isFields(message)) throw new Error("The request must be an object.");
		const text = typeof message.hold === "boolean" ? family.news(message.hold) : family.perform(parseRequest(message.call));
		return JSON.stringify({ text: await text });
	} catch (error) {
		return JSON.stringify({ error: messageOf(error) });
	}
}
