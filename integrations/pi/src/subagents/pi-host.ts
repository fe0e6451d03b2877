import { join } from "node:path";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { watchApprovals } from "../approvals.ts";
import { applyChild, type ChildOptions, diffChild, startBeside, startChild } from "../children/launch.ts";
import { sourceDir } from "../paths.ts";
import type { Session } from "../session.ts";
import { messageOf } from "../text.ts";
import type { Host, Launch } from "./host.ts";
import { savedType } from "./saved.ts";
import { briefing, toolText } from "./tool.ts";
import { childVariable } from "./uplink.ts";

const extension = join(sourceDir, "subagents/child-extension.ts");
const childTools = ["bash", "read", "write", "edit", "grep", "find", "ls", toolText.name];

/** Gives the tree real sandboxes, and this session's models and records. */
export function piHost(pi: ExtensionAPI, session: Session, ctx: ExtensionContext, changed: () => void): Host {
	const limits = () => session.settings.subagents;

	// A session that cannot be written must not leave a child half ended.
	function record(write: () => void): void {
		try {
			write();
		} catch (error) {
			session.tell(`cannot note a subagent in the session: ${messageOf(error)}`, "warning");
		}
	}

	function options({ name, path, workspace, choice, resume, signal }: Launch): ChildOptions {
		// A user who has taken a tool away does not expect it back in a child.
		const tools = pi.getActiveTools().filter((tool) => childTools.includes(tool));
		const skills = pi.getCommands().filter(({ source }) => source === "skill");
		const piArgs = [
			...["--mode", "rpc", "--tools", tools.join(",")],
			...["--append-system-prompt", briefing(path, workspace, path.split("/").length < limits().maxDepth)],
			...(choice.thinking ? ["--thinking", choice.thinking] : []),
			...skills.flatMap(({ sourceInfo }) => ["--skill", sourceInfo.path]),
		];
		return {
			name,
			workspace,
			model: choice.model,
			registry: ctx.modelRegistry,
			piArgs,
			extension,
			env: { [childVariable]: path },
			resume,
			signal,
		};
	}

	return {
		limits,
		changed,
		choice: () => ctx.model && { model: ctx.model, thinking: pi.getThinkingLevel() },
		available: () => ctx.modelRegistry.getAvailable(),
		async admit(workspace) {
			const { kind } = await session.state();
			if (kind === "off") throw new Error("No subagent can start while the sandbox is off. The user can turn it on with /paddock on.");
			if (kind !== "enclosed") await session.box();
			else if (workspace === "git") {
				throw new Error("pi itself runs in a sandbox, which its subagents share, so none can have a git workspace. Use workspace shared.");
			}
		},
		async launch(launch) {
			if (session.enclosure) return startBeside(options(launch));
			const box = await session.box();
			box.used = true;
			return startChild(launch.parent ?? box, options(launch));
		},
		watch: (child, path) => (session.enclosure ? undefined : watchApprovals(session, child, path)),
		diff: (sandbox) => diffChild(session.cli, sandbox),
		apply: async (parent, sandbox) => applyChild(parent ?? (await session.box()), sandbox),
		save: (saved) => record(() => pi.appendEntry(savedType, saved)),
		count(path, model, usage) {
			const [provider = "", ...id] = model.split("/");
			record(() => pi.appendUsage({ kind: "subagent", provider, model: id.join("/"), usage, note: path }));
		},
	};
}
