import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { real, sourceDir, within } from "../paths.ts";
import type { Session } from "../session.ts";
import { settingsPath } from "../settings.ts";
import { messageOf } from "../text.ts";

/** Says whether it has made a call of another package's tool safe, which may change `input`. It throws to block one. */
export type Judge = (name: string, source: string, input: Record<string, unknown>, ctx: ExtensionContext) => boolean;

/** Blocks each call that would run on the host unasked. Calls that one tool makes of another pass here too. */
export function registerGate(pi: ExtensionAPI, session: Session, judge?: Judge): void {
	pi.on("tool_call", async ({ toolName, input }, ctx) => {
		const judged = (source: string) => judge?.(toolName, source, input, ctx) ?? false;
		const reason = await refusal(pi, session, toolName, input, judged).catch(messageOf);
		return reason === undefined ? undefined : { block: true, reason };
	});
}

async function refusal(
	pi: ExtensionAPI,
	session: Session,
	name: string,
	input: Record<string, unknown>,
	judged: (source: string) => boolean,
): Promise<string | undefined> {
	const state = await session.state();
	if (state.kind === "off") return undefined;
	if (state.kind === "enclosed") {
		if (name !== "bash" || !input.run_on_host) return undefined;
		return "Running on the host is refused: you are in a sandbox as a whole, as every subagent is. Say what you need in your answer.";
	}
	// By its source, since another extension may have taken one of our names first.
	const source = pi.getAllTools().find((tool) => tool.name === name)?.sourceInfo.path ?? "";
	if (within(real(source), sourceDir) || judged(source)) {
		return state.kind === "on" ? undefined : `The tools are blocked, because the sandbox is unavailable: ${state.reason}`;
	}
	if (session.settings.hostTools.some((listed) => matches(listed, name))) return undefined;
	return `The tool ${name} (from ${source}) is blocked, because it would run outside the sandbox. Do not retry it. To allow it, the user can add "${name}" to "hostTools" in ${settingsPath()}, and run /reload.`;
}

function matches(listed: string, name: string): boolean {
	return listed.endsWith("*") ? name.startsWith(listed.slice(0, -1)) : name === listed;
}
