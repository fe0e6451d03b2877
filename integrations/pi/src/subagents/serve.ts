import type { BoundaryResult, BoundaryState, ExtensionAPI, ExtensionContext, ToolDefinition } from "@earendil-works/pi-coding-agent";
import { parseRequest } from "./request.ts";
import { newsMessage, toolText } from "./tool.ts";
import type { Desk } from "./uplink.ts";

type Renderers = Pick<ToolDefinition<typeof toolText.parameters>, "renderCall" | "renderResult">;

/** Gives the model the tool, and its children's news, from the desk that `open` returns. */
export function serveTool(pi: ExtensionAPI, open: (ctx: ExtensionContext) => Desk, renderers: Renderers = {}): void {
	let desk: Desk | undefined;

	async function deliver(event: BoundaryState, hold: boolean): Promise<BoundaryResult | undefined> {
		const news = await desk?.news(hold);
		return news ? { entries: [...event.entries, { type: "custom_message", ...newsMessage(news) }], continue: true } : undefined;
	}

	pi.registerTool({
		...toolText,
		...renderers,
		async execute(_id, args, signal, onUpdate) {
			const request = parseRequest(args);
			if (!desk) throw new Error("pi has not started the session. The user can run /reload.");
			return textResult(await desk.perform(request, signal, (text) => onUpdate?.(textResult(text))));
		},
	});
	pi.on("session_start", (_event, ctx) => {
		desk = open(ctx);
	});
	// News is fetched, not pushed into pi's queue, so a `wait` in the same turn cannot repeat it.
	pi.on("turn_end", (event) => (event.outcome === "completed" ? deliver(event, false) : undefined));
	// In print mode, and in a child, nothing comes after the end of this run. So it lasts as long as the children do.
	pi.on("agent_before_settle", (event, ctx) => (desk?.wakes ? undefined : deliver(event, !ctx.hasPendingMessages())));
	pi.on("session_shutdown", () => {
		desk = undefined;
	});
}

function textResult(text: string) {
	return { content: [{ type: "text" as const, text }], details: undefined };
}
