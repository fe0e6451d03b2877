export interface Workspace {
	name: string;
	created_at: string;
	ceiling: {
		backend: string;
		network_mode: string;
		/** Only an operator gets them. */
		hosts: { allow: string[]; deny: string[] } | null;
		cpus: number | null;
		memory_bytes: number | null;
		disk_bytes: number | null;
		processes: number | null;
		time_seconds: number | null;
	};
	limits: { sessions: number; concurrency: number; storage_bytes: number; spending_cap_usd: number | null };
	usage: { sessions: number; busy_sessions: number; storage_bytes: number; month_usd: number; days: { day: string; usd: number }[] };
}

const money = new Intl.NumberFormat("en", { style: "currency", currency: "USD" });

export const dollars = (usd: number) => (usd > 0 && usd < 0.005 ? "< $0.01" : money.format(usd));
