import { useEffect } from "preact/hooks";
import { type Loaded, useLoad, usePoll } from "../api/index.ts";
import { isBusy, type SessionStore } from "../session/store.ts";
import { changes } from "./types.ts";

/** No event tells of a connection, so this polls: more often during a turn, and at once when one ends or an answer is given. */
export function useLive<T>(store: SessionStore, load: (signal: AbortSignal) => Promise<T>, milliseconds: number): Loaded<T> {
	const loaded = useLoad(load, [store.id]);
	const status = store.status.value;
	usePoll(loaded, isBusy(status) ? milliseconds : status === "terminated" ? 60_000 : 3 * milliseconds);
	useEffect(() => {
		if (loaded.data !== undefined) loaded.reload();
	}, [status, changes.value]);
	return loaded;
}
