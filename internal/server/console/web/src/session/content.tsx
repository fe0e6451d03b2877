import { useEffect, useRef, useState } from "preact/hooks";
import { download, messageOf, path, request } from "../api/index.ts";
import { OutsideLink } from "../markdown/index.tsx";
import { classes, Icon, plural, toast } from "../ui/index.ts";
import { type Block, type Source, textOf } from "./events.ts";
import type { Scene } from "./rows.tsx";

const foldedLines = 12;
const foldedCharacters = 1500;
const blocksAtOnce = 12;

/** Where a text is cut while it is folded. A little more than the limit is not worth a click. */
function foldOf(text: string, lines: number) {
	const head = text.slice(0, foldedCharacters * 2).split("\n");
	if (head.length <= lines + 4 && text.length <= foldedCharacters * 2) return text.length;
	return Math.min(head.slice(0, lines).join("\n").length, foldedCharacters);
}

/** Plain text, of which a long one shows its start until it is asked for the rest. */
export function Folded({ scene, text, prose }: { scene: Scene; text: string; prose?: boolean }) {
	const [whole, setWhole] = useState(false);
	const cut = foldOf(text, foldedLines);
	const Tag = prose ? "p" : "pre";
	const toggle = () => {
		scene.viewport.hold();
		setWhole(!whole);
	};
	return (
		<div>
			<Tag class={classes("session-text", !whole && cut < text.length && "folded")}>{whole ? text : text.slice(0, cut)}</Tag>
			{cut < text.length && (
				<button type="button" class="session-more" aria-expanded={whole} onClick={toggle}>
					{whole ? "Show less" : `Show all ${sizeOf(text)}`}
				</button>
			)}
		</div>
	);
}

function sizeOf(text: string) {
	const lines = text.split("\n").length;
	return lines > foldedLines ? plural(lines, "line") : plural(text.length, "character");
}

/** The parts of a message or of a result. */
export function Blocks({ scene, blocks = [], prose }: { scene: Scene; blocks?: Block[]; prose?: boolean }) {
	const [limit, setLimit] = useState(blocksAtOnce);
	return (
		<div class="stack tight">
			{blocks.slice(0, limit).map((block) => (
				<Part scene={scene} block={block} prose={prose} />
			))}
			{blocks.length > limit && (
				<button type="button" class="session-more" onClick={() => setLimit(limit * 4)}>
					Show more parts ({blocks.length - limit} are left)
				</button>
			)}
		</div>
	);
}

function Part({ scene, block, prose }: { scene: Scene; block: Block; prose?: boolean }) {
	const { source, title } = block;
	if (source === undefined) return <Folded scene={scene} text={(block.text ?? "").replace(/\n+$/, "")} prose={prose} />;
	if (typeof source === "string") {
		return (
			<div>
				<OutsideLink to={source}>{title || source}</OutsideLink>
				<Folded scene={scene} text={textOf(block.content)} prose />
			</div>
		);
	}
	const kind = block.type === "image" ? "Image" : "Document";
	if (source.url) {
		return (
			<p>
				{kind}, not loaded: <OutsideLink to={source.url}>{title || source.url}</OutsideLink>
			</p>
		);
	}
	if (block.type === "image") return <Picture source={source} />;
	const file = source.file_id;
	const save = () =>
		download(path`/v1/files/${file ?? ""}/content`, title || "document").catch((error) => toast(messageOf(error), "danger"));
	return (
		<div>
			<p class="session-label">
				<Icon name="file" size={14} /> {title || kind} {source.media_type && `(${source.media_type})`}
			</p>
			{source.type === "text" && <Folded scene={scene} text={source.data ?? ""} />}
			{file && (
				<button type="button" class="session-more" onClick={() => void save()}>
					Download
				</button>
			)}
		</div>
	);
}

const largestSide = 1600;

async function bytesOf({ file_id, data = "" }: Source, signal: AbortSignal) {
	if (file_id) return (await request("GET", path`/v1/files/${file_id}/content`, { signal })).blob();
	const text = atob(data);
	const bytes = new Uint8Array(text.length);
	for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
	return new Blob([bytes]);
}

/** An image is painted from its bytes. So it has no address that the policy would have to allow, and can be nothing but pixels. */
function Picture({ source }: { source: Source }) {
	const canvas = useRef<HTMLCanvasElement>(null);
	const [size, setSize] = useState<string | null>();
	const [large, setLarge] = useState(false);
	useEffect(() => {
		const stop = new AbortController();
		async function paint() {
			const image = await createImageBitmap(await bytesOf(source, stop.signal));
			const scale = Math.min(1, largestSide / Math.max(image.width, image.height));
			if (canvas.current) {
				canvas.current.width = Math.ceil(image.width * scale);
				canvas.current.height = Math.ceil(image.height * scale);
				canvas.current.getContext("2d")?.drawImage(image, 0, 0, canvas.current.width, canvas.current.height);
			}
			setSize(`${image.width} by ${image.height}`);
			image.close();
		}
		paint().catch(() => setSize(null));
		return () => stop.abort();
	}, [source]);
	if (size === null) return <p class="muted">An image that cannot be shown. It is damaged, deleted, or of a kind that is not pixels.</p>;
	return (
		<button
			type="button"
			class={classes("session-picture", large && "large")}
			aria-label={size ? `Image, ${size} pixels` : "Image"}
			aria-pressed={large}
			onClick={() => setLarge(!large)}
		>
			<canvas ref={canvas} />
		</button>
	);
}
