import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { getAgentDir, parseFrontmatter } from "@earendil-works/pi-coding-agent";

/** What a worker keeps of one of pi-subagents' agents. None of it names code or a path. */
export interface Agent {
	name: string;
	description: string;
	prompt: string;
	replacesPrompt: boolean;
	/** Undefined for all. */
	tools?: string[];
	model?: string;
	thinking?: string;
}

/** Reads the package's own agents, and over them the user's. A project's are left out: a sandbox can write them. */
export function readAgents(packageRoot: string, warn: (message: string) => void): Agent[] {
	const agents = new Map<string, Agent>();
	for (const dir of [join(packageRoot, "agents"), join(getAgentDir(), "agents")].filter(existsSync)) {
		for (const file of readdirSync(dir, { recursive: true, encoding: "utf8" }).filter((name) => name.endsWith(".md"))) {
			try {
				const agent = parseAgent(readFileSync(join(dir, file), "utf8"));
				if (agent) agents.set(agent.name, agent);
			} catch (error) {
				warn(`the agent in ${join(dir, file)} is left out: ${(error as Error).message}`);
			}
		}
	}
	return [...agents.values()];
}

function parseAgent(source: string): Agent | undefined {
	const { frontmatter, body } = parseFrontmatter(source);
	const text = (key: string) => (typeof frontmatter[key] === "string" && frontmatter[key] !== "inherit" ? frontmatter[key] : undefined);
	const name = text("name");
	// These are another program, or run in another place.
	if (!name || frontmatter.runner || frontmatter.machine) return undefined;
	if (!/^[\w.-]{1,100}$/.test(name)) throw new Error("its name is not made of letters, digits, dots and dashes");
	return {
		name,
		description: text("description") ?? name,
		prompt: body,
		replacesPrompt: text("systemPromptMode") !== "append",
		tools: frontmatter.tools === undefined ? undefined : String(frontmatter.tools).split(/[\s,]+/),
		model: text("model"),
		thinking: text("thinking"),
	};
}
