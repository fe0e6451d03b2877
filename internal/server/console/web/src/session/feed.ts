import { batch, signal } from "@preact/signals";
import { ApiError, frames, type ListPage, messageOf, request } from "../api/index.ts";
import type { SessionEvent } from "./events.ts";
import { parseExactly } from "./exact.ts";
import type { History } from "./history.ts";

const eventsInPage = 300;
// The server pings every 15 s unless it is told otherwise. A needless new connection does no harm, and is not shown.
const longestSilence = 45_000;
const longestRetry = 5_000;
// A browser has only six HTTP/1.1 connections to a server for all its tabs, so a hidden one holds none, and looks in now and then.
const hiddenVisit = 2_000;
const hiddenPause = 15_000;

type StreamData = SessionEvent & {
	event?: { type: string; id: string };
	event_id?: string;
	delta?: { index: number; content: { text?: string } };
};

interface Listener {
	/** An event that has happened since the feed was opened. */
	heard(event: SessionEvent): void;
	/** The session may have changed or gone while there was no stream. */
	doubted(): void;
	/** The server no longer has the session, or has another history of it, as after a restore. */
	lost(): void;
}

/** Fills a History: with its last page, then from the stream, and with earlier pages when they are wanted. */
export class Feed {
	readonly link = signal<"opening" | "live" | "dropped">("opening");
	readonly loaded = signal(false);
	/** Why the last page, or an earlier one, could not be loaded. */
	readonly error = signal<unknown>(undefined);
	readonly earlierPage = signal<string | null>(null);
	readonly history: History;

	private readonly addresses: { list: string; stream: string };
	private readonly listener: Listener;
	private readonly stop = new AbortController();
	private loading: Promise<void> | undefined;
	private wake = () => {};

	constructor(history: History, addresses: Feed["addresses"], listener: Listener) {
		this.history = history;
		this.addresses = addresses;
		this.listener = listener;
		void this.run();
	}

	close() {
		this.stop.abort();
		this.wake();
	}

	/** Tries now what has failed. */
	retry() {
		if (this.loaded.peek()) this.error.value = undefined;
		this.wake();
	}

	loadEarlier(limit = eventsInPage): Promise<void> {
		const page = this.earlierPage.peek();
		if (!page || this.error.peek()) return Promise.resolve();
		this.loading ??= this.page(limit, page).then(
			({ data, next_page }) => {
				this.loading = undefined;
				batch(() => {
					this.history.prepend(data.reverse());
					this.earlierPage.value = next_page;
				});
			},
			(error: unknown) => {
				this.loading = undefined;
				this.error.value = error;
			},
		);
		return this.loading;
	}

	async loadEarlierWhile(wanted: () => boolean) {
		while (this.earlierPage.peek() && !this.error.peek() && wanted()) await this.loadEarlier(1000);
	}

	private async page(limit: number, page?: string) {
		const response = await request("GET", this.addresses.list, { query: { order: "desc", limit, page }, signal: this.stop.signal });
		return parseExactly<ListPage<SessionEvent>>(await response.text());
	}

	private async run() {
		for (let failures = 0; !this.stop.signal.aborted; ) {
			try {
				if (!this.loaded.peek()) await this.loadEnd();
				await this.listen(() => {
					failures = 0;
				});
				if (document.hidden) await this.pause(hiddenPause);
			} catch (error) {
				if (this.stop.signal.aborted) return;
				const status = error instanceof ApiError ? error.status : 0;
				if (!this.loaded.peek()) this.error.value = error;
				if (status === 404 && !this.loaded.peek()) return;
				if (status === 400 && messageOf(error).startsWith("Last-Event-ID")) return this.listener.lost();
				if (status === 404) this.listener.doubted();
				this.link.value = "dropped";
				await this.pause(Math.min(longestRetry, 250 * 2 ** failures++) * (1 - Math.random() / 4));
			}
		}
	}

	private async loadEnd() {
		const { data, next_page } = await this.page(eventsInPage);
		batch(() => {
			for (const event of data.reverse()) this.history.append(event);
			this.earlierPage.value = next_page;
			this.error.value = undefined;
			this.loaded.value = true;
		});
		void this.loadEarlierWhile(() => this.history.lacksCalls);
	}

	/** Follows the stream from the last event that it has. It returns if it has itself let go, and otherwise throws. */
	private async listen(opened: () => void) {
		const leave = new AbortController();
		let [open, offline] = [false, false];
		let silence: ReturnType<typeof setTimeout> | undefined;
		let hidden: typeof silence;
		const alive = () => {
			clearTimeout(silence);
			silence = setTimeout(() => leave.abort(), longestSilence);
		};
		const shownOrHidden = () => {
			clearTimeout(hidden);
			if (document.hidden && open) hidden = setTimeout(() => leave.abort(), hiddenVisit);
		};
		const wentOffline = () => {
			offline = true;
			leave.abort();
		};
		document.addEventListener("visibilitychange", shownOrHidden, { signal: leave.signal });
		addEventListener("offline", wentOffline, { signal: leave.signal });
		try {
			alive();
			const response = await request("GET", this.addresses.stream, {
				query: { event_deltas: ["agent.message", "agent.thinking"] },
				headers: { "Last-Event-ID": this.history.lastID },
				signal: AbortSignal.any([leave.signal, this.stop.signal]),
			});
			open = true;
			shownOrHidden();
			opened();
			if (this.link.peek() === "dropped") this.listener.doubted();
			this.link.value = "live";
			for await (const some of frames(response)) {
				alive();
				batch(() => {
					for (const { data } of some) this.take(parseExactly(data));
				});
			}
			throw new Error("The server has ended the stream.");
		} catch (error) {
			if (!open || offline || !leave.signal.aborted) throw error;
		} finally {
			clearTimeout(silence);
			clearTimeout(hidden);
			leave.abort();
		}
	}

	private take(data: StreamData) {
		const { history } = this;
		if (data.type === "event_start" && data.event) history.startPreview(data.event.type, data.event.id);
		else if (data.event_id && data.delta) history.addToPreview(data.event_id, data.delta.index, data.delta.content.text ?? "");
		else if (data.type === "session.deleted") this.listener.lost();
		else if (data.id && history.append(data)) {
			this.listener.heard(data);
			if (data.stop_reason?.event_ids) void this.loadEarlierWhile(() => history.lacksCalls);
		}
	}

	/** It ends early when the network comes back, or the page comes into view. */
	private pause(milliseconds: number) {
		return new Promise<void>((resolve) => {
			const over = new AbortController();
			const timer = setTimeout(() => this.wake(), milliseconds);
			this.wake = () => {
				clearTimeout(timer);
				over.abort();
				resolve();
			};
			addEventListener("online", this.wake, { signal: over.signal });
			document.addEventListener("visibilitychange", this.wake, { signal: over.signal });
		});
	}
}
