import { type Signal, signal } from "@preact/signals";
import { type SessionEvent, textOf, timeOf } from "./events.ts";

/** What has come of a call. It may be read before the call is, or from another thread's history. */
export interface Answers {
	confirmation: Signal<SessionEvent | undefined>;
	result: Signal<SessionEvent | undefined>;
}

export type CallState =
	| "asking" // for a confirmation
	| "custom" // for the client's result
	| "queued"
	| "running"
	| "elsewhere" // allowed, and its result is in its thread
	| "done"
	| "failed"
	| "denied"
	| "interrupted";

export class Call {
	/** Set when its turn has ended, for a call that then gets no result. */
	readonly closed = signal(false);
	readonly event: SessionEvent;
	readonly answers: Answers;
	/** The call that must end before this one starts. */
	private readonly previous: Call | undefined;

	constructor(event: SessionEvent, answers: Answers, previous?: Call) {
		this.event = event;
		this.answers = answers;
		this.previous = previous;
	}

	get state(): CallState {
		const { event, answers } = this;
		const result = answers.result.value;
		const confirmation = answers.confirmation.value;
		if (this.denied) return "denied";
		if (result && !result.is_error) return "done";
		if (result) return textOf(result.content).startsWith("interrupted:") ? "interrupted" : "failed";
		if (confirmation && event.session_thread_id) return "elsewhere";
		if (this.closed.value) return "interrupted";
		if (event.type === "agent.custom_tool_use") return "custom";
		if (event.evaluated_permission === "ask" && !confirmation) return "asking";
		return this.ahead && !this.ahead.answers.result.value ? "queued" : "running";
	}

	get waits() {
		const { state } = this;
		return state === "asking" || state === "custom";
	}

	/** When it was free to run, which leaves out the wait for a person and for the calls before it. */
	get startedAt() {
		return Math.max(timeOf(this.event), timeOf(this.answers.confirmation.value), timeOf(this.ahead?.answers.result.value));
	}

	private get denied() {
		return this.event.evaluated_permission === "deny" || this.answers.confirmation.value?.result === "deny";
	}

	// A denied call is answered out of turn, and so says nothing of those before it.
	private get ahead() {
		let call = this.previous;
		while (call?.denied) call = call.previous;
		return call;
	}
}
