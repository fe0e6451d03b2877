import type { Money } from "../api/types.ts";

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });
const dollars = new Intl.NumberFormat("en", { style: "currency", currency: "USD" });

/** 12.3K */
export const formatCount = (n: number): string => compact.format(n);

export const formatMoney = (money: Money): string => dollars.format(Number(money.amount) / 100);

export function formatBytes(bytes: number): string {
	const power = Math.min(4, Math.floor(Math.log2(Math.max(1, bytes)) / 10));
	const size = bytes / 1024 ** power;
	return `${power && size < 10 ? size.toFixed(1) : Math.round(size)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

export function formatDuration(seconds: number): string {
	if (seconds < 0.9995) return `${Math.round(seconds * 1000)} ms`;
	if (seconds < 9.95) return `${seconds.toFixed(1)} s`;
	const whole = Math.round(seconds);
	if (whole < 60) return `${whole} s`;
	if (whole < 3600) return `${Math.floor(whole / 60)} min ${whole % 60} s`;
	return `${Math.floor(whole / 3600)} h ${Math.floor((whole % 3600) / 60)} min`;
}

/** "1 file", "2 files" */
export const plural = (n: number, noun: string, nouns = `${noun}s`): string => `${n.toLocaleString("en")} ${n === 1 ? noun : nouns}`;

/** Joins the class names that are set. */
export const classes = (...names: unknown[]): string => names.filter((name) => typeof name === "string" && name).join(" ");
