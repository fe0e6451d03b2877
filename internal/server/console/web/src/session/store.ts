import { computed, type Signal, signal } from "@preact/signals";
import { ApiError, can, del, get, getAll, path, post, type Session, type SessionStatus, type Usage } from "../api/index.ts";
import type { Answers } from "./calls.ts";
import { primaryThread, type SessionEvent } from "./events.ts";
import { Feed } from "./feed.ts";
import { History } from "./history.ts";

export interface Thread {
	id: string;
	parent_thread_id: string | null;
	status: SessionStatus;
	agent: { name: string; model: { id: string }; runtime: { type: string } };
	usage: Usage;
}

const statuses: Record<string, SessionStatus> = {
	running: "running",
	idle: "idle",
	rescheduled: "rescheduling",
	terminated: "terminated",
};

/** The status that an event tells of. */
export const statusIn = (event: SessionEvent | undefined) => statuses[event?.type.split("status_")[1] ?? ""];

export const isBusy = (status: SessionStatus | undefined) => status === "running" || status === "rescheduling";

/** An Idempotency-Key. crypto.randomUUID is missing on a page that has come by plain HTTP. */
export const newKey = () => [...crypto.getRandomValues(new Uint32Array(4))].map((n) => n.toString(36)).join("-");

/** One session, kept up to date for as long as its page is open. All of the page shares its one stream. */
export class SessionStore {
	readonly id: string;
	/** Its address in the API. */
	readonly path: string;
	readonly session: Signal<Session>;
	/** Its subagents' threads, the oldest first. */
	readonly threads = signal<Thread[]>([]);
	readonly feed: Feed;
	readonly status = computed(() => statusIn(this.feed.history.status.value) ?? this.session.value.status);
	/** Whether this key may send to it. */
	readonly steerable = computed(() => can("member") && this.status.value !== "terminated");

	/** Counts the messages sent from this page, each of which takes the reader to the end. */
	readonly spoke = signal(0);

	private readonly answers = new Map<string, Answers>();
	private readonly listeners = new Set<(event: SessionEvent) => void>();
	private readonly stop = new AbortController();
	private readonly lost: () => void;
	private leaving = false;

	constructor(session: Session, lost: () => void) {
		this.id = session.id;
		this.path = path`/v1/sessions/${session.id}`;
		this.session = signal(session);
		this.lost = () => this.leaving || lost();
		this.feed = new Feed(
			this.newHistory(primaryThread(this.id)),
			{ list: `${this.path}/events`, stream: `${this.path}/events/stream` },
			{ heard: (event) => this.heard(event), doubted: () => this.refreshAll(), lost: this.lost },
		);
		this.refreshThreads();
	}

	close() {
		this.stop.abort();
		this.feed.close();
	}

	/** Calls back with each new event of the session, once and in order, also those of a dropped connection. It returns what ends that. */
	listen(listener: (event: SessionEvent) => void): () => void {
		this.listeners.add(listener);
		return () => this.listeners.delete(listener);
	}

	/** A repeat with the same key does nothing. */
	async send(events: object[], key = newKey()): Promise<SessionEvent[]> {
		const options = { headers: { "Idempotency-Key": key }, signal: AbortSignal.timeout(60_000) };
		const { data } = await post<{ data: SessionEvent[] }>(`${this.path}/events`, { events }, options);
		this.feed.retry();
		return data;
	}

	async delete() {
		this.leaving = true; // so that the stream's word of it is not taken for another's doing
		try {
			await del(this.path);
			this.close();
		} catch (error) {
			this.leaving = false;
			throw error;
		}
	}

	/** Follows a subagent's thread, until the caller closes that. */
	openThread(thread: string): Feed {
		const base = this.path + path`/threads/${thread}`;
		const heard = (event: SessionEvent) => {
			if (event.type === "span.model_request_end") this.refreshAll();
		};
		// The session's own feed tells of a loss.
		return new Feed(this.newHistory(thread), { list: `${base}/events`, stream: `${base}/stream` }, { heard, doubted() {}, lost() {} });
	}

	private newHistory(thread: string) {
		const of = { thread, isChild: thread !== primaryThread(this.id), inOrder: this.session.peek().agent.runtime.type === "builtin" };
		return new History(of, (call) => {
			const answers = this.answers.get(call) ?? { confirmation: signal(undefined), result: signal(undefined) };
			this.answers.set(call, answers);
			return answers;
		});
	}

	private heard(event: SessionEvent) {
		if (event.type.startsWith("session.") || event.type === "span.model_request_end") this.refreshSession();
		if (event.type.startsWith("session.thread_")) this.refreshThreads();
		for (const listener of this.listeners) listener(event);
	}

	private refreshAll() {
		this.refreshSession();
		this.refreshThreads();
	}

	private readonly refreshSession = this.sparingly(async (signal) => {
		this.session.value = await get<Session>(this.path, {}, signal);
	});

	private readonly refreshThreads = this.sparingly(async (signal) => {
		const all = await getAll<Thread>(`${this.path}/threads`, { limit: 1000 }, signal);
		this.threads.value = all.filter((thread) => thread.parent_thread_id);
	});

	/** However often it is asked, it loads at most once a second, and once after the last time. */
	private sparingly(load: (signal: AbortSignal) => Promise<void>) {
		let [busy, wanted] = [false, false];
		const run = async () => {
			for (busy = true; wanted && !this.stop.signal.aborted; await new Promise((resolve) => setTimeout(resolve, 1000))) {
				wanted = false;
				// The feed tells of a server that does not answer, and asks again when it does.
				await load(this.stop.signal).catch((error: unknown) => error instanceof ApiError && error.status === 404 && this.lost());
			}
			busy = false;
		};
		return () => {
			wanted = true;
			if (!busy) void run();
		};
	}
}
