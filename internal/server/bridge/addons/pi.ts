// pi asks nobody before it runs a tool. This extension asks paddockd, which holds the rules.
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";

export default function askFirst(pi: ExtensionAPI): void {
	// paddockd sends no prompt to a pi that has not said this.
	pi.on("session_start", (_event, ctx) => ctx.ui.setStatus("paddock:ready", "ready"));

	// pi also blocks a call whose handler throws.
	pi.on("tool_call", async ({ toolCallId, toolName, input }, ctx) => {
		const call = JSON.stringify({ toolCallId, toolName, args: input });
		const answer = await ctx.ui.input("paddock:permission", call, { signal: ctx.signal });
		if (answer === "allow") return undefined;
		return { block: true, reason: answer?.replace(/^deny:/, "") || "The call was cancelled." };
	});
}
