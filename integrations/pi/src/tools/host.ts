import { visibleWidth } from "@earendil-works/pi-tui";
import type { Sandbox } from "../sandbox.ts";
import type { Session } from "../session.ts";
import { printable } from "../text.ts";

/** The dialog does not scroll, so a longer command could hide its start. */
const mostRows = 12;
const rowWidth = 76;

/** Returns only if a person has approved this command, this once. Either way it is in the audit log. */
export async function approveHostCommand(session: Session, box: Sandbox, command: string, signal?: AbortSignal): Promise<void> {
	const refusal = await ask(session, box, command, signal);
	await box.call("approvals.record_host", { command, allowed: refusal === undefined, by: refusal ?? "the user approved it in pi" });
	if (refusal !== undefined) throw new Error(`The command did not run on the host: ${refusal}.`);
}

async function ask(session: Session, box: Sandbox, command: string, signal?: AbortSignal): Promise<string | undefined> {
	if (!session.dialogs.available) return "nobody is there to approve it";
	// Every line is marked, so that none can pass for a part of the dialog.
	const lines = printable(command)
		.replaceAll("\t", "\\t")
		.split("\n")
		.map((line) => `│ ${line}`);
	const rows = lines.reduce((sum, line) => sum + Math.ceil(visibleWidth(line) / rowWidth), 0);
	if (rows > mostRows) return `it is too long for the user to review; keep it to ${mostRows} lines of ${rowWidth} characters`;
	const where = box.mode === "direct" ? box.workspace : `${box.workspace} (your checkout, not the sandbox's workspace)`;
	const message = `${lines.join("\n")}\n\nIt gets your files, keys and network, and may run what the agent has written.\nIt starts in ${where}`;
	const approved = await session.dialogs.confirm("Run this once on the host, outside the sandbox?", message, signal);
	return approved ? undefined : "the user did not approve it; do not ask again unless they tell you to";
}
