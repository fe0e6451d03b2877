// The shapes that several areas read. An area declares the rest of its own.

export interface Page<T> {
	data: T[];
	next_page: string | null;
}

export type Role = "read-only" | "member" | "admin" | "operator";

export interface ApiKey {
	id: string;
	workspace: string;
	name: string;
	role: Role | "worker";
	environment_id?: string;
	hint: string;
	created_at: string;
	revoked_at: string | null;
}

/** A whole number of cents. */
export interface Money {
	amount: string;
	currency: string;
}

export interface Usage {
	active_seconds: number;
	input_tokens: number;
	output_tokens: number;
	cache_read_input_tokens: number;
	cache_creation: { ephemeral_5m_input_tokens: number; ephemeral_1h_input_tokens: number };
	/** Absent once a model without a price has been used. */
	list_cost?: Money;
}

export interface AgentSummary {
	id: string;
	version: number;
	name: string;
	description: string | null;
	system: string | null;
	model: { id: string };
	runtime: { type: string };
	mcp_servers: { name: string; url?: string }[];
}

export type SessionStatus = "idle" | "running" | "rescheduling" | "terminated";

export interface Session {
	id: string;
	status: SessionStatus;
	title: string | null;
	agent: AgentSummary;
	environment_id: string;
	vault_ids: string[];
	metadata: Record<string, string>;
	budget: { type: "limit"; max_list_cost: Money } | null;
	usage: Usage;
	stats: { active_seconds: number; duration_seconds: number };
	created_at: string;
	updated_at: string;
	archived_at: string | null;
}

export interface Model {
	id: string;
	max_input_tokens: number;
	max_tokens: number;
}
