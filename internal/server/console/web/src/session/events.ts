// The shapes of a session's events, as far as the console reads them.

export interface Source {
	type: string;
	media_type?: string;
	data?: string;
	url?: string;
	file_id?: string;
}

export interface Block {
	type: string;
	text?: string;
	/** A string in a search result. */
	source?: Source | string;
	title?: string;
	content?: Block[];
}

export interface Entry {
	index: number;
	model: string;
	runtime: string;
}

export interface Failure {
	type: string;
	message: string;
	retry_status: { type: string };
	mcp_server_name?: string;
	attempts?: (Entry & { cause: string; message: string })[];
}

export interface Verdict {
	type: string;
	reason: string;
	model?: string;
}

export interface SessionEvent {
	id: string;
	type: string;
	processed_at: string | null;
	content?: Block[];
	is_error?: boolean;
	name?: string;
	mcp_server_name?: string;
	input?: unknown;
	evaluated_permission?: string;
	evaluation?: { type: string; evaluated_permission?: Verdict };
	tool_use_id?: string;
	mcp_tool_use_id?: string;
	custom_tool_use_id?: string;
	result?: string;
	deny_message?: string;
	state?: string;
	stop_reason?: { type: string; event_ids?: string[] };
	error?: Failure;
	entry?: Entry;
	job?: string;
	session_thread_id?: string;
	agent_name?: string;
	from_session_thread_id?: string;
	from_agent_name?: string;
	to_session_thread_id?: string;
	to_agent_name?: string;
}

export const isCall = (e: SessionEvent) =>
	e.type === "agent.tool_use" || e.type === "agent.mcp_tool_use" || e.type === "agent.custom_tool_use";

/** The call that an event confirms, or gives the result of. */
export const answered = (e: SessionEvent) => e.tool_use_id ?? e.mcp_tool_use_id ?? e.custom_tool_use_id;

export const timeOf = (e: SessionEvent | undefined) => (e?.processed_at ? Date.parse(e.processed_at) : 0);

export const textOf = (blocks: Block[] = []) =>
	blocks
		.filter((block) => block.type === "text")
		.map((block) => block.text ?? "")
		.join("\n");

export const primaryThread = (session: string) => session.replace(/^sesn/, "sthr");
