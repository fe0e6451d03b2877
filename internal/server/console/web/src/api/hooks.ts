import { useCallback, useEffect, useRef, useState } from "preact/hooks";
import { get, type Query } from "./client.ts";
import type { Page } from "./types.ts";

export interface Loaded<T> {
	/** It stays during a reload, and is dropped when the inputs change. */
	data: T | undefined;
	error: unknown;
	loading: boolean;
	reload(): void;
	/** Shows what a change has returned. */
	set(data: T): void;
}

/** Loads something now, and again when an input changes. Inputs are compared as JSON. */
export function useLoad<T>(load: (signal: AbortSignal) => Promise<T>, inputs: unknown[]): Loaded<T> {
	const key = JSON.stringify(inputs);
	const [round, setRound] = useState(0);
	const [state, setState] = useState<{ key: string; round: number; data?: T; error?: unknown }>();
	useEffect(() => {
		const stop = new AbortController();
		load(stop.signal).then(
			(data) => stop.signal.aborted || setState({ key, round, data }),
			(error: unknown) => stop.signal.aborted || setState((old) => ({ key, round, error, data: old?.key === key ? old.data : undefined })),
		);
		return () => stop.abort();
	}, [key, round]);
	const current = state?.key === key ? state : undefined;
	return {
		data: current?.data,
		error: current?.error,
		loading: current?.round !== round,
		reload: useCallback(() => setRound((n) => n + 1), []),
		set: (data) => setState({ key, round, data }),
	};
}

export function useGet<T>(address: string, query?: Query): Loaded<T> {
	return useLoad((signal) => get<T>(address, query, signal), [address, query]);
}

export interface Paged<T> extends Loaded<T[]> {
	/** From 1. */
	number: number;
	next?: () => void;
	previous?: () => void;
}

/** One page of a list at a time, for a Pager. Another query starts at the first. */
export function usePaged<T>(address: string, query?: Query): Paged<T> {
	const key = JSON.stringify([address, query]);
	const [trail, setTrail] = useState({ key, pages: [] as string[] });
	const pages = trail.key === key ? trail.pages : [];
	const loaded = useGet<Page<T>>(address, { limit: 25, ...query, page: pages.at(-1) });
	const after = loaded.data?.next_page ?? null;
	const previous = pages.length > 0 ? () => setTrail({ key, pages: pages.slice(0, -1) }) : undefined;
	const emptied = loaded.data?.data.length === 0;
	useEffect(() => {
		if (emptied) previous?.();
	}, [emptied]);
	return {
		...loaded,
		data: loaded.data?.data,
		set: (data) => loaded.set({ data, next_page: after }),
		number: pages.length + 1,
		next: after ? () => setTrail({ key, pages: [...pages, after] }) : undefined,
		previous,
	};
}

/** Reloads now and then, while the page can be seen and nothing is on its way. */
export function usePoll(loaded: Pick<Loaded<unknown>, "loading" | "reload">, milliseconds: number): void {
	const { loading, reload } = loaded;
	useEffect(() => {
		if (loading) return;
		const ifSeen = () => document.hidden || reload();
		const timer = setTimeout(ifSeen, milliseconds);
		document.addEventListener("visibilitychange", ifSeen);
		return () => {
			clearTimeout(timer);
			document.removeEventListener("visibilitychange", ifSeen);
		};
	});
}

export interface Action<Args extends unknown[]> {
	/** Does nothing while it is busy. */
	run(...args: Args): void;
	busy: boolean;
	error: unknown;
}

/** A change that a person asks for. */
export function useAction<Args extends unknown[]>(act: (...args: Args) => Promise<unknown>): Action<Args> {
	const [state, setState] = useState<{ busy: boolean; error?: unknown }>({ busy: false });
	const running = useRef(false);
	const end = (error?: unknown) => {
		running.current = false;
		setState({ busy: false, error });
	};
	return {
		busy: state.busy,
		error: state.error,
		run(...args) {
			if (running.current) return;
			running.current = true;
			setState({ busy: true });
			act(...args).then(() => end(), end);
		},
	};
}
