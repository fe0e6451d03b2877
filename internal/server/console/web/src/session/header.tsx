import { useState } from "preact/hooks";
import { can, post, type Session } from "../api/index.ts";
import { href, navigate, useTitle } from "../shell/router.ts";
import {
	Badge,
	Button,
	CopyButton,
	FormDialog,
	formatCount,
	formatDuration,
	formatMoney,
	TextField,
	type Tone,
	toast,
} from "../ui/index.ts";
import { forgetDraft } from "./draft.ts";
import type { SessionProps } from "./slots.ts";
import { isBusy, type SessionStore } from "./store.ts";

const stopLooks: Record<string, [string, Tone]> = {
	requires_action: ["Waiting", "warn"],
	budget_reached: ["Budget reached", "warn"],
	retries_exhausted: ["Failed", "danger"],
	refusal: ["Refused", "warn"],
};

function lookOf({ feed, status }: SessionStore): [string, Tone] {
	if (status.value === "terminated") return ["Archived", "neutral"];
	if (feed.history.waiting.value.length > 0) return ["Needs you", "warn"];
	if (status.value === "running") return ["Running", "accent"];
	if (status.value === "rescheduling") return ["Retrying", "warn"];
	return stopLooks[feed.history.status.value?.stop_reason?.type ?? ""] ?? ["Idle", "neutral"];
}

export function Header({ store }: SessionProps) {
	const [dialog, setDialog] = useState<"rename" | "archive" | "delete">();
	const close = () => setDialog(undefined);
	const { title, agent, usage, budget } = store.session.value;
	const name = title || "Untitled session";
	const [word, tone] = lookOf(store);
	const busy = isBusy(store.status.value);
	useTitle(word === "Needs you" ? `Needs you: ${name}` : name);
	const written = usage.cache_creation.ephemeral_5m_input_tokens + usage.cache_creation.ephemeral_1h_input_tokens;
	const read = usage.input_tokens + usage.cache_read_input_tokens + written;
	return (
		<header class="session-head">
			<div class="session-title">
				<h1 class="truncate" title={name}>
					{name}
				</h1>
				<span role="status" class="session-status">
					<Badge tone={tone} dot={busy ? "pulse" : true}>
						{word}
					</Badge>
				</span>
			</div>
			<div class="session-actions">
				<CopyButton text={store.id} label="Copy the session's ID" />
				{store.steerable.value && (
					<>
						<Button small variant="ghost" icon="edit" label="Rename" onClick={() => setDialog("rename")} />
						<Button small variant="ghost" icon="archive" label="Archive" onClick={() => setDialog("archive")} />
					</>
				)}
				{can("member") && <Button small variant="ghost" icon="trash" label="Delete" onClick={() => setDialog("delete")} />}
			</div>
			<ul class="session-facts">
				<li>
					<a href={href("agents", agent.id)}>{agent.name}</a> v{agent.version}
				</li>
				<li class="session-minor">
					{agent.model.id}
					{agent.runtime.type !== "builtin" && ` in ${agent.runtime.type}`}
				</li>
				<li title={`${read.toLocaleString("en")} tokens in, ${usage.cache_read_input_tokens.toLocaleString("en")} of them from the cache`}>
					{formatCount(read)} in, {formatCount(usage.output_tokens)} out
				</li>
				{usage.list_cost && (
					<li>
						{formatMoney(usage.list_cost)}
						{budget && ` of ${formatMoney(budget.max_list_cost)}`}
					</li>
				)}
				{usage.active_seconds > 0 && <li class="session-minor">{formatDuration(usage.active_seconds)} active</li>}
			</ul>
			{dialog === "rename" && <Rename store={store} onClose={close} />}
			{dialog === "archive" && (
				<FormDialog title="Archive this session?" submit="Archive" onClose={close} onSubmit={() => change(store, "/archive")}>
					<p>You can still read it and download its outputs, but it can never take another message.</p>
					{busy && <p>It is running. Stop it first, or wait until its turn has ended.</p>}
				</FormDialog>
			)}
			{dialog === "delete" && (
				<FormDialog title="Delete this session?" submit="Delete" danger onClose={close} onSubmit={() => remove(store)}>
					<p>{busy ? "It is stopped, and its" : "Its"} history, its files and its outputs are deleted for good.</p>
				</FormDialog>
			)}
		</header>
	);
}

async function change(store: SessionStore, route: string, body?: object) {
	store.session.value = await post<Session>(store.path + route, body);
}

async function remove(store: SessionStore) {
	await store.delete();
	forgetDraft(store.id);
	toast("The session is deleted.");
	navigate(href("sessions"), { replace: true });
}

function Rename({ store, onClose }: SessionProps & { onClose(): void }) {
	const [title, setTitle] = useState(store.session.peek().title ?? "");
	return (
		<FormDialog
			title="Rename this session"
			submit="Rename"
			onClose={onClose}
			onSubmit={() => change(store, "", { title: title.trim() || null })}
		>
			<TextField label="Title" value={title} onChange={setTitle} maxLength={500} />
		</FormDialog>
	);
}

export function ChangeBudget({ store, onClose }: SessionProps & { onClose(): void }) {
	const { budget, usage } = store.session.value;
	const [dollars, setDollars] = useState(budget ? ((2 * Number(budget.max_list_cost.amount)) / 100).toFixed(2) : "");
	async function save() {
		const text = dollars.trim();
		if (text && !/^\d+(\.\d\d?)?$/.test(text)) throw new Error("Write the budget in dollars, such as 25 or 2.50.");
		const max_list_cost = { amount: String(Math.round(Number(text) * 100)), currency: "USD" };
		await change(store, "", { budget: text ? { type: "limit", max_list_cost } : null });
	}
	const spent = usage.list_cost ? `It has cost ${formatMoney(usage.list_cost)} so far. ` : "";
	return (
		<FormDialog title="Raise the budget" submit="Save and go on" onClose={onClose} onSubmit={save}>
			<TextField
				label="Budget in US dollars"
				hint={`${spent}Leave this empty to remove the budget.`}
				inputMode="decimal"
				value={dollars}
				onChange={setDollars}
			/>
		</FormDialog>
	);
}
