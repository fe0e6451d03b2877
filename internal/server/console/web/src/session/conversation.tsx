import "./transcript.css";
import { useEffect, useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { messageOf } from "../api/index.ts";
import { href } from "../shell/router.ts";
import { Button, classes, Empty, ErrorState, Loading, plural } from "../ui/index.ts";
import { primaryThread } from "./events.ts";
import type { Feed } from "./feed.ts";
import { AgentMessage, RowView, type Scene } from "./rows.tsx";
import type { SessionProps } from "./slots.ts";
import { isBusy, statusIn } from "./store.ts";
import { Viewport } from "./viewport.ts";

export function Conversation({ store, thread }: SessionProps & { thread?: string }) {
	const child = thread === primaryThread(store.id) ? undefined : thread;
	return (
		<>
			<Threads store={store} current={child} />
			{child ? <ThreadTranscript key={child} store={store} thread={child} /> : <Transcript store={store} feed={store.feed} />}
		</>
	);
}

function Threads({ store, current }: SessionProps & { current?: string }) {
	const { history } = store.feed;
	const nav = useRef<HTMLElement>(null);
	const threads = store.threads.value;
	useEffect(() => {
		nav.current?.querySelector("[aria-current]")?.scrollIntoView({ block: "nearest", inline: "nearest" });
	}, [current, threads.length > 0]);
	if (threads.length === 0) return null;
	const asking = new Set(history.waiting.value.map((index) => history.row(index)?.event.session_thread_id));
	return (
		<nav ref={nav} class="session-threads" aria-label="Threads">
			<a href={href("sessions", store.id)} aria-current={current ? undefined : "page"}>
				Main thread
			</a>
			{threads.map(({ id, agent, status }) => {
				const [word, tone] = asking.has(id)
					? ["needs you", "warn"]
					: isBusy(status)
						? ["running", "accent"]
						: [status === "idle" ? "idle" : "ended", "neutral"];
				return (
					<a
						key={id}
						href={href("sessions", store.id, "threads", id)}
						aria-current={id === current ? "page" : undefined}
						class={`tone-${tone}`}
					>
						<span class={classes("dot", word === "running" && "pulse")} />
						<span class="truncate">{agent.name}</span> <span class="muted">{word}</span>
					</a>
				);
			})}
		</nav>
	);
}

function ThreadTranscript({ store, thread }: SessionProps & { thread: string }) {
	const feed = useMemo(() => store.openThread(thread), []);
	useEffect(() => () => feed.close(), [feed]);
	return <Transcript store={store} feed={feed} thread={thread} />;
}

function Transcript({ store, feed, thread }: Omit<Scene, "viewport">) {
	const scene = useMemo(() => ({ store, feed, thread, viewport: new Viewport(feed.history, () => void feed.loadEarlier()) }), []);
	return (
		<div class="session-talk">
			{feed.loaded.value ? (
				<Scroller scene={scene} />
			) : feed.error.value ? (
				<ErrorState error={feed.error.value} retry={() => feed.retry()} />
			) : (
				<Loading label="Loading the transcript" />
			)}
		</div>
	);
}

function Scroller({ scene }: { scene: Scene }) {
	const { store, viewport } = scene;
	const element = useRef<HTMLElement>(null);
	useLayoutEffect(() => {
		const detach = element.current ? viewport.attach(element.current) : undefined;
		viewport.settle();
		return detach;
	}, []);
	useEffect(() => store.spoke.subscribe(() => viewport.toEnd()), []);
	const keyDown = (event: KeyboardEvent) => {
		// The browser's own would go only as far as the rows that are in the document.
		if (event.target !== element.current || (event.key !== "Home" && event.key !== "End")) return;
		event.preventDefault();
		if (event.key === "End") viewport.toEnd();
		else void toStart(scene);
	};
	return (
		<>
			{/* biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, and a keyboard must reach it */}
			<section ref={element} class="session-scroll" aria-label="Transcript" tabIndex={0} onKeyDown={keyDown}>
				<div class="session-rows">
					<Earlier feed={scene.feed} />
					<Rows scene={scene} />
					<Tail scene={scene} />
				</div>
			</section>
			<Jumps scene={scene} focus={() => element.current?.focus({ preventScroll: true })} />
		</>
	);
}

async function toStart({ feed, viewport }: Scene) {
	await feed.loadEarlierWhile(() => true);
	viewport.toRow(feed.history.first.peek());
}

function Earlier({ feed }: { feed: Feed }) {
	if (!feed.earlierPage.value) return null;
	return (
		<div class="session-earlier">
			{feed.error.value ? (
				<>
					<span role="alert">Earlier events could not be loaded. {messageOf(feed.error.value)}</span>
					<Button small onClick={() => feed.retry()}>
						Try again
					</Button>
				</>
			) : (
				"Loading earlier events…"
			)}
		</div>
	);
}

function Rows({ scene }: { scene: Scene }) {
	const { feed, viewport } = scene;
	const [from, to] = [viewport.from.value, viewport.to.value];
	// A page may add no row at all, and then the next is wanted.
	const page = feed.error.value ? undefined : feed.earlierPage.value;
	useLayoutEffect(() => viewport.settle(), [from, to, page, feed.history.first.value]);
	if (from === to && !feed.earlierPage.value) {
		return (
			<Empty icon="session" title="No messages yet">
				{scene.store.steerable.value && !scene.thread
					? `Tell ${scene.store.session.value.agent.name} what to do. You will see each step here, and can steer or stop it.`
					: "What is said and done will appear here."}
			</Empty>
		);
	}
	return (
		<>
			{Array.from({ length: to - from }, (_, i) => (
				<RowView key={from + i} scene={scene} index={from + i} />
			))}
		</>
	);
}

/** What is under way, after the last row. */
function Tail({ scene: { store, feed, thread, viewport } }: { scene: Scene }) {
	const { history } = feed;
	if (viewport.to.value < history.end.value) return null;
	const preview = history.preview.value?.parts.join("\n\n");
	if (preview) return <AgentMessage text={preview} growing />;
	const status = thread ? statusIn(history.status.value) : store.status.value;
	if (!isBusy(status) || feed.link.value === "dropped") return null;
	const doing = status === "rescheduling" ? "Waiting to try again" : history.model.value === "thinking" ? "Thinking" : "Working";
	return (
		<div class="session-working">
			<span class="dot pulse" />
			{doing}…
		</div>
	);
}

function Jumps({ scene, focus }: { scene: Scene; focus(): void }) {
	const { viewport, feed } = scene;
	const { history } = feed;
	const [starting, setStarting] = useState(false);
	const waiting = history.waiting.value;
	const unseen = waiting.some((index) => viewport.shows(index)) ? undefined : waiting[0];
	const away = !viewport.following.value;
	const fresh = away ? history.end.value - viewport.left.value : 0;
	const go = (move: () => void) => () => {
		focus(); // the button is about to go
		move();
	};
	const start = () => {
		setStarting(true);
		void toStart(scene).then(() => setStarting(false));
	};
	return (
		<div class="session-jumps">
			{unseen !== undefined && (
				<Button small icon="bell" class="session-jump-waiting" onClick={go(() => viewport.toRow(unseen))}>
					{plural(waiting.length, "call waits", "calls wait")} for you
				</Button>
			)}
			{away && <Button small icon="arrow-up" label="Go to the start" busy={starting} onClick={start} />}
			{away && (
				<Button small icon="arrow-down" onClick={go(() => viewport.toEnd())}>
					{fresh > 0 ? `Latest (${fresh.toLocaleString("en")} new)` : "Latest"}
				</Button>
			)}
		</div>
	);
}
