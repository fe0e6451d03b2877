import type { ComponentChildren } from "preact";
import { useEffect, useRef } from "preact/hooks";
import { download, type Loaded, messageOf, path, type Query, type Session, useAction, useGet, usePoll } from "../api/index.ts";
import { Button, Empty, Load, toast, Visible } from "../ui/index.ts";

export interface Props {
	session: Session;
}

export interface Workspace {
	state: "unstarted" | "live" | "parked" | "self_hosted";
	roots: string[];
}

export const apiOf = (session: Session, rest: string): string => `${path`/v1/paddock/sessions/${session.id}`}/${rest}`;

export const isBusy = (session: Session): boolean => session.status === "running" || session.status === "rescheduling";

export const baseName = (at: string): string => at.slice(at.lastIndexOf("/") + 1);

/** Runs an effect when a value changes, but not at first. */
export function useChange(value: unknown, effect: () => void): void {
	const last = useRef(value);
	useEffect(() => {
		if (last.current !== value) effect();
		last.current = value;
	}, [value]);
}

/** Keeps something up to date: often while the session works, and once more when it stops. */
export function useFresh(loaded: Pick<Loaded<unknown>, "loading" | "reload">, session: Session, milliseconds: number, busy = false): void {
	usePoll(loaded, busy || isBusy(session) ? milliseconds : 60_000);
	// A short turn may begin and end between two renders.
	useChange(isBusy(session) || session.updated_at, loaded.reload);
}

/** The frame of a tab that needs the session's directory on the server. `what` is such as "files". */
export function OnServer(props: Props & { what: string; children(workspace: Workspace): ComponentChildren }) {
	const { session, what } = props;
	const workspace = useGet<Workspace>(apiOf(session, "workspace"));
	useFresh(workspace, session, 3000);
	return (
		<Load from={workspace}>
			{(found) =>
				found.state === "self_hosted" ? (
					<Empty icon="monitor" title="This session runs on a worker">
						Its environment is self-hosted, so the server does not have its {what}. Look on the worker's machine, or ask the agent. The
						transcript and the usage are complete.
					</Empty>
				) : (
					props.children(found)
				)
			}
		</Load>
	);
}

/** Says how current the files are. */
export function Standing({ session, workspace, children }: Props & { workspace: Workspace; children?: string }) {
	let says = "The sandbox is parked. Its files are kept, and looking does not wake it.";
	if (workspace.state === "live") says = "The sandbox is up, so its files may change while you look.";
	if (session.archived_at) says = "Archived: these are the files as it left them, until the session is deleted.";
	return (
		<p class="muted small">
			{children} {says}
		</p>
	);
}

export function Download(props: { address: string; query?: Query; name: string; worded?: boolean }) {
	const { address, query, name, worded } = props;
	const save = useAction(() => download(address, name, query).catch((error: unknown) => toast(messageOf(error), "danger")));
	return (
		<Button
			small
			icon="download"
			variant={worded ? undefined : "ghost"}
			label={worded ? undefined : `Download ${name}`}
			busy={save.busy}
			onClick={() => save.run()}
		>
			{worded && "Download"}
		</Button>
	);
}

const unseen = /(?![\n\t])[\p{Cc}\p{Cf}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}]/gu;

/** Like Visible, but a text that is full of such characters does not become an element for each. */
export function Shown({ text, most = 1000 }: { text: string; most?: number }) {
	if ((text.match(unseen)?.length ?? 0) <= most) return <Visible text={text} />;
	return <>{text.replace(unseen, (one) => `‹U+${(one.codePointAt(0) ?? 0).toString(16).toUpperCase().padStart(4, "0")}›`)}</>;
}

/** What scrolls must be within the keyboard's reach. */
export function Scroller({ label, class: name, children }: { label: string; class: string; children: ComponentChildren }) {
	return (
		// biome-ignore lint/a11y/noNoninteractiveTabindex lint/a11y/useSemanticElements: it is scrolled by keyboard, and is no form
		<div class={name} role="group" aria-label={label} tabIndex={0}>
			{children}
		</div>
	);
}
