// All that a child in a sandbox of its own loads. It has no cache that it could trust, so it compiles
// every import at each start, and the whole package would take longer than the rest of that start.

import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { describeEnclosure, findEnclosure, refuseHostRun } from "../enclosure.ts";
import { serveTool } from "./serve.ts";
import { remoteDesk } from "./uplink.ts";

export default function paddockChild(pi: ExtensionAPI): void {
	const enclosure = findEnclosure();
	pi.on("before_agent_start", ({ systemPromptOptions }) => {
		if (enclosure) systemPromptOptions.sections.sandbox = describeEnclosure(enclosure);
	});
	pi.on("tool_call", ({ toolName, input }) => {
		const reason = refuseHostRun(toolName, input);
		return reason === undefined ? undefined : { block: true, reason };
	});
	serveTool(pi, remoteDesk);
}
