import { call, open } from "./control.ts";
import type { Session } from "./session.ts";
import { messageOf } from "./text.ts";

interface Question {
	id: string;
	host: string;
	port: number;
	state: string;
}

const answers = new Map([
	["Deny", "deny"],
	["Allow once", "once"],
	["Allow for this turn", "turn"],
	["Allow until the sandbox stops", "sandbox"],
	["Always allow in this project", "always"],
]);

export interface Watch {
	/** Settles once connections are held for an answer. */
	ready: Promise<void>;
	/** Tells the approvals command what the user has asked for. */
	beginTurn(prompt: string): Promise<void>;
	/** Withdraws what was allowed for this turn. */
	endTurn(): Promise<void>;
	stop(): void;
}

/** Puts a sandbox's network questions to the user. With no UI it does not watch, so they are denied at once. */
export function watchApprovals(session: Session, box: { socket: string }, who?: string): Watch {
	const shown = new Map<string, AbortController>();
	// A subagent's answers are never saved.
	const options = [...answers.keys()].filter((option) => !who || answers.get(option) !== "always");
	let grantedForTurn = false;

	async function ask({ id, host, port }: Question, signal: AbortSignal): Promise<void> {
		const target = host.includes(":") ? `[${host}]:${port}` : `${host}:${port}`;
		const title = `${who ? `The subagent ${who}` : "The sandbox"} wants to connect to ${target}`;
		const choice = await session.dialogs.choose(title, options, signal);
		if (signal.aborted) return;
		const answer = answers.get(choice ?? "") ?? "deny";
		grantedForTurn ||= answer === "turn";
		await call(box.socket, "approvals.answer", { id, answer, by: "pi" });
	}

	function update(questions: Question[]): void {
		const waiting = questions.filter((question) => question.state === "waiting");
		// It has timed out, or was answered elsewhere.
		for (const [id, dialog] of shown) {
			if (waiting.some((question) => question.id === id)) continue;
			dialog.abort();
			shown.delete(id);
		}
		for (const question of waiting.filter(({ id }) => !shown.has(id))) {
			const dialog = new AbortController();
			shown.set(question.id, dialog);
			ask(question, dialog.signal).catch((error) => session.tell(messageOf(error), "warning"));
		}
	}

	// If this fails the sandbox has ended, which its owner hears of.
	const opening = session.dialogs.available ? open<unknown, Question[]>(box.socket, "approvals.watch").catch(() => undefined) : undefined;
	void (async () => {
		for await (const questions of (await opening)?.lines ?? []) update(questions);
		update([]);
	})();
	return {
		ready: Promise.resolve(opening).then(() => {}),
		async beginTurn(prompt) {
			await call(box.socket, "approvals.begin_turn", { prompt }).catch(() => {}); // a sandbox that has ended asks nothing
		},
		async endTurn() {
			if (!grantedForTurn) return;
			grantedForTurn = false;
			await call(box.socket, "approvals.end_turn").catch(() => {}); // a sandbox that has ended has no grants
		},
		stop: () => void opening?.then((stream) => stream?.close()),
	};
}
