import { signal } from "@preact/signals";
import { path, post } from "../api/index.ts";

export type Source = "sandbox" | "web_fetch" | "mcp" | "repository";
export type Answer = "once" | "session" | "deny";

export interface Approval {
	id: string;
	host: string;
	port: number;
	source: Source;
	secrets: string[];
	status: "waiting" | "unanswered" | "answered" | "withdrawn";
	answer: Answer | null;
	answered_at: string | null;
	created_at: string;
	expires_at: string;
}

export interface Use {
	/** Empty in the entry for all that did not fit. */
	target: string;
	source: Source | "";
	reason: string;
	count: number;
	last_at: string;
}

export interface HostUse extends Use {
	result: "reached" | "denied" | "failed";
	decided_by: string;
	rule: string;
	remedy: string;
}

export interface SecretUse extends Use {
	name: string;
	result: "sent" | "withheld" | "failed";
}

export const approvals = "/v1/paddock/approvals";

export const targetOf = ({ host, port }: Approval) => `${host.includes(":") ? `[${host}]` : host}:${port}`;

export const latestFirst = (a: Use, b: Use) => Date.parse(b.last_at) - Date.parse(a.last_at);

/** Counts this page's answers, so that every view of them loads again. */
export const changes = signal(0);

export async function change(approval: Approval, to: Answer | "withdraw"): Promise<void> {
	const address = approvals + path`/${approval.id}`;
	try {
		await (to === "withdraw" ? post(`${address}/withdraw`) : post(address, { answer: to }));
	} finally {
		changes.value++;
	}
}
