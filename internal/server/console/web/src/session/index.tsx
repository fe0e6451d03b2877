import "./session.css";
import { useEffect, useMemo, useState } from "preact/hooks";
import { get, path, type Session, useLoad } from "../api/index.ts";
import { type AreaProps, href } from "../shell/router.ts";
import { Button, Card, CodeBlock, Empty, ErrorState, LinkButton, Loading, Page, Tabs } from "../ui/index.ts";
import { Composer } from "./composer.tsx";
import { Conversation } from "./conversation.tsx";
import { readDraft } from "./draft.ts";
import { Header } from "./header.tsx";
import { cards, type SessionProps, tabs } from "./slots.ts";
import { SessionStore } from "./store.ts";

export function SessionPage({ id, rest }: AreaProps & { id: string }) {
	// A session that has gone, or whose history is no longer the one that is shown, is loaded anew.
	const [round, setRound] = useState(0);
	const loaded = useLoad((signal) => get<Session>(path`/v1/sessions/${id}`, {}, signal), [id, round]);
	if (loaded.data) return <Open session={loaded.data} rest={rest} lost={() => setRound(round + 1)} />;
	if (loaded.loading) return <Loading />;
	const draft = readDraft(id).text;
	return (
		<Page title="Session" back={{ href: href("sessions"), label: "Sessions" }}>
			<ErrorState error={loaded.error} retry={loaded.reload} />
			{draft && (
				<Card title="Your draft, which has not been sent">
					<CodeBlock text={draft} />
				</Card>
			)}
		</Page>
	);
}

function Open({ session, rest, lost }: AreaProps & { session: Session; lost(): void }) {
	const store = useMemo(() => new SessionStore(session, lost), []);
	useEffect(() => () => store.close(), [store]);
	const [first, ...inside] = rest;
	const tab = tabs.find((each) => each.path === first);
	const talks = first === undefined || first === "threads";
	return (
		<div class="session" data-link={store.feed.link}>
			<Header store={store} />
			<Tabs
				label="Session"
				tabs={[
					{ label: "Transcript", href: href("sessions", store.id), current: talks, count: store.feed.history.waiting.value.length },
					...tabs.map((each) => ({ label: each.label, href: href("sessions", store.id, each.path), current: each === tab })),
				]}
			/>
			<Connection store={store} />
			{talks ? (
				<Conversation store={store} thread={inside[0]} />
			) : (
				<div class="session-tab">
					<div class="stack">
						{tab ? (
							<tab.view store={store} rest={inside} />
						) : (
							<Empty title="There is no such tab" action={<LinkButton href={href("sessions", store.id)}>Open the transcript</LinkButton>} />
						)}
					</div>
				</div>
			)}
			<div class="session-cards">
				{cards.map((Waiting) => (
					<Waiting key={Waiting} store={store} />
				))}
			</div>
			{talks && <Composer store={store} thread={inside[0]} />}
		</div>
	);
}

function Connection({ store: { feed } }: SessionProps) {
	return (
		<div role="status">
			{feed.link.value === "dropped" && feed.loaded.value && (
				<div class="session-offline tone-warn">
					<span class="spinner" />
					<span>The connection is lost. Reconnecting, and then you will see all that has happened.</span>
					<Button small onClick={() => feed.retry()}>
						Try now
					</Button>
				</div>
			)}
		</div>
	);
}
