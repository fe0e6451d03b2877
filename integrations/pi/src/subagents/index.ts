import type { BoundaryResult, BoundaryState, ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { Box } from "@earendil-works/pi-tui";
import type { Session } from "../session.ts";
import { renderCall, renderText } from "./render.ts";
import { parseRequest } from "./request.ts";
import { newsMessage, newsType, toolText } from "./tool.ts";
import { TopPi } from "./top-pi.ts";
import { childVariable, type Desk, remoteDesk } from "./uplink.ts";

/** Registers the built-in `subagent` tool. Call it before the session's own shutdown is registered. */
export function registerSubagents(pi: ExtensionAPI, session: Session): void {
	if (session.settings.subagents.provider !== "builtin") return;
	let desk: Desk | undefined;
	let top: TopPi | undefined;

	function open(ctx: ExtensionContext): Desk {
		if (session.enclosure && process.env[childVariable] && ctx.mode === "rpc") {
			return remoteDesk((title, body, signal) => ctx.ui.input(title, body, { signal }));
		}
		top = new TopPi(pi, session, ctx);
		return top;
	}

	async function deliver(event: BoundaryState, hold: boolean): Promise<BoundaryResult | undefined> {
		const news = await desk?.news(hold);
		return news ? { entries: [...event.entries, { type: "custom_message", ...newsMessage(news) }], continue: true } : undefined;
	}

	pi.registerTool({
		...toolText,
		async execute(_id, args, signal, onUpdate) {
			const request = parseRequest(args);
			if (!desk) throw new Error("pi has not started the session. The user can run /reload.");
			return textResult(await desk.perform(request, signal, (text) => onUpdate?.(textResult(text))));
		},
		renderCall: (args, theme, context) => renderCall(args, theme, context),
		renderResult: (result, _options, theme, context) => renderText(textIn(result.content), theme, context),
	});
	pi.registerMessageRenderer(newsType, (message, options, theme) => {
		const box = new Box(options.outputPad, 1, (line) => theme.bg("customMessageBg", line));
		box.addChild(renderText(textIn(message.content), theme, options));
		return box;
	});

	pi.on("session_start", (_event, ctx) => {
		desk = open(ctx);
	});
	// News is fetched, not pushed into pi's queue, so a `wait` in the same turn cannot repeat it.
	pi.on("turn_end", (event) => (event.outcome === "completed" ? deliver(event, false) : undefined));
	// In print mode, and in a child, nothing comes after the end of this run. So it lasts as long as the children do.
	pi.on("agent_before_settle", (event, ctx) => (top && ctx.hasUI ? undefined : deliver(event, !ctx.hasPendingMessages())));
	session.onChange(({ kind }) => {
		if (kind === "starting") void top?.stopAll("The sandbox was turned off or restarted, or has ended.");
	});
	pi.on("session_shutdown", async () => {
		desk = undefined;
		await top?.close();
	});
}

function textResult(text: string) {
	return { content: [{ type: "text" as const, text }], details: undefined };
}

function textIn(content: string | { type: string; text?: string }[]): string {
	return typeof content === "string" ? content : content.map((part) => part.text ?? "").join("");
}
