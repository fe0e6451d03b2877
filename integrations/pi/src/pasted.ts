import { readFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";

const pastedName = /pi-clipboard-[0-9a-f-]{36}\.(png|jpe?g|gif|webp)/g;

/** pi pastes an image as the path of a file on the host, which the tools cannot read. This attaches it. */
export function registerPastedImages(pi: ExtensionAPI): void {
	pi.on("input", async ({ text, images = [], source }) => {
		if (source === "extension") return undefined;
		const attached = [...images];
		let rest = text;
		for (const [name, kind] of text.matchAll(pastedName)) {
			const path = join(tmpdir(), name);
			const data = rest.includes(path) && (await readFile(path, "base64").catch(() => ""));
			if (!data) continue;
			attached.push({ type: "image", data, mimeType: `image/${kind === "jpg" ? "jpeg" : kind}` });
			rest = rest.replaceAll(path, `[attached image ${attached.length}]`);
		}
		return rest === text ? undefined : { action: "transform", text: rest, images: attached };
	});
}
