import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import type { Session } from "../session.ts";
import { messageOf } from "../text.ts";
import { type Action, UsageError } from "./action.ts";
import { lifeActions, status } from "./life.ts";
import { policyActions } from "./policy.ts";
import { workActions } from "./work.ts";

const actions = new Map<string, Action>(Object.entries({ status, ...lifeActions, ...policyActions, ...workActions }));

export function registerCommand(pi: ExtensionAPI, session: Session): void {
	pi.registerCommand("paddock", {
		description: "See and steer the sandbox",
		getArgumentCompletions(prefix) {
			const found = [...actions].filter(([name]) => name.startsWith(prefix) && name !== prefix);
			return found.length > 0 ? found.map(([name, { about }]) => ({ value: name, label: name, description: about })) : null;
		},
		async handler(line, ctx) {
			const [, word, rest = ""] = /^(\S*)\s*(.*)$/s.exec(line.trim()) ?? [];
			const name = word || "status";
			const action = actions.get(name);
			if (!action)
				return session.tell(name === "help" ? help() : `/paddock has no "${name}"\n${help()}`, name === "help" ? "info" : "error");
			if (session.enclosure && action !== status) {
				return session.tell(`pi runs inside the sandbox, where nothing can change it\nuse ${session.enclosure.by} from outside`, "error");
			}
			try {
				const said = await action.run(session, rest, ctx);
				if (said) session.tell(said);
			} catch (error) {
				session.tell(error instanceof UsageError ? `usage: /paddock ${name} ${action.usage}`.trim() : messageOf(error), "error");
			}
		},
	});
}

function help(): string {
	return [...actions].map(([name, { usage, about }]) => `${`${name} ${usage}`.padEnd(34)} ${about}`).join("\n");
}
