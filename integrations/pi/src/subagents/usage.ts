import { isFields } from "./request.ts";

const kinds = ["input", "output", "cacheRead", "cacheWrite"] as const;

type Amounts = Record<(typeof kinds)[number], number>;

export interface Usage extends Amounts {
	totalTokens: number;
	cost: Amounts & { total: number };
}

export function noUsage(): Usage {
	const none = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };
	return { ...none, totalTokens: 0, cost: { ...none, total: 0 } };
}

/** Adds what a child says that it has used. It can overstate that, but not lower or break the session's totals. */
export function addUsage(sum: Usage, claimed: unknown): void {
	if (!isFields(claimed)) return;
	const cost = isFields(claimed.cost) ? claimed.cost : {};
	for (const kind of kinds) {
		sum[kind] += amount(claimed[kind]);
		sum.totalTokens += amount(claimed[kind]);
		sum.cost[kind] += amount(cost[kind]);
		sum.cost.total += amount(cost[kind]);
	}
}

function amount(value: unknown): number {
	return typeof value === "number" && value > 0 && value < 1e9 ? value : 0;
}
