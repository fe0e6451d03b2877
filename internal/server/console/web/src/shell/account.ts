import { signal } from "@preact/signals";
import { lapsed, me, proofName } from "../api/credentials.ts";
import { ApiError, type ApiKey, get, post } from "../api/index.ts";

/** How the question of who is signed in stands. It is null once that is known. */
export const resuming = signal<{ error?: unknown } | null>(null);

const ownerName = "paddock.owner";
const isRefusal = (error: unknown) => error instanceof ApiError && error.status === 401;

/** Takes up the sign-in that this browser has, if any. */
export async function resume(): Promise<void> {
	const proof = localStorage.getItem(proofName);
	me.value = null;
	resuming.value = proof ? {} : null;
	if (!proof) return;
	try {
		const key = await get<ApiKey>("/v1/paddock/me");
		if (proof !== localStorage.getItem(proofName)) return;
		enter(key);
	} catch (error) {
		resuming.value = isRefusal(error) ? null : { error };
	}
}

/** Drafts outlast a sign-in that has expired, but are not shown in another workspace. */
function enter(key: ApiKey) {
	for (const storage of [localStorage, sessionStorage]) {
		if (storage.getItem(ownerName) !== key.workspace) forget(storage, proofName);
		storage.setItem(ownerName, key.workspace);
	}
	lapsed.value = false;
	resuming.value = null;
	me.value = key;
}

/** Settings belong to the browser, and stay. */
function forget(storage: Storage, keep?: string) {
	for (const name of Object.keys(storage)) if (name !== keep && !name.startsWith("paddock.setting.")) storage.removeItem(name);
}

/** The key is sent this once, and kept nowhere. */
export async function signIn(key: string): Promise<void> {
	if (!/^pdk_\w+$/.test(key)) throw new Error("That is not a Paddock key. One starts with pdk_, and has no spaces.");
	const { proof } = await post<{ proof: string }>("/v1/paddock/sign_in", undefined, { headers: { "X-Api-Key": key } });
	localStorage.setItem(proofName, proof);
	try {
		enter(await get<ApiKey>("/v1/paddock/me"));
	} catch (error) {
		lapsed.value = false;
		throw isRefusal(error) ? new Error("The browser has not kept the cookie. Allow cookies for this address, and try again.") : error;
	}
}

/** Without its proof the cookie is worth nothing, so this works even if the server does not answer. */
export async function signOut(): Promise<void> {
	await post("/v1/paddock/sign_out", undefined, { signal: AbortSignal.timeout(5000) }).catch(() => {});
	for (const storage of [localStorage, sessionStorage]) forget(storage);
	lapsed.value = false;
	me.value = null;
}

// Another tab has signed in or out.
addEventListener("storage", ({ key }) => {
	if (key === ownerName && !localStorage.getItem(ownerName)) forget(sessionStorage);
	if (key === proofName || key === null) void resume();
});
