import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { registerAwareness } from "./awareness.ts";
import { registerPiSubagents } from "./children/foreign.ts";
import { registerCommand } from "./commands/index.ts";
import { registerFlags } from "./flags.ts";
import { registerPastedImages } from "./pasted.ts";
import { Session } from "./session.ts";
import { registerSubagents } from "./subagents/index.ts";
import { registerGate } from "./tools/gate.ts";
import { registerTools } from "./tools/index.ts";
import { registerTurns } from "./turns.ts";

export default function paddock(pi: ExtensionAPI): void {
	const session = new Session(pi);
	pi.on("session_start", ({ reason }, ctx) => session.open(ctx, reason));
	registerGate(pi, session, registerPiSubagents(pi, session));
	registerAwareness(pi, session);
	registerCommand(pi, session);
	registerFlags(pi);
	// In a sandbox, pi's own tools are already confined.
	if (!session.enclosure) {
		registerTools(pi, session);
		registerTurns(pi, session);
		registerPastedImages(pi);
	}
	registerSubagents(pi, session);
	// Last, so that what depends on the sandbox has ended before it.
	pi.on("session_shutdown", () => session.close());
}
