// The sign-ins that this browser has begun. The server holds each to its key; this also holds it to the browser, for
// a key that several people use. It is in localStorage since a provider may finish in another tab, and has no secret.

const prefix = "paddock.connect.";
/** Longer than the server waits, which then says so itself. */
const life = 60 * 60_000;

export interface Begun {
	/** The page to go back to. */
	from: string;
	at: number;
}

export function recall(state: string): Begun | null {
	try {
		return JSON.parse(localStorage.getItem(prefix + state) ?? "null") as Begun | null;
	} catch {
		return null;
	}
}

export const forget = (state: string): void => localStorage.removeItem(prefix + state);

export function remember(state: string): void {
	for (const name of Object.keys(localStorage).filter((key) => key.startsWith(prefix))) {
		const old = name.slice(prefix.length);
		if (Date.now() - (recall(old)?.at ?? 0) > life) forget(old);
	}
	localStorage.setItem(prefix + state, JSON.stringify({ from: location.pathname, at: Date.now() } satisfies Begun));
}
