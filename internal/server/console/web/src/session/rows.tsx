import { Component, type ComponentChildren } from "preact";
import { useErrorBoundary, useState } from "preact/hooks";
import { Markdown } from "../markdown/index.tsx";
import { href } from "../shell/router.ts";
import { Button, CopyButton, classes, formatMoney, Icon, type IconName, Notice, Time } from "../ui/index.ts";
import { CallRow } from "./call.tsx";
import { Blocks } from "./content.tsx";
import { type Failure, primaryThread, textOf } from "./events.ts";
import type { Feed } from "./feed.ts";
import { ChangeBudget } from "./header.tsx";
import type { Row } from "./history.ts";
import type { SessionStore } from "./store.ts";
import type { Viewport } from "./viewport.ts";

/** A transcript that is on show. */
export interface Scene {
	store: SessionStore;
	feed: Feed;
	viewport: Viewport;
	/** Set for a subagent's. */
	thread?: string;
}

export interface RowProps {
	scene: Scene;
	row: Row;
}

/** A row is drawn once. Whatever in it can change follows a signal of its own. */
export class RowView extends Component<{ scene: Scene; index: number }> {
	override shouldComponentUpdate() {
		return false;
	}

	override render() {
		const { scene, index } = this.props;
		const row = scene.feed.history.row(index);
		return (
			<div class="session-row" data-row={index}>
				{row && <Guarded scene={scene} row={row} />}
			</div>
		);
	}
}

function Guarded(props: RowProps) {
	const [error] = useErrorBoundary((cause) => console.error(cause));
	return error ? (
		<Notice tone="warn">
			This {props.row.event.type} cannot be shown. The API has it as {props.row.event.id}.
		</Notice>
	) : (
		<Body {...props} />
	);
}

function Body({ scene, row }: RowProps) {
	const { event } = row;
	if (row.call) return <CallRow scene={scene} row={row} call={row.call} />;
	switch (event.type) {
		case "user.message":
			return <UserMessage scene={scene} row={row} />;
		case "agent.message":
			return <AgentMessage text={(event.content ?? []).map((block) => block.text).join("\n\n")} at={event.processed_at} />;
		case "agent.thinking":
			return <Remark icon="skill">Thought about it</Remark>;
		case "agent.thread_message_sent":
		case "agent.thread_message_received":
			return <Handover scene={scene} row={row} />;
		case "agent.thread_context_compacted":
			return <Divider>The conversation was compacted: the model now has a summary of what is above</Divider>;
		case "user.interrupt":
			return (
				<Divider>
					{event.session_thread_id ? `Stopped the thread ${threadName(scene, event.session_thread_id)}` : "Stopped by the user"}
				</Divider>
			);
		case "system.message":
			if (event.job) return <Remark icon="clock">{textOf(event.content).replace(/^\[|( The jobs tool has its output\.)?\]$/g, "")}</Remark>;
			return <UserMessage scene={scene} row={row} />;
		case "session.error":
			return event.error && <Setback failure={event.error} />;
		case "session.status_terminated":
			return <Divider>Archived</Divider>;
		default:
			return <Stop scene={scene} row={row} />;
	}
}

const threadName = ({ store }: Scene, id: string) =>
	id === primaryThread(store.id)
		? store.session.value.agent.name
		: (store.threads.value.find((thread) => thread.id === id)?.agent.name ?? "");

export function ThreadLink({ scene, id, name }: { scene: Scene; id: string; name?: string }) {
	if (id === primaryThread(scene.store.id)) return <a href={href("sessions", scene.store.id)}>the main thread</a>;
	return <a href={href("sessions", scene.store.id, "threads", id)}>{name || threadName(scene, id) || "a subagent"}</a>;
}

function UserMessage({ scene, row }: RowProps) {
	const { event } = row;
	const queued = !event.processed_at && scene.feed.history.taken.value < row.seq;
	return (
		<div class={classes("session-user", queued && "queued")}>
			<div class="session-bubble">
				<span class={event.type === "system.message" ? "session-label" : "sr-only"}>
					{event.type === "system.message" ? "System message" : "User:"}
				</span>
				<Blocks scene={scene} blocks={event.content} prose />
			</div>
			<div class="session-byline">
				{queued ? "Queued for the agent's next step" : event.processed_at && <Time at={event.processed_at} />}
			</div>
		</div>
	);
}

export function AgentMessage({ text, at, growing }: { text: string; at?: string | null; growing?: boolean }) {
	return (
		<div class={classes("session-agent", growing && "growing")} aria-busy={growing}>
			<span class="sr-only">Agent:</span>
			<Markdown text={text} />
			{!growing && (
				<div class="session-tools">
					{at && <Time at={at} />}
					<CopyButton text={text} label="Copy the message" />
				</div>
			)}
		</div>
	);
}

function Remark({ icon, children }: { icon: IconName; children: ComponentChildren }) {
	return (
		<div class="session-remark">
			<Icon name={icon} size={14} />
			<span>{children}</span>
		</div>
	);
}

const Divider = ({ children }: { children: ComponentChildren }) => <div class="session-divider">{children}</div>;

// A longer task or report starts folded.
const shortHandover = 400;

function Handover({ scene, row }: RowProps) {
	const { event } = row;
	const text = textOf(event.content);
	const [whole, setWhole] = useState(row.unfolded || text.length <= shortHandover);
	const unfold = () => {
		scene.viewport.hold();
		row.unfolded = true;
		setWhole(true);
	};
	return (
		<div class="session-handover">
			<div class="session-remark">
				<Icon name="branch" size={14} />
				<span>
					{event.to_session_thread_id ? "To " : "From "}
					<ThreadLink
						scene={scene}
						id={event.to_session_thread_id ?? event.from_session_thread_id ?? ""}
						name={event.to_agent_name ?? event.from_agent_name}
					/>
				</span>
			</div>
			<Markdown text={whole ? text : `${text.slice(0, shortHandover - 100)}…`} />
			{!whole && (
				<button type="button" class="session-more" onClick={unfold}>
					Show all of it
				</button>
			)}
		</div>
	);
}

const failures: Record<string, string> = {
	model_rate_limited_error: "The model's rate limit is reached",
	model_overloaded_error: "The model is overloaded",
	model_request_failed_error: "A request to the model has failed",
	billing_error: "The model cannot be paid for",
	mcp_connection_failed_error: "An MCP server cannot be reached",
	mcp_authentication_failed_error: "An MCP server has refused its credential",
};

function Setback({ failure }: { failure: Failure }) {
	const { attempts = [], message } = failure;
	const final = failure.retry_status.type !== "retrying";
	const cause = failures[failure.type] ?? "Something has failed";
	const sequel = final
		? ""
		: attempts.length > 0
			? ", so a fallback takes over"
			: failure.type.startsWith("model_")
				? ", so it is tried again"
				: "";
	return (
		<div class={`notice session-setback tone-${final ? "danger" : "warn"}`}>
			<Icon name={final ? "alert" : "refresh"} />
			<div>
				<strong>
					{cause}
					{sequel}
				</strong>
				<p>
					{failure.mcp_server_name && `${failure.mcp_server_name}: `}
					{message}
				</p>
				{attempts.length > 0 && (
					<details>
						<summary>Attempts so far: {attempts.length}</summary>
						<ol>
							{attempts.map((attempt) => (
								<li>
									<strong>{attempt.model}</strong>
									{attempt.runtime !== "builtin" && ` in ${attempt.runtime}`}, {attempt.cause.replace("_", " ")}: {attempt.message}
								</li>
							))}
						</ol>
					</details>
				)}
				{final && <p class="muted">The turn has ended. Another message starts a new one.</p>}
			</div>
		</div>
	);
}

function Stop({ scene: { store, feed }, row: { event } }: RowProps) {
	const [asking, setAsking] = useState(false);
	if (event.stop_reason?.type === "refusal") {
		return <Notice tone="warn">The model has refused, and the calls in its reply were not run. Try another message.</Notice>;
	}
	if (feed.history.status.value !== event) return <Divider>The budget was reached</Divider>;
	const { budget } = store.session.value;
	return (
		<Notice tone="warn">
			<div class="row spread">
				<span>
					<strong>The budget{budget && ` of ${formatMoney(budget.max_list_cost)}`} is spent.</strong> The turn goes on when it is raised or
					removed.
				</span>
				{store.steerable.value && (
					<Button small onClick={() => setAsking(true)}>
						Raise the budget
					</Button>
				)}
			</div>
			{asking && <ChangeBudget store={store} onClose={() => setAsking(false)} />}
		</Notice>
	);
}
