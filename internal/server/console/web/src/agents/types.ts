import type { Doc } from "../forms/json.ts";

export interface Agent extends Doc {
	id: string;
	version: number;
	name: string;
	description: string | null;
	system: string | null;
	model: { id: string; effort?: { type: string } };
	runtime: { type: string; command?: string[]; project_settings?: boolean };
	created_at: string;
	updated_at: string;
	archived_at: string | null;
}

export interface AgentOptions {
	models: { id: string; efforts: string[] }[];
	runtimes: { type: string; takes_effort: boolean; needs_command: boolean; needs_project_settings: boolean }[];
	web_search: boolean;
}

/** What each part of the form is given. */
export interface PartProps {
	draft: Doc;
	options: AgentOptions;
	change(fields: Doc): void;
}

const runtimes: Record<string, string> = {
	builtin: "Built-in",
	"claude-code": "Claude Code",
	codex: "Codex",
	opencode: "OpenCode",
	acp: "An ACP agent",
};
export const runtimeLabel = (type: string) => runtimes[type] ?? type;

const fields: Record<string, string> = { system: "System prompt", mcp_servers: "MCP servers", multiagent: "Subagents" };
export const fieldLabel = (field: string) => fields[field] ?? field.charAt(0).toUpperCase() + field.slice(1).replaceAll("_", " ");
