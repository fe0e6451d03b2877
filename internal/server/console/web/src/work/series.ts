export interface Used {
	input_tokens: number;
	output_tokens: number;
	cache_read_input_tokens: number;
	cache_creation_input_tokens: number;
	/** Null if a model had no price. */
	cost_usd: number | null;
}

export interface Interval extends Used {
	starts_at: string;
	requests: number;
}

export interface Series {
	interval_seconds: number;
	data: Interval[];
	total: Used;
}

/** From the bottom of a bar to its top. */
export const kinds = [
	{ key: "output_tokens", name: "Output", class: "work-out" },
	{ key: "input_tokens", name: "Input", class: "work-in" },
	{ key: "cache_creation_input_tokens", name: "Cache write", class: "work-write" },
	{ key: "cache_read_input_tokens", name: "Cache read", class: "work-read" },
] as const;

export type Kind = (typeof kinds)[number];

export const tokensOf = (used: Used, among: readonly Kind[] = kinds): number => among.reduce((n, kind) => n + used[kind.key], 0);

/** One request often costs less than a cent. */
export function formatCost(dollars: number | null): string {
	if (dollars === null) return "no price";
	return dollars.toLocaleString("en", { style: "currency", currency: "USD", maximumFractionDigits: dollars < 0.1 ? 4 : 2 });
}

/** Names a moment as exactly as intervals of some seconds need. */
export function formatMoment(at: number, seconds: number, dated: boolean): string {
	return new Date(at).toLocaleString(undefined, {
		...(dated ? { month: "short", day: "numeric" } : {}),
		hour: "2-digit",
		minute: "2-digit",
		second: seconds < 60 ? "2-digit" : undefined,
	});
}

/** Round values from 0 up to at least most, in no more than some steps. */
export function ticks(most: number, steps: number): number[] {
	const power = 10 ** Math.floor(Math.log10(most / steps));
	const step = power * ([1, 2, 5].find((n) => n * power * steps >= most) ?? 10);
	return Array.from({ length: Math.ceil(most / step - 1e-9) + 1 }, (_, i) => i * step);
}

const roundSeconds = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10_800, 21_600, 43_200];

/** Moments between two that are round on the local clock, and at least some seconds apart. */
export function roundMoments(from: number, to: number, apart: number): number[] {
	const step = 1000 * (roundSeconds.find((seconds) => seconds >= apart) ?? Math.ceil(apart / 86_400) * 86_400);
	const zone = new Date(from).getTimezoneOffset() * 60_000;
	const first = Math.ceil((from - zone) / step) * step + zone;
	return Array.from({ length: Math.max(0, Math.floor((to - first) / step) + 1) }, (_, i) => first + i * step);
}
