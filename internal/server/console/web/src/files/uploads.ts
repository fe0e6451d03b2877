// Uploads go on while another page is shown.
import { effect, signal } from "@preact/signals";
import { me, messageOf, post } from "../api/index.ts";
import { formatBytes } from "../ui/index.ts";

const mostBytes = 500 << 20;

export interface Upload {
	id: number;
	file: File;
	/** In seconds, or "" for ever. */
	life: string;
	stop: AbortController;
	error?: string;
}

/** Those that wait, run or have failed. */
export const uploads = signal<Upload[]>([]);
/** Counts those that have succeeded. */
export const uploaded = signal(0);

let count = 0;
let line = Promise.resolve();

export function upload(files: File[], life: string): void {
	for (const file of files) {
		const next = { id: ++count, file, life, stop: new AbortController() };
		uploads.value = [...uploads.value, next];
		line = line.then(() => send(next));
	}
}

/** Stops one, or forgets that it has failed. */
export function drop({ id, stop }: Upload): void {
	stop.abort();
	uploads.value = uploads.peek().filter((other) => other.id !== id);
}

async function send(one: Upload): Promise<void> {
	try {
		// A browser may show the server's early refusal of a large body as a lost connection.
		if (one.file.size > mostBytes) throw new Error(`A file may have at most ${formatBytes(mostBytes)}.`);
		await one.file
			.slice(0, 1)
			.arrayBuffer()
			.catch(() => Promise.reject(new Error("This cannot be read. If it is a folder, upload an archive of it.")));
		const form = new FormData();
		if (one.life) form.append("expires_in_seconds", one.life);
		form.append("file", one.file);
		await post("/v1/files", form, { signal: one.stop.signal });
		drop(one);
		uploaded.value++;
	} catch (error) {
		uploads.value = uploads.value.map((other) => (other.id === one.id ? { ...other, error: messageOf(error) } : other));
	}
}

// What one key has begun must not arrive in the workspace of the next.
let owner: string | undefined;
effect(() => {
	if (me.value?.id !== owner) uploads.peek().forEach(drop);
	owner = me.value?.id;
});

addEventListener("beforeunload", (event) => {
	if (uploads.value.some(({ error }) => !error)) event.preventDefault();
});
