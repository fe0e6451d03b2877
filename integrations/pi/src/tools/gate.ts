import { isAbsolute } from "node:path";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { refuseHostRun } from "../enclosure.ts";
import { real, sourceDir, within } from "../paths.ts";
import type { Session } from "../session.ts";
import { settingsPath } from "../settings.ts";
import { messageOf } from "../text.ts";

/** Says whether it has made a call of another package's tool safe, which may change `input`. It throws to block one. */
export type Judge = (name: string, source: string, input: Record<string, unknown>, ctx: ExtensionContext) => boolean;

/** Blocks each call that would run on the host unasked. Calls that one tool makes of another pass here too. */
export function registerGate(pi: ExtensionAPI, session: Session, judge?: Judge): void {
	// By its source, since another extension may have taken one of our names first.
	let own: string[] = [];
	pi.on("session_start", () => {
		// Later, or for a source such as builtin:mcp, a link in the workspace could decide this.
		own = pi.getAllTools().flatMap(({ sourceInfo: { path } }) => (isAbsolute(path) && within(real(path), sourceDir) ? path : []));
	});
	pi.on("tool_call", async ({ toolName, input }, ctx) => {
		const source = pi.getAllTools().find((tool) => tool.name === toolName)?.sourceInfo.path ?? "";
		const confined = () => own.includes(source) || (judge?.(toolName, source, input, ctx) ?? false);
		const reason = await refusal(session, { name: toolName, source, confined }, input).catch(messageOf);
		return reason === undefined ? undefined : { block: true, reason };
	});
}

interface Tool {
	name: string;
	source: string;
	confined(): boolean;
}

async function refusal(session: Session, { name, source, confined }: Tool, input: Record<string, unknown>): Promise<string | undefined> {
	const state = await session.state();
	if (state.kind === "off") return undefined;
	if (state.kind === "enclosed") return refuseHostRun(name, input);
	if (confined()) {
		return state.kind === "on" ? undefined : `The tools are blocked, because the sandbox is unavailable: ${state.reason}`;
	}
	if (session.settings.hostTools.some((listed) => matches(listed, name))) return undefined;
	return `The tool ${name} (from ${source}) is blocked, because it would run outside the sandbox. Do not retry it. To allow it, the user can add "${name}" to "hostTools" in ${settingsPath()}, and run /reload.`;
}

function matches(listed: string, name: string): boolean {
	return listed.endsWith("*") ? name.startsWith(listed.slice(0, -1)) : name === listed;
}
