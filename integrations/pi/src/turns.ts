import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import type { Session } from "./session.ts";
import { messageOf, printable } from "./text.ts";

/** A turn is all that the agent does for one prompt. It may start with a checkpoint, and its grants end with it. */
export function registerTurns(pi: ExtensionAPI, session: Session): void {
	let unprotected: string | undefined;

	pi.on("before_agent_start", async (event) => {
		unprotected = undefined;
		await endTurn(session); // a process in the background may have asked in between
		const state = await session.state();
		if (state.kind === "on" && event.messageType === "user") await state.approvals.beginTurn(event.prompt);
		if (!session.settings.checkpoint || state.kind !== "on" || state.box.mode === "none") return;
		const prompt = event.messageType === "user" ? event.prompt : event.message.customType;
		const label = `before: ${[...printable(prompt.replace(/\s+/g, " "))].slice(0, 60).join("")}`;
		try {
			await session.cli.run(["checkpoint", session.name, `-m=${label}`]);
		} catch (error) {
			unprotected = `the tools are blocked for this turn, because its checkpoint has failed: ${messageOf(error)}`;
			session.tell(unprotected, "error");
		}
	});
	pi.on("tool_call", () => (unprotected ? { block: true, reason: unprotected } : undefined));
	pi.on("agent_settled", () => endTurn(session));
}

export async function endTurn(session: Session): Promise<void> {
	const state = await session.state();
	if (state.kind === "on") await state.approvals.endTurn();
}
