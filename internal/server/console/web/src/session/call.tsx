import { useEffect, useState } from "preact/hooks";
import { classes, formatDuration, Icon, type IconName, type Tone, Visible } from "../ui/index.ts";
import { Confirm, GiveResult } from "./answer.tsx";
import type { Call, CallState } from "./calls.ts";
import { Blocks } from "./content.tsx";
import { type SessionEvent, textOf, timeOf } from "./events.ts";
import { gistOf, Input } from "./input.tsx";
import { type RowProps, ThreadLink } from "./rows.tsx";
import { underMCPCall } from "./slots.ts";

const looks: Record<CallState, [word: string, tone: Tone, icon?: IconName]> = {
	asking: ["Needs approval", "warn", "shield"],
	custom: ["Needs a result", "warn", "bell"],
	queued: ["Queued", "neutral", "clock"],
	running: ["Running", "accent"],
	elsewhere: ["Answered", "neutral", "branch"],
	done: ["Done", "ok", "check"],
	failed: ["Failed", "danger", "close"],
	denied: ["Denied", "danger", "ban"],
	interrupted: ["Interrupted", "neutral", "stop"],
};

const harnessStates: Record<string, string> = { timeout: "Timed out", signal: "Killed", cancelled: "Cancelled", rejected: "Rejected" };

const toolName = (event: SessionEvent) => (event.mcp_server_name ? `${event.mcp_server_name} · ${event.name}` : (event.name ?? ""));

export function CallRow({ scene, row, call }: RowProps & { call: Call }) {
	const { event, state, waits } = call;
	const result = call.answers.result.value;
	const [chosen, setChosen] = useState(row.unfolded);
	const isEdit = event.type === "agent.tool_use" && (event.name === "edit" || event.name === "apply_patch");
	const open = waits || (chosen ?? (isEdit || result?.content?.some((block) => block.type === "image") === true));
	const toggle = () => {
		scene.viewport.hold();
		row.unfolded = !open;
		setChosen(!open);
	};
	const [usual, tone, icon] = looks[state];
	const word = (state === "failed" && harnessStates[result?.state ?? ""]) || usual;
	const head = (
		<>
			<span class="session-call-icon">{icon ? <Icon name={icon} size={14} /> : <span class="spinner" />}</span>
			<span class="session-call-name">
				<Visible text={waits ? toolName(event) : toolName(event).slice(0, 130)} />
			</span>
			<span class="session-call-gist truncate">{!waits && gistOf(event)}</span>
			<span class={state === "done" ? "sr-only" : "session-call-state"}>{word}</span>
			{state === "running" && <Elapsed since={call.startedAt} />}
			{(state === "done" || state === "failed") && (
				<span class="session-call-time">{formatDuration(Math.max(0, timeOf(result) - call.startedAt) / 1000)}</span>
			)}
		</>
	);
	return (
		<>
			<div class={classes(`session-call tone-${tone}`, open && "open", waits && "waits")} data-state={state}>
				{waits ? (
					<div class="session-call-head">{head}</div>
				) : (
					<button type="button" class="session-call-head" aria-expanded={open} onClick={toggle}>
						{head}
						<Icon name={open ? "chevron-down" : "chevron-right"} size={14} />
					</button>
				)}
				{open ? <Details scene={scene} row={row} call={call} /> : <Glimpse call={call} />}
			</div>
			{event.type === "agent.mcp_tool_use" && underMCPCall.map((Under) => <Under key={Under} store={scene.store} call={call} />)}
		</>
	);
}

function Elapsed({ since }: { since: number }) {
	const [now, setNow] = useState(Date.now());
	useEffect(() => {
		const timer = setInterval(() => setNow(Date.now()), 1000);
		return () => clearInterval(timer);
	}, []);
	return now - since < 1000 ? null : (
		<span class="session-call-time">{formatDuration(Math.round((now - since) / 1000)).replace(".0", "")}</span>
	);
}

/** Why a folded call has gone wrong. */
function Glimpse({ call }: { call: Call }) {
	const { state, event, answers } = call;
	const verdict = event.evaluation?.evaluated_permission;
	let text = "";
	if (state === "denied" && verdict?.type === "deny") text = `The reviewer: ${verdict.reason}`;
	else if (state === "denied") text = answers.confirmation.value?.deny_message ?? "";
	else if (state === "failed") text = textOf(answers.result.value?.content).trim().slice(-400).split("\n").slice(-3).join("\n");
	return text ? <pre class="session-glimpse">{text.slice(0, 400)}</pre> : null;
}

const verdicts: Record<string, string> = {
	allow: "The reviewer allowed it",
	ask: "The reviewer leaves it to you",
	deny: "The reviewer denied it",
};

function Details({ scene, call }: RowProps & { call: Call }) {
	const { event, state, waits } = call;
	const verdict = event.evaluation?.evaluated_permission;
	const [confirmation, result] = [call.answers.confirmation.value, call.answers.result.value];
	const thread = event.session_thread_id;
	return (
		<>
			<div class="session-call-part">
				<Input scene={scene} event={event} whole={waits} />
			</div>
			{(verdict || confirmation || thread) && (
				<div class="session-call-part session-call-notes">
					{thread && (
						<p>
							Asked by <ThreadLink scene={scene} id={thread} />
							{state === "elsewhere" && ", whose thread has the result"}.
						</p>
					)}
					{verdict && (
						<p>
							<strong>{verdicts[verdict.type]}</strong>
							{verdict.model && ` (${verdict.model})`}: <Visible text={verdict.reason} />
						</p>
					)}
					{confirmation && <p>{confirmation.result === "allow" ? "Allowed by the user." : "Denied by the user."}</p>}
				</div>
			)}
			{result && (
				<div class="session-call-part session-output">
					{textOf(result.content) || result.content?.some((block) => block.type !== "text") ? (
						<Blocks scene={scene} blocks={result.content} />
					) : (
						<p class="muted">No output.</p>
					)}
				</div>
			)}
			{waits && (
				<div class="session-call-part session-answer">
					{!scene.store.steerable.value ? (
						<p class="muted">It waits for someone whose key is not read-only.</p>
					) : state === "asking" ? (
						<Confirm scene={scene} call={call} />
					) : (
						<GiveResult scene={scene} call={call} />
					)}
				</div>
			)}
		</>
	);
}
