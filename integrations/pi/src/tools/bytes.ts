import { isUtf8 } from "node:buffer";
import type { Sandbox } from "../sandbox.ts";
import { succeeded } from "./results.ts";

/** pi holds images and edited files in memory, and a sandbox can make a file of any size. */
const mostWhole = 64 << 20;

export interface Page {
	bytes: Buffer;
	/** The media type, on the first page of an image. */
	image?: string;
	next?: number;
}

export async function readPage(box: Sandbox, path: string, offset: number, signal?: AbortSignal): Promise<Page> {
	const result = succeeded(await box.tool("read_bytes", { file_path: path, offset }, signal));
	return { bytes: Buffer.from(result.data ?? "", "base64"), image: /^image\/\w+/.exec(result.text)?.[0], next: result.next_offset };
}

export async function* readChunks(box: Sandbox, path: string, signal?: AbortSignal, first?: Page): AsyncGenerator<Buffer> {
	let page = first ?? (await readPage(box, path, 0, signal));
	yield page.bytes;
	while (page.next) {
		page = await readPage(box, path, page.next, signal);
		yield page.bytes;
	}
}

export async function readWhole(box: Sandbox, path: string, signal?: AbortSignal, first?: Page): Promise<Buffer> {
	const chunks: Buffer[] = [];
	let size = 0;
	for await (const chunk of readChunks(box, path, signal, first)) {
		size += chunk.length;
		if (size > mostWhole) throw new Error(`${path} is larger than ${mostWhole >> 20} MiB\nuse bash for it`);
		chunks.push(chunk);
	}
	return Buffer.concat(chunks);
}

/** Each byte that is not UTF-8 borrows one of the last private-use characters. */
const borrowedFrom = 0x10fe00;
const borrowed = /([\u{10fe80}-\u{10feff}])/u;

/** Lets a file pass through pi's edit, which takes it for UTF-8, and lose no byte. */
export function asUtf8(bytes: Buffer, path: string): { valid: Buffer; restore(text: string): Buffer } {
	if (isUtf8(bytes)) return { valid: bytes, restore: (text) => Buffer.from(text) };
	if (borrowed.test(bytes.toString())) throw new Error(`${path} is not UTF-8, and an edit would damage it\nuse bash for it`);
	const parts: Buffer[] = [];
	let from = 0;
	for (let at = 0; at < bytes.length; ) {
		const byte = bytes.readUInt8(at);
		const size = byte < 0x80 ? 1 : byte < 0xe0 ? 2 : byte < 0xf0 ? 3 : 4;
		if (size === 1 || (at + size <= bytes.length && isUtf8(bytes.subarray(at, at + size)))) {
			at += size;
			continue;
		}
		parts.push(bytes.subarray(from, at), Buffer.from(String.fromCodePoint(borrowedFrom + byte)));
		from = ++at;
	}
	const piece = (text: string, index: number) => (index % 2 ? Buffer.of((text.codePointAt(0) ?? 0) - borrowedFrom) : Buffer.from(text));
	return { valid: Buffer.concat([...parts, bytes.subarray(from)]), restore: (text) => Buffer.concat(text.split(borrowed).map(piece)) };
}
