import type { ComponentChildren } from "preact";
import { ApiError, messageOf } from "../api/client.ts";
import type { Loaded } from "../api/hooks.ts";
import { Button } from "./button.tsx";
import { classes } from "./format.ts";
import { Icon, type IconName } from "./icon.tsx";

export type Tone = "neutral" | "accent" | "ok" | "info" | "warn" | "danger";

export function Badge({ tone = "neutral", dot, children }: { tone?: Tone; dot?: boolean | "pulse"; children: ComponentChildren }) {
	return (
		<span class={`badge tone-${tone}`}>
			{dot && <span class={classes("dot", dot)} />}
			{children}
		</span>
	);
}

export function Notice({ tone = "info", children }: { tone?: Tone; children: ComponentChildren }) {
	return (
		<div class={`notice tone-${tone}`} role={tone === "danger" ? "alert" : undefined}>
			<Icon name={tone === "danger" || tone === "warn" ? "alert" : tone === "ok" ? "check" : "info"} />
			<div>{children}</div>
		</div>
	);
}

/** Shows an action's error, if it has one. */
export function ErrorNotice({ error }: { error: unknown }) {
	return error ? <Notice tone="danger">{messageOf(error)}</Notice> : null;
}

/** Its children say what to do next. */
export function Empty(props: { icon?: IconName; title: string; action?: ComponentChildren; children?: ComponentChildren }) {
	return (
		<div class="state">
			<span class="state-icon">
				<Icon name={props.icon ?? "info"} size={22} />
			</span>
			<h2>{props.title}</h2>
			{props.children && <p>{props.children}</p>}
			{props.action && <div class="row">{props.action}</div>}
		</div>
	);
}

export function ErrorState({ error, retry }: { error: unknown; retry?: () => void }) {
	const missing = error instanceof ApiError && error.status === 404;
	return (
		<div role="alert">
			<Empty
				icon={missing ? "search" : "alert"}
				title={missing ? "Not found" : "This could not be loaded"}
				action={
					retry &&
					!missing && (
						<Button icon="refresh" onClick={retry}>
							Try again
						</Button>
					)
				}
			>
				{missing ? "It may have been deleted, or belong to another workspace. Check the address." : messageOf(error)}
			</Empty>
		</div>
	);
}

/** It appears only after a moment, so that a quick answer does not flicker. */
export function Loading({ label = "Loading" }: { label?: string }) {
	return (
		<div class="loading" role="status">
			<span class="spinner" />
			{label}…
		</div>
	);
}

/** The loading and error states of something, and then its view. */
export function Load<T>({ from, children }: { from: Loaded<T>; children: (data: T) => ComponentChildren }) {
	if (from.data === undefined) return from.error && !from.loading ? <ErrorState error={from.error} retry={from.reload} /> : <Loading />;
	return (
		<>
			{from.error ? <Notice tone="warn">This may be out of date. {messageOf(from.error)}</Notice> : null}
			{children(from.data)}
		</>
	);
}
