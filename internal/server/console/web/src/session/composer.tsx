import { useEffect, useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { ApiError, messageOf, useAction } from "../api/index.ts";
import { href } from "../shell/router.ts";
import { Button, ErrorNotice, LinkButton, Notice } from "../ui/index.ts";
import { type Draft, draftName, keepDraft, readDraft } from "./draft.ts";
import { primaryThread } from "./events.ts";
import type { SessionProps } from "./slots.ts";
import { isBusy, newKey } from "./store.ts";

export function Composer({ store, thread }: SessionProps & { thread?: string }) {
	const archived = store.status.value === "terminated";
	return (
		<div class="session-foot">
			{thread && thread !== primaryThread(store.id) ? (
				<ThreadFoot store={store} id={thread} />
			) : store.steerable.value ? (
				<Box store={store} />
			) : (
				<p class="session-closed">
					{archived
						? "This session is archived, and takes no more messages."
						: "Your key is read-only. Sign in as a member to send messages."}
				</p>
			)}
		</div>
	);
}

/** Whether a failed send may have been stored all the same. */
const inDoubt = (error: unknown) => !(error instanceof ApiError) || error.status === 0 || error.status >= 500;

function Box({ store }: SessionProps) {
	const [draft, setDraft] = useState(() => readDraft(store.id));
	const [kept, setKept] = useState(true);
	// A send ends after more has been typed, or after the reader has left for another tab.
	const latest = useMemo(() => ({ draft, shown: true }), []);
	const area = useRef<HTMLTextAreaElement>(null);
	const show = (next: Draft) => {
		latest.draft = next;
		setDraft(next);
	};
	const change = (next: Draft) => {
		setKept(keepDraft(store.id, next));
		show(next);
		if (!latest.shown) dispatchEvent(new StorageEvent("storage", { key: draftName(store.id) }));
	};
	const current = () => (latest.shown ? latest.draft : readDraft(store.id));

	useEffect(() => {
		const changedElsewhere = ({ key }: StorageEvent) => key === draftName(store.id) && show(readDraft(store.id));
		addEventListener("storage", changedElsewhere);
		return () => {
			latest.shown = false;
			removeEventListener("storage", changedElsewhere);
		};
	}, []);

	useLayoutEffect(() => {
		if (!area.current || CSS.supports("field-sizing", "content")) return;
		area.current.style.height = "0";
		area.current.style.height = `${area.current.scrollHeight}px`;
	}, [draft.text]);

	const send = useAction(async () => {
		// What is in doubt is settled first, under its own key, whatever has been typed since.
		const earlier = latest.draft.sent;
		const sent = earlier ?? { text: latest.draft.text, key: newKey() };
		change({ ...latest.draft, sent });
		try {
			await store.send([{ type: "user.message", content: [{ type: "text", text: sent.text }] }], sent.key);
		} catch (error) {
			if (!earlier && !inDoubt(error)) change({ text: current().text });
			throw error;
		}
		const { text } = current();
		change({ text: text.startsWith(sent.text) ? text.slice(sent.text.length).trimStart() : text });
		store.spoke.value++;
	});
	const stop = useAction(() => store.send([{ type: "user.interrupt" }]));

	const busy = isBusy(store.status.value);
	const waits = store.feed.history.waiting.value.length > 0;
	const doubtful = draft.sent && !send.busy;
	const ready = draft.sent || draft.text.trim();
	const submit = (event: Event) => {
		event.preventDefault();
		if (ready) send.run();
		area.current?.focus();
	};
	const keyDown = (event: KeyboardEvent) => {
		// A phone's keyboard has no other way to start a line.
		const sends = event.ctrlKey || event.metaKey || !(event.shiftKey || event.altKey || matchMedia("(pointer: coarse)").matches);
		if (event.key === "Enter" && sends && !event.isComposing) submit(event);
	};
	return (
		<form class="stack tight" onSubmit={submit}>
			{doubtful ? (
				<Notice tone="danger">
					<div class="row spread">
						<span>
							Your message may not have arrived. Retry is safe: it never sends it twice.{" "}
							{send.error instanceof ApiError && messageOf(send.error)}
							{draft.sent?.text !== draft.text && <q class="session-sent truncate">{draft.sent?.text.slice(0, 200)}</q>}
						</span>
						<Button small onClick={() => change({ text: draft.text || (draft.sent?.text ?? "") })}>
							Do not retry
						</Button>
					</div>
				</Notice>
			) : (
				!inDoubt(send.error) && <ErrorNotice error={send.error} />
			)}
			<ErrorNotice error={stop.error} />
			{!kept && <Notice tone="warn">The browser has no room for this draft. Send or copy it before you leave this page.</Notice>}
			<div class="session-box">
				<textarea
					ref={area}
					rows={1}
					aria-label="Message"
					placeholder={waits ? "Queue a message…" : busy ? "Steer the agent…" : "Send a message…"}
					value={draft.text}
					onInput={(event) => change({ ...latest.draft, text: event.currentTarget.value })}
					onKeyDown={keyDown}
				/>
				{(busy || waits) && (
					<Button icon="stop" busy={stop.busy} title="Interrupt the turn, and kill what runs" onClick={() => stop.run()}>
						Stop
					</Button>
				)}
				<Button
					type="submit"
					variant="primary"
					icon={doubtful ? "refresh" : "send"}
					busy={send.busy}
					disabled={!ready}
					title="Enter sends, and Shift+Enter starts a line"
				>
					{doubtful ? "Retry" : busy ? "Steer" : "Send"}
				</Button>
			</div>
		</form>
	);
}

function ThreadFoot({ store, id }: SessionProps & { id: string }) {
	const thread = store.threads.value.find((each) => each.id === id);
	const stop = useAction(() => store.send([{ type: "user.interrupt", session_thread_id: id }]));
	// A harness's subagents stop only with the harness.
	const stoppable = store.steerable.value && isBusy(thread?.status) && thread?.agent.runtime.type === "builtin";
	return (
		<div class="stack tight">
			<ErrorNotice error={stop.error} />
			<div class="session-closed row spread">
				<span>A subagent takes its messages from the main thread.</span>
				<span class="row">
					{stoppable && (
						<Button small icon="stop" busy={stop.busy} onClick={() => stop.run()}>
							Stop this thread
						</Button>
					)}
					<LinkButton small icon="arrow-left" href={href("sessions", store.id)}>
						Main thread
					</LinkButton>
				</span>
			</div>
		</div>
	);
}
