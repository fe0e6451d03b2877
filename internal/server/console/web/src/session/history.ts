import { batch, computed, signal } from "@preact/signals";
import { type Answers, Call } from "./calls.ts";
import { answered, isCall, type SessionEvent } from "./events.ts";

/** What the transcript shows of an event. */
export interface Row {
	event: SessionEvent;
	/** Its event's place in the history. Those that are loaded later, and lie before, have lower ones. */
	seq: number;
	call?: Call;
	/** Whether the reader has unfolded it. That outlasts its time in the document. */
	unfolded?: boolean;
}

/** A message that the model is still writing. */
export interface Preview {
	id: string;
	parts: string[];
}

const stops = new Set(["session.status_idle", "session.thread_status_idle", "session.thread_status_terminated"]);

const shown = new Set([
	"user.message",
	"user.interrupt",
	"system.message",
	"agent.message",
	"agent.thinking",
	"agent.thread_context_compacted",
	"agent.thread_message_sent",
	"agent.thread_message_received",
	"session.error",
	"session.status_terminated",
]);

/**
 * The end of a session's or a thread's events, folded into rows. It grows at both ends, and the work for
 * an event does not depend on how many there are. Rows are numbered from `first` up to `end`, and keep their numbers.
 */
export class History {
	readonly first = signal(0);
	readonly end = signal(0);
	readonly preview = signal<Preview | undefined>(undefined);
	/** What the model is doing, while a request to it is open. */
	readonly model = signal<"working" | "thinking" | undefined>(undefined);
	/** The latest event that says whether the session, or this thread, runs. */
	readonly status = signal<SessionEvent | undefined>(undefined);
	/** Messages that were queued before this place have reached the model. */
	readonly taken = signal(Number.NEGATIVE_INFINITY);
	/** The numbers of the rows whose calls wait for a person. */
	readonly waiting = computed(() => this.asked.value.filter((index) => this.row(index)?.call?.waits));
	lastID = "0";

	private readonly rows = new Map<number, Row>();
	private readonly seen = new Set<string>();
	private readonly asked = signal<number[]>([]);
	private readonly open = new Set<Row>();
	/** The latest stop and the latest interrupt of each thread, and under "" of all. */
	private readonly endings = new Map<string, Row>();
	private lowest = 0;
	private next = 0;
	private previous: Call | undefined;
	/** Whether calls run one at a time, as in the built-in loop. */
	private inOrder: boolean;
	private readonly thread: string;
	private readonly isChild: boolean;
	private readonly answersTo: (call: string) => Answers;

	constructor(of: { thread: string; isChild: boolean; inOrder: boolean }, answersTo: (call: string) => Answers) {
		this.thread = of.thread;
		this.isChild = of.isChild;
		this.inOrder = of.inOrder;
		this.answersTo = answersTo;
	}

	row(index: number) {
		return this.rows.get(index);
	}

	/** Whether a stop names a call that waits and lies before what has been loaded. */
	get lacksCalls() {
		return [...this.endings.values()].some(({ event }) =>
			event.stop_reason?.event_ids?.some((id) => {
				const { confirmation, result } = this.answersTo(id);
				return !this.seen.has(id) && !confirmation.peek() && !result.peek();
			}),
		);
	}

	/** Adds the next event, and reports whether it was new. */
	append(event: SessionEvent) {
		if (this.seen.has(event.id)) return false;
		this.lastID = event.id;
		const row = this.fold(event, this.next++);
		if (row) this.place(row, this.end.value++);
		this.follow(event);
		if (stops.has(event.type) || event.type === "user.interrupt") this.sweep();
		return true;
	}

	/** Adds the events, oldest first, that come just before those it has. */
	prepend(events: SessionEvent[]) {
		const { previous, inOrder } = this;
		const fresh = events.filter((event) => !this.seen.has(event.id));
		this.previous = undefined;
		this.lowest -= fresh.length;
		batch(() => {
			const rows = fresh.flatMap((event, i) => this.fold(event, this.lowest + i) ?? []);
			this.first.value -= rows.length;
			for (const [i, row] of rows.entries()) this.place(row, this.first.value + i);
			this.sweep();
		});
		this.previous = previous;
		this.inOrder = inOrder;
	}

	startPreview(type: string, id: string) {
		if (this.seen.has(id)) return;
		if (type === "agent.thinking") this.model.value = "thinking";
		else this.preview.value = { id, parts: [] };
	}

	addToPreview(id: string, index: number, text: string) {
		const preview = this.preview.peek();
		if (preview?.id !== id) return;
		const parts = [...preview.parts];
		parts[index] = (parts[index] ?? "") + text;
		this.preview.value = { id, parts };
	}

	private fold(event: SessionEvent, seq: number): Row | undefined {
		this.seen.add(event.id);
		const row: Row = { event, seq };
		const call = answered(event);
		if (call) {
			this.answersTo(call)[event.type === "user.tool_confirmation" ? "confirmation" : "result"].value = event;
		} else if (isCall(event)) {
			const inLine = this.inOrder && event.type !== "agent.custom_tool_use" && !event.session_thread_id;
			row.call = new Call(event, this.answersTo(event.id), inLine ? this.previous : undefined);
			if (inLine) this.previous = row.call;
			return row;
		} else if (event.type === "span.model_request_start") {
			this.previous = undefined;
			if (event.entry) this.inOrder = event.entry.runtime === "builtin";
		}
		if (this.admits(event) && seq > this.taken.peek()) this.taken.value = seq;
		if (stops.has(event.type) || event.type === "user.interrupt") {
			const key = `${event.type === "user.interrupt" ? "interrupt" : "stop"} ${event.session_thread_id ?? ""}`;
			if (seq > (this.endings.get(key)?.seq ?? Number.NEGATIVE_INFINITY)) this.endings.set(key, row);
		}
		const reason = this.isOwnStatus(event) && event.stop_reason?.type;
		return shown.has(event.type) || reason === "budget_reached" || reason === "refusal" ? row : undefined;
	}

	private admits(event: SessionEvent) {
		return event.type === "span.model_request_start" || event.error?.retry_status.type === "exhausted";
	}

	// A session's history has the status of its primary thread too, which would say everything twice.
	private isOwnStatus(event: SessionEvent) {
		return this.isChild ? event.type.startsWith("session.thread_status_") : event.type.startsWith("session.status_");
	}

	private place(row: Row, index: number) {
		this.rows.set(index, row);
		if (!row.call || row.call.answers.result.peek()) return;
		this.open.add(row);
		if (row.call.waits) this.asked.value = [...this.waiting.peek(), index].sort((a, b) => a - b);
	}

	/** Keeps what only the newest events tell. */
	private follow(event: SessionEvent) {
		const status = this.isOwnStatus(event);
		const call = answered(event);
		if (status) this.status.value = event;
		if (event.type === "span.model_request_start" || event.type === "agent.thinking") this.model.value = "working";
		if (event.type === "span.model_request_end" || (status && event.stop_reason)) this.model.value = undefined;
		// A reply that fails is dropped. A harness may end its request before it has passed on the last words.
		const dropped = (event.type === "span.model_request_end" && event.is_error) || event.type === "session.error" || status;
		if (!call && (dropped || event.id === this.preview.peek()?.id)) this.preview.value = undefined;
	}

	/** Closes the calls that a later stop or interrupt has left without a result. */
	private sweep() {
		for (const row of this.open) {
			const over = row.call?.answers.result.peek() !== undefined;
			if (!over && !this.isEnded(row)) continue;
			this.open.delete(row);
			if (!over && row.call) row.call.closed.value = true;
		}
	}

	private isEnded({ event, seq, call }: Row) {
		return ["", event.session_thread_id ?? this.thread].some((thread) => {
			const stop = this.endings.get(`stop ${thread}`);
			const interrupt = this.endings.get(`interrupt ${thread}`);
			if (call?.waits && interrupt && interrupt.seq > seq) return true;
			if (!stop || stop.seq < seq) return false;
			const awaited = stop.event.stop_reason?.event_ids;
			// A call that is lined up behind one that waits is not listed, and is still open.
			return awaited ? call?.waits && !awaited.includes(event.id) : true;
		});
	}
}
