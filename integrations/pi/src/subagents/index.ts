import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { Box } from "@earendil-works/pi-tui";
import type { Session } from "../session.ts";
import { renderCall, renderText } from "./render.ts";
import { serveTool } from "./serve.ts";
import { newsType } from "./tool.ts";
import { TopPi } from "./top-pi.ts";
import { childVariable, type Desk, remoteDesk } from "./uplink.ts";

/** Registers the built-in `subagent` tool. Call it before the session's own shutdown is registered. */
export function registerSubagents(pi: ExtensionAPI, session: Session): void {
	if (session.settings.subagents.provider !== "builtin") return;
	let top: TopPi | undefined;

	function open(ctx: ExtensionContext): Desk {
		// Under paddock run, a child loads the whole package.
		if (session.enclosure && process.env[childVariable] && ctx.mode === "rpc") return remoteDesk(ctx);
		top = new TopPi(pi, session, ctx);
		return top;
	}

	serveTool(pi, open, { renderCall, renderResult: (result, _options, theme, view) => renderText(textIn(result.content), theme, view) });
	pi.registerMessageRenderer(newsType, (message, options, theme) => {
		const box = new Box(options.outputPad, 1, (line) => theme.bg("customMessageBg", line));
		box.addChild(renderText(textIn(message.content), theme, options));
		return box;
	});
	session.onChange(({ kind }) => {
		if (kind === "starting") void top?.stopAll("The sandbox was turned off or restarted, or has ended.");
	});
	pi.on("session_shutdown", () => top?.close());
}

function textIn(content: string | { type: string; text?: string }[]): string {
	return typeof content === "string" ? content : content.map((part) => part.text ?? "").join("");
}
