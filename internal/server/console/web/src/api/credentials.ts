// A sign-in is a cookie and a proof. The cookie goes to every port of this host, and the proof stays with this origin.
import { signal } from "@preact/signals";
import type { ApiKey, Role } from "./types.ts";

export const proofName = "paddock.proof";

/** The key that is signed in. Areas are shown only while there is one. */
export const me = signal<ApiKey | null>(null);

/** Set when the server, and not the person, has ended the sign-in. */
export const lapsed = signal(false);

const ranks = ["read-only", "member", "admin", "operator"];

/** Whether the key has at least a role. Changing anything needs "member". */
export const can = (role: Role): boolean => ranks.indexOf(me.value?.role ?? "") >= ranks.indexOf(role);

/** The headers that sign a request. */
export function credentials(): Record<string, string> {
	const proof = localStorage.getItem(proofName);
	return proof ? { "X-Paddock-Proof": proof } : {};
}

/** Notes that the server has refused these headers. A late answer must not end a newer sign-in. */
export function signedOut(refused: Record<string, string>): void {
	const proof = localStorage.getItem(proofName);
	if (!proof || proof !== refused["X-Paddock-Proof"]) return;
	localStorage.removeItem(proofName);
	lapsed.value = true;
	me.value = null;
}
