// JSON-RPC with a frame that is not trusted.
import type { Fields } from "./api.ts";

/** An app may send so many messages at once, and then so many a second. One that resizes in every frame stays below that. */
const burst = 1000;
const rate = 200;
const mostCharacters = 256 << 10;
const mostRequests = 32;

export const codes = { refused: -32000, noMethod: -32601, badParams: -32602 };

export class Refusal extends Error {
	readonly code: number;

	constructor(message: string, code = codes.refused) {
		super(message);
		this.code = code;
	}
}

export interface Listener {
	/** Its signal aborts when the app cancels the request, or the channel closes. */
	request(method: string, params: Fields, signal: AbortSignal): Promise<object>;
	notification(method: string, params: Fields): void;
	flood(): void;
}

export const fieldsOf = (value: unknown): Fields => (value && typeof value === "object" && !Array.isArray(value) ? (value as Fields) : {});

/** A copy that is plain JSON, or undefined. It counts as it goes, since a small clone can stand for an endless text. */
function plain(data: unknown): Fields | undefined {
	let left = mostCharacters;
	function count(name: string, value: unknown): unknown {
		left -= 1 + name.length + (typeof value === "string" ? value.length : 0);
		if (left < 0 || ArrayBuffer.isView(value) || value instanceof String) throw new RangeError();
		return value;
	}
	try {
		return fieldsOf(JSON.parse(JSON.stringify(data, count)));
	} catch {
		return undefined;
	}
}

function isWithin(source: MessageEventSource | null, frame: Window): boolean {
	for (let at = source as Window | null; at && at !== window && at !== at.parent; at = at.parent) if (at === frame) return true;
	return false;
}

export class Channel {
	readonly #frame: HTMLIFrameElement;
	readonly #listener: Listener;
	readonly #open = new Map<string | number, AbortController>();
	#credit = burst;
	#creditedAt = performance.now();
	#answered?: () => void;

	constructor(frame: HTMLIFrameElement, listener: Listener) {
		this.#frame = frame;
		this.#listener = listener;
		addEventListener("message", this.#receive);
	}

	notify(method: string, params: object): void {
		this.#send({ method, params });
	}

	/** Sends the one request that a host has, and resolves at its answer. */
	askLast(method: string): Promise<void> {
		this.#send({ id: "last", method, params: {} });
		return new Promise((resolve) => {
			this.#answered = resolve;
		});
	}

	close(): void {
		removeEventListener("message", this.#receive);
		for (const request of this.#open.values()) request.abort();
	}

	// An opaque origin has no name to send to.
	#send(message: object): void {
		this.#frame.contentWindow?.postMessage({ jsonrpc: "2.0", ...message }, "*");
	}

	readonly #receive = (event: MessageEvent): void => {
		const proxy = this.#frame.contentWindow;
		if (!proxy || !isWithin(event.source, proxy)) return;
		const now = performance.now();
		this.#credit = Math.min(burst, this.#credit + ((now - this.#creditedAt) * rate) / 1000) - 1;
		this.#creditedAt = now;
		if (this.#credit < 0) this.#listener.flood();
		else if (event.source === proxy) this.#read(event.data); // what goes round the proxy is only counted
	};

	#read(data: unknown): void {
		const { jsonrpc, id } = fieldsOf(data);
		if (jsonrpc !== "2.0") return;
		const isRequest = typeof id === "number" || (typeof id === "string" && id.length <= 200);
		const message = plain(data);
		const params = fieldsOf(message?.params);
		if (!message) {
			this.#credit -= burst / 10; // it has been dear to read
			if (isRequest) this.#fail(id, new Refusal("A message must be JSON of at most 256 KiB.", codes.badParams));
		} else if (typeof message.method !== "string") {
			if (id === "last") this.#answered?.();
		} else if (isRequest) {
			void this.#serve(id, message.method, params);
		} else if (message.method === "notifications/cancelled") {
			this.#open.get(params.requestId as string)?.abort();
		} else {
			this.#listener.notification(message.method, params);
		}
	}

	async #serve(id: string | number, method: string, params: Fields): Promise<void> {
		if (this.#open.has(id) || this.#open.size >= mostRequests) {
			this.#fail(id, new Refusal(`At most ${mostRequests} requests may be open, each with an id of its own.`));
			return;
		}
		const request = new AbortController();
		this.#open.set(id, request);
		try {
			this.#send({ id, result: await this.#listener.request(method, params, request.signal) });
		} catch (error) {
			this.#fail(id, error);
		} finally {
			this.#open.delete(id);
		}
	}

	#fail(id: string | number, error: unknown): void {
		const code = error instanceof Refusal ? error.code : codes.refused;
		this.#send({ id, error: { code, message: error instanceof Error ? error.message : "The request has failed." } });
	}
}
