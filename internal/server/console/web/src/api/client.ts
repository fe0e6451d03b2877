// Every request goes through here. The cookie alone signs nobody in, so an EventSource, or a link to /v1, does not work.
import { credentials, signedOut } from "./credentials.ts";
import type { Page } from "./types.ts";

/** A refusal by the server, or with the status 0 no answer at all. */
export class ApiError extends Error {
	readonly status: number;
	readonly requestId: string | null;

	constructor(status: number, message: string, requestId: string | null = null) {
		super(message);
		this.status = status;
		this.requestId = requestId;
	}
}

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));

/** What is undefined, null or "" is left out. */
export type Query = Record<string, string | number | boolean | readonly string[] | null | undefined>;

export interface Options {
	query?: Query;
	/** Sent as JSON, unless it is a FormData. */
	body?: unknown;
	headers?: Record<string, string>;
	signal?: AbortSignal;
}

/** A template that escapes what is put into it: path`/v1/agents/${id}`. */
export function path(parts: TemplateStringsArray, ...values: (string | number)[]): string {
	return String.raw({ raw: parts }, ...values.map(encodeURIComponent));
}

export function withQuery(address: string, query: Query = {}): string {
	const search = new URLSearchParams();
	for (const [name, value] of Object.entries(query)) {
		for (const one of [value ?? []].flat()) if (one !== "") search.append(name, String(one));
	}
	return String(search) ? `${address}?${search}` : address;
}

/** Returns a response that has succeeded, with its body unread, or throws an ApiError. */
export async function request(method: string, address: string, { query, body, headers, signal }: Options = {}): Promise<Response> {
	const json = body !== undefined && !(body instanceof FormData);
	const sent = credentials();
	let response: Response;
	try {
		response = await fetch(withQuery(address, query), {
			method,
			signal,
			headers: { ...sent, ...(json ? { "Content-Type": "application/json" } : {}), ...headers },
			body: json ? JSON.stringify(body) : (body as FormData | undefined),
		});
	} catch (error) {
		if (signal?.aborted) throw error;
		throw new ApiError(0, "The server does not answer. Check that paddockd is running, and that you are online.");
	}
	if (response.ok) return response;
	if (response.status === 401) signedOut(sent);
	const answer = (await response.json().catch(() => null)) as { error?: { message?: string } } | null;
	const message = answer?.error?.message ?? `The server has answered with the status ${response.status}.`;
	throw new ApiError(response.status, message, response.headers.get("Request-Id"));
}

async function json<T>(method: string, address: string, options: Options): Promise<T> {
	return (await (await request(method, address, options)).json()) as T;
}

export const get = <T>(address: string, query?: Query, signal?: AbortSignal) => json<T>("GET", address, { query, signal });
export const post = <T>(address: string, body?: unknown, options?: Options) => json<T>("POST", address, { ...options, body });
export const del = <T>(address: string) => json<T>("DELETE", address, {});

/** Every page of a list. */
export async function getAll<T>(address: string, query: Query = {}, signal?: AbortSignal): Promise<T[]> {
	const all: T[] = [];
	let page: string | null = null;
	do {
		const got: Page<T> = await get(address, { limit: 100, ...query, page }, signal);
		all.push(...got.data);
		page = got.next_page;
	} while (page);
	return all;
}

/** Saves a route's answer as a file. Its type is dropped, so that the browser never shows it as a page of ours. */
export async function download(address: string, filename: string, query?: Query): Promise<void> {
	const content = await (await request("GET", address, { query })).blob();
	const link = document.createElement("a");
	link.href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
	link.download = filename;
	link.click();
	setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

export interface Frame {
	event: string;
	id: string;
	data: string;
}

/** Reads a stream of server-sent events, in the batches in which they arrive. It does not connect again. */
export async function* frames(response: Response): AsyncGenerator<Frame[]> {
	const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
	if (!reader) return;
	try {
		let rest = "";
		for (let read = await reader.read(); !read.done; read = await reader.read()) {
			const blocks = (rest + read.value).split("\n\n");
			rest = blocks.pop() ?? "";
			if (blocks.length > 0) yield blocks.map(parseFrame);
		}
	} finally {
		reader.cancel().catch(() => {}); // it may have failed already
	}
}

function parseFrame(block: string): Frame {
	const frame = { event: "", id: "", data: "" };
	for (const line of block.split("\n")) {
		const name = line.slice(0, line.indexOf(": "));
		if (name === "event" || name === "id" || name === "data") frame[name] += line.slice(name.length + 2);
	}
	return frame;
}
