import { useEffect, useState } from "preact/hooks";
import { me } from "../api/index.ts";
import { navigate } from "../shell/router.ts";
import { Button, Dialog, Notice } from "../ui/index.ts";

export interface Kept<T> {
	value: T;
	changed: boolean;
	/** It comes from an earlier visit. */
	restored: boolean;
	set(value: T): void;
	/** Goes back to the start. */
	reset(): void;
}

/** A form's state. It outlasts another page, a reload and a new sign-in with the same key, though not the tab. */
export function useKept<T>(name: string, start: T, isChanged: (value: T) => boolean): Kept<T> {
	const [slot] = useState(`paddock.draft.${me.value?.id}.${name}`);
	const [state, setState] = useState(() => {
		const stored = sessionStorage.getItem(slot);
		return { value: stored ? (JSON.parse(stored) as T) : start, restored: stored !== null };
	});
	const changed = isChanged(state.value);
	useEffect(() => {
		const ask = (event: Event) => event.preventDefault();
		if (changed) addEventListener("beforeunload", ask);
		return () => removeEventListener("beforeunload", ask);
	}, [changed]);
	return {
		...state,
		changed,
		set(value) {
			setState({ ...state, value });
			sessionStorage.removeItem(slot);
			try {
				if (isChanged(value)) sessionStorage.setItem(slot, JSON.stringify(value));
			} catch {
				// The storage is full. The page still has the draft, and asks before it closes.
			}
		},
		reset() {
			sessionStorage.removeItem(slot);
			setState({ value: start, restored: false });
		},
	};
}

export function Restored({ kept }: { kept: Kept<unknown> }) {
	return kept.restored && kept.changed ? <Notice>These are the changes that you left unsaved. Cancel discards them.</Notice> : null;
}

/** Leaves a form, and asks first if that would lose something. */
export function Cancel({ kept, to }: { kept: Kept<unknown>; to: string }) {
	const [asking, setAsking] = useState(false);
	const leave = async () => {
		kept.reset();
		navigate(to);
	};
	return (
		<>
			<Button onClick={() => (kept.changed ? setAsking(true) : void leave())}>Cancel</Button>
			{asking && <Discard onDiscard={leave} onClose={() => setAsking(false)} />}
		</>
	);
}

/** It has no form of its own, since it opens inside one. */
export function Discard({ onDiscard, onClose }: { onDiscard(): unknown; onClose(): void }) {
	const footer = (
		<>
			<Button onClick={onClose}>Keep editing</Button>
			<Button variant="danger" onClick={() => void onDiscard()}>
				Discard
			</Button>
		</>
	);
	return (
		<Dialog title="Discard your changes?" onClose={onClose} footer={footer}>
			<p>They have not been saved.</p>
		</Dialog>
	);
}
