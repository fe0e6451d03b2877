import { useRef, useState } from "preact/hooks";
import { ApiError, get, type Loaded, type Session, useLoad, withQuery } from "../api/index.ts";
import { href, route } from "../shell/router.ts";
import { Button, CopyButton, Empty, formatBytes, Icon, LinkButton, Load, Notice, Pager, Time } from "../ui/index.ts";
import { apiOf, baseName, Download, OnServer, type Props, Scroller, Shown, Standing, useChange, useFresh } from "./shared.tsx";

interface Entry {
	path: string;
	kind: "directory" | "file" | "executable" | "link" | "other";
	size_bytes: number;
	modified_at: string;
	target?: string;
}

interface Text extends Entry {
	binary: boolean;
	text: string;
	next_offset: number | null;
}

interface Listing {
	data: Entry[];
	next_page: string | null;
	truncated: boolean;
}

export const fileHref = (session: Session, at: string): string => withQuery(href("sessions", session.id, "files"), { path: at });

const isFile = (entry: Entry) => entry.kind === "file" || entry.kind === "executable";

export function Files({ session }: Props) {
	const at = route.value.query.get("path") ?? "/workspace";
	return (
		<OnServer session={session} what="files">
			{(workspace) =>
				workspace.state === "unstarted" ? (
					<Empty icon="folder" title="No workspace yet">
						A session gets its workspace, and its repositories, when it first needs a sandbox. Ask it for something that takes a tool.
					</Empty>
				) : (
					<>
						<Browser session={session} roots={workspace.roots} at={at} />
						<Standing session={session} workspace={workspace} />
					</>
				)
			}
		</OnServer>
	);
}

function Browser({ session, roots, at }: Props & { roots: string[]; at: string }) {
	const [trail, setTrail] = useState({ at, marks: [] as string[] });
	const marks = trail.at === at ? trail.marks : [];
	const mark = marks.at(-1);
	const loaded = useLoad(
		async (signal): Promise<{ entry: Text; listing?: Listing }> => {
			const page = mark?.startsWith("page") ? mark : undefined;
			const entry = await get<Text>(apiOf(session, "workspace/text"), { path: at, offset: page ? undefined : mark }, signal);
			if (entry.kind !== "directory") return { entry };
			return { entry, listing: await get<Listing>(apiOf(session, "workspace/entries"), { path: at, page }, signal) };
		},
		[session.id, at, mark],
	);
	useFresh(loaded, session, 4000);
	const { entry, listing } = loaded.data ?? {};
	const after = listing ? listing.next_page : entry?.next_offset;
	const pages = {
		number: marks.length + 1,
		next: after ? () => setTrail({ at, marks: [...marks, String(after)] }) : undefined,
		previous: mark ? () => setTrail({ at, marks: marks.slice(0, -1) }) : undefined,
	};
	const content = apiOf(session, "workspace/content");
	return (
		<>
			<div class="work-bar">
				<Crumbs session={session} roots={roots} at={at} />
				<div class="row">
					{entry && isFile(entry) && (
						<>
							<span class="muted small">
								{formatBytes(entry.size_bytes)} · <Time at={entry.modified_at} />
							</span>
							{entry.text && !mark && !after && <CopyButton text={entry.text} label="Copy the text" />}
							<Download worded address={content} query={{ path: at }} name={baseName(at)} />
						</>
					)}
					<Refresh of={loaded} />
				</div>
			</div>
			{loaded.error instanceof ApiError && [400, 404].includes(loaded.error.status) ? (
				<Empty
					icon="search"
					title="Nothing is at this path"
					action={<LinkButton href={fileHref(session, "/workspace")}>Go to the workspace</LinkButton>}
				>
					It may have been moved or removed. Only the workspace and the repositories are shown, and links are not followed.
				</Empty>
			) : (
				<Load from={loaded}>
					{(data) =>
						data.listing ? <Directory session={session} listing={data.listing} /> : <Content file={data.entry} numbered={!mark} />
					}
				</Load>
			)}
			<Pager of={pages} />
		</>
	);
}

export function Refresh({ of }: { of: Pick<Loaded<unknown>, "reload"> }) {
	return <Button small variant="ghost" icon="refresh" label="Refresh" onClick={of.reload} />;
}

function Crumbs({ session, roots, at }: Props & { roots: string[]; at: string }) {
	const root = roots.find((one) => `${at}/`.startsWith(`${one}/`));
	const parts = root ? at.slice(root.length).split("/").filter(Boolean) : [];
	const steps = root ? [root, ...parts.map((_, i) => [root, ...parts.slice(0, i + 1)].join("/"))] : [];
	// The link that has led here has gone, and the focus with it.
	const nav = useRef<HTMLElement>(null);
	useChange(at, () => nav.current?.querySelector<HTMLElement>("[aria-current]")?.focus());
	return (
		<nav ref={nav} class="work-crumbs mono" aria-label="Path">
			<ol>
				{steps.map((step, i) => (
					<li key={step}>
						<a href={fileHref(session, step)} aria-current={step === at ? "page" : undefined}>
							{i ? baseName(step) : step}
						</a>
					</li>
				))}
			</ol>
			{roots
				.filter((other) => other !== root)
				.map((other) => (
					<LinkButton key={other} small icon="branch" href={fileHref(session, other)}>
						{other}
					</LinkButton>
				))}
		</nav>
	);
}

function Directory({ session, listing }: Props & { listing: Listing }) {
	if (listing.data.length === 0) {
		return (
			<Empty icon="folder" title="This directory is empty">
				What the agent writes here shows up as it works.
			</Empty>
		);
	}
	return (
		<>
			{listing.truncated && (
				<Notice tone="warn">Only 10,000 of this directory's entries are listed. Ask the agent to look for the others.</Notice>
			)}
			<ul class="work-list" aria-label="Entries">
				{listing.data.map((entry) => (
					<li key={entry.path} class="work-entry">
						<a href={fileHref(session, entry.path)} class={entry.kind === "directory" ? "work-folder" : undefined}>
							<Icon name={entry.kind === "directory" ? "folder" : entry.kind === "link" ? "link" : isFile(entry) ? "file" : "ban"} />
							<span class="truncate">
								<bdi>{baseName(entry.path)}</bdi>
								{entry.kind === "directory" && "/"}
								{entry.target && <span class="muted"> → {entry.target}</span>}
							</span>
						</a>
						<span class="muted small number">{isFile(entry) && formatBytes(entry.size_bytes)}</span>
						<span class="muted small work-when">
							<Time at={entry.modified_at} />
						</span>
						<span>
							{isFile(entry) && (
								<Download address={apiOf(session, "workspace/content")} query={{ path: entry.path }} name={baseName(entry.path)} />
							)}
						</span>
					</li>
				))}
			</ul>
		</>
	);
}

function Content({ file, numbered }: { file: Text; numbered: boolean }) {
	if (file.kind === "link") {
		return (
			<Empty icon="link" title="This is a link">
				It leads to <code>{file.target}</code>. Links are never followed here, so go to that path if it is in the workspace.
			</Empty>
		);
	}
	if (file.kind === "other") {
		return (
			<Empty icon="ban" title="This is a pipe, a socket or a device">
				It has no content to show. Ask the agent what uses it.
			</Empty>
		);
	}
	if (file.binary || !file.text) {
		return (
			<Empty icon="file" title={file.binary ? "This file is not text" : "There is no text here"}>
				{file.binary ? "Download it to open it with a program of your own." : "The file is empty, or has become shorter."}
			</Empty>
		);
	}
	const text = file.text.replaceAll("\r\n", "\n").replace(/\n$/, "");
	return (
		<Scroller class="work-source" label={`The text of ${baseName(file.path)}`}>
			{numbered && (
				<pre aria-hidden="true" class="work-gutter">
					{text
						.split("\n")
						.map((_, i) => i + 1)
						.join("\n")}
				</pre>
			)}
			<pre>
				<Shown text={text} />
			</pre>
		</Scroller>
	);
}
