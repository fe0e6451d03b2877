import { signal } from "@preact/signals";
import type { ApiKey, Role } from "./types.ts";

/** The key that is signed in. Areas are shown only while there is one. */
export const me = signal<ApiKey | null>(null);

const ranks = ["read-only", "member", "admin"];

/** Whether the key has at least a role. Changing anything needs "member". */
export const can = (role: Role): boolean => ranks.indexOf(me.value?.role ?? "") >= ranks.indexOf(role);

/** The headers that sign a request. */
export function credentials(): Record<string, string> {
	const key = localStorage.getItem("paddock.key");
	return key ? { "X-Api-Key": key } : {};
}

/** Notes that the server has refused these headers. */
export function signedOut(_refused: Record<string, string>): void {
	me.value = null;
}
