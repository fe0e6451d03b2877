// pi's read, write and edit, on the sandbox's bytes.
import { createHash } from "node:crypto";
import { posix } from "node:path";
import type { EditOperations, ReadOperations, ToolDefinition, WriteOperations } from "@earendil-works/pi-coding-agent";
import type { Static, TSchema } from "typebox";
import type { Sandbox } from "../sandbox.ts";
import { asUtf8, type Page, readChunks, readPage, readWhole } from "./bytes.ts";
import { renaming, sandboxPath, succeeded } from "./results.ts";

/** pi looks a path up on the host. So it gets one that cannot exist there, and the operations below go by the real one. */
export function offHost<Params extends TSchema, Details, State>(
	box: Sandbox,
	tool: ToolDefinition<Params, Details, State>,
): typeof tool.execute {
	return (id, input, ...rest) => {
		const { path } = input as { path: string };
		// Changes to one file still share a queue.
		const standIn = `/dev/null/${createHash("sha256")
			.update(posix.resolve(box.workspace, sandboxPath(path)))
			.digest("hex")}`;
		return renaming(tool.execute(id, { ...(input as object), path: standIn } as Static<Params>, ...rest), (text) =>
			text.replaceAll(standIn, () => path),
		);
	};
}

export function readOperations(box: Sandbox, given: string, signal?: AbortSignal): ReadOperations {
	const path = sandboxPath(given);
	let first: Page | undefined;
	return {
		async access() {
			first = await readPage(box, path, 0, signal);
		},
		detectImageMimeType: async () => first?.image ?? (first && isBitmap(first.bytes) ? "image/bmp" : undefined),
		readFile: () => readWhole(box, path, signal, first),
		createReadStream: () => readChunks(box, path, signal, first),
	};
}

function isBitmap(start: Buffer): boolean {
	return start.length > 26 && start.toString("latin1", 0, 2) === "BM" && [12, 40, 52, 56, 108, 124].includes(start.readUInt32LE(14));
}

export function writeOperations(box: Sandbox, given: string): WriteOperations {
	return {
		mkdir: async () => {}, // the write makes the parents
		writeFile: (_path, content) => writeBytes(box, sandboxPath(given), Buffer.from(content)),
	};
}

export function editOperations(box: Sandbox, given: string, signal?: AbortSignal): EditOperations {
	const path = sandboxPath(given);
	let write: ((text: string) => Promise<void>) | undefined;
	return {
		access: async () => {}, // the read and the write explain a refusal better
		async readFile() {
			const old = await readWhole(box, path, signal);
			const { valid, restore } = asUtf8(old, path);
			write = (text) => writeBytes(box, path, restore(text), createHash("sha256").update(old).digest("hex"));
			return valid;
		},
		writeFile: (_path, text) => write?.(text) ?? Promise.reject(new Error(`${path} was not read before its edit`)),
	};
}

/** It takes no signal: pi holds the file's place in its queue until the write has settled. */
async function writeBytes(box: Sandbox, path: string, bytes: Buffer, oldDigest?: string): Promise<void> {
	succeeded(await box.tool("write_bytes", { file_path: path, old_sha256: oldDigest, base64: bytes.toString("base64") }));
}
