import { once } from "node:events";
import type { Readable } from "node:stream";
import type { ModelRegistry } from "@earendil-works/pi-coding-agent";
import { watchApprovals } from "../approvals.ts";
import type { Session } from "../session.ts";
import type { Choice } from "../subagents/models.ts";
import type { Agent } from "./foreign-agents.ts";
import { type Model, startChild } from "./launch.ts";

const ownTools = ["bash", "read", "write", "edit", "grep", "find", "ls"];
const mostOutput = 200_000;
const refreshEvery = 60_000;

/** One task for a worker of pi-subagents. */
export interface Order {
	agent: Agent;
	task: string;
	choice: Choice<Model>;
	registry: ModelRegistry;
	/** The tools that are active in the session. */
	active: string[];
}

/** Does a task in a child sandbox, and returns the worker's last message. */
export async function work(session: Session, { agent, task, choice, registry, active }: Order, signal: AbortSignal): Promise<string> {
	const tools = ownTools.filter((tool) => active.includes(tool) && (agent.tools?.includes(tool) ?? true));
	const piArgs = [
		"--print",
		...(tools.length > 0 ? ["--tools", tools.join(",")] : ["--no-tools"]),
		// With the newline it is no file's name, which pi would read in its place.
		...(agent.prompt ? [agent.replacesPrompt ? "--system-prompt" : "--append-system-prompt", `${agent.prompt}\n`] : []),
		...(choice.thinking ? ["--thinking", choice.thinking] : []),
	];
	const options = { name: agent.name, workspace: "shared" as const, model: choice.model, registry, piArgs, env: {}, signal };
	const child = await startChild(await session.box(), options);
	const [output, errors] = [collect(child.process.stdout), collect(child.process.stderr)];
	const closed = once(child.process, "close", { signal });
	const approvals = watchApprovals(session, child, agent.name);
	// If that fails, so does the worker's next request, which says why.
	const refresh = setInterval(() => child.refreshCredential().catch(() => {}), refreshEvery).unref();
	try {
		void approvals.ready.then(() => child.process.stdin.on("error", () => {}).end(task)); // its status tells
		const [status] = await closed;
		if (status !== 0) throw new Error(errors().trim().slice(-2000) || `pi ended with status ${status}`);
		return output();
	} finally {
		clearInterval(refresh);
		approvals.stop();
		await child.stop();
	}
}

function collect(stream: Readable): () => string {
	let text = "";
	stream.setEncoding("utf8").on("data", (chunk: string) => {
		text += chunk.slice(0, mostOutput - text.length);
	});
	return () => text;
}
