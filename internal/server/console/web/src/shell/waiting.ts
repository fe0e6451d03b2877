import { signal } from "@preact/signals";
import { ApiError, get } from "../api/index.ts";

export interface Waiting {
	session_id: string;
	title: string | null;
	confirmations: number;
	approvals: number;
}

/** The sessions that have questions for a person. */
export const waiting = signal<Waiting[]>([]);

/** Set while the server does not answer. */
export const unreachable = signal(false);

/** Keeps both up to date, also in a tab that is not shown, whose title then tells. It returns what stops that. */
export function watchWaiting(): () => void {
	const stop = new AbortController();
	let timer: ReturnType<typeof setTimeout> | undefined;
	let asking = false;
	async function ask() {
		if (asking) return;
		asking = true;
		clearTimeout(timer);
		try {
			const { data } = await get<{ data: Waiting[] }>(
				"/v1/paddock/waiting",
				{},
				AbortSignal.any([stop.signal, AbortSignal.timeout(20_000)]),
			);
			if (JSON.stringify(data) !== JSON.stringify(waiting.value)) waiting.value = data;
			unreachable.value = false;
		} catch (error) {
			if (!stop.signal.aborted) unreachable.value = !(error instanceof ApiError) || error.status === 0 || error.status >= 500;
		}
		asking = false;
		if (!stop.signal.aborted) timer = setTimeout(() => void ask(), document.hidden ? 10_000 : 2500);
	}
	document.addEventListener("visibilitychange", () => void ask(), { signal: stop.signal });
	void ask();
	return () => {
		stop.abort();
		clearTimeout(timer);
		waiting.value = [];
		unreachable.value = false;
	};
}
