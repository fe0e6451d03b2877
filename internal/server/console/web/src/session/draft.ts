// A draft outlives the page. So does the key that it was sent with, which makes a repeat harmless.

export interface Draft {
	text: string;
	/** What was sent, for as long as it is not known whether the server has it. */
	sent?: { text: string; key: string };
}

export const draftName = (session: string) => `paddock.draft.${session}`;

export function readDraft(session: string): Draft {
	try {
		const draft = JSON.parse(localStorage.getItem(draftName(session)) ?? "{}") as Partial<Draft>;
		return typeof draft.text === "string" ? { text: draft.text, sent: draft.sent } : { text: "" };
	} catch {
		return { text: "" };
	}
}

/** Reports whether the browser has kept it. */
export function keepDraft(session: string, draft: Draft): boolean {
	try {
		// First, so that no older draft stays in the place of one that does not fit.
		localStorage.removeItem(draftName(session));
		if (draft.text || draft.sent) localStorage.setItem(draftName(session), JSON.stringify(draft));
		return true;
	} catch {
		return false;
	}
}

export const forgetDraft = (session: string) => keepDraft(session, { text: "" });
