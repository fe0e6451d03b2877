// MCP Apps, each under the call of its tool.
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { messageOf, useLoad } from "../api/index.ts";
import type { Call } from "../session/calls.ts";
import type { SessionProps } from "../session/slots.ts";
import { Button, Icon, Loading, Notice, Visible } from "../ui/index.ts";
import { type App, type AppMark, type AppResource, getApp, readResource } from "./api.ts";
import { CallsDialog } from "./calls.tsx";
import { Host } from "./host.ts";
import { QuestionCard } from "./question.tsx";
import "./apps.css";

const firstHeight = 160;

// These outlast a row, which goes when it is far from the view. An app that was closed has the fault for which it was, or "".
const closed = new Map<string, string>();
const heights = new Map<string, number>();

export function AppUnderCall({ store, call }: SessionProps & { call: Call }) {
	const result = call.answers.result.value as { app?: AppMark; mcp_tool_use_id?: string } | undefined;
	if (!result?.app || !result.mcp_tool_use_id) return null;
	if (result.app.error) {
		return (
			<div class="apps-missing">
				<Notice tone="warn">This tool's app cannot be shown: {result.app.error}.</Notice>
			</div>
		);
	}
	const id = result.mcp_tool_use_id;
	return <AppCard key={id} id={id} session={store.id} server={call.event.mcp_server_name ?? ""} uri={result.app.resource_uri} />;
}

interface AppProps {
	id: string;
	session: string;
	server: string;
	uri: string;
}

function AppCard(props: AppProps) {
	const [fault, setFault] = useState(closed.get(props.id));
	const [listing, setListing] = useState(false);
	const isOpen = fault === undefined;
	function set(next: string | undefined): void {
		if (next === undefined) closed.delete(props.id);
		else closed.set(props.id, next);
		setFault(next);
	}
	return (
		<fieldset class="apps-card" aria-label={`App of ${props.server}`}>
			<div class="apps-bar">
				<Icon name="monitor" />
				<span class="truncate" title={props.uri}>
					App from{" "}
					<strong>
						<Visible text={props.server} />
					</strong>
				</span>
				<Button small variant="ghost" onClick={() => setListing(true)}>
					Calls
				</Button>
				<Button small variant="ghost" onClick={() => set(isOpen ? "" : undefined)}>
					{isOpen ? "Close" : "Open"}
				</Button>
			</div>
			{isOpen && <OpenApp {...props} ended={(why) => set(why ?? "")} />}
			{fault && (
				<p class="apps-note apps-trouble" role="alert">
					This app was closed, because {fault}.
				</p>
			)}
			{listing && <CallsDialog session={props.session} onClose={() => setListing(false)} />}
		</fieldset>
	);
}

type Ended = (fault?: string) => void;

function OpenApp({ id, session, uri, ended }: AppProps & { ended: Ended }) {
	const address = { id, session_id: session };
	const { data, error, loading, reload } = useLoad(
		(signal) => Promise.all([getApp(address, signal), readResource(address, uri, signal)]),
		[id],
	);
	if (data) return <Frame app={data[0]} resource={data[1]} ended={ended} />;
	if (error && !loading) {
		return (
			<div class="apps-note apps-trouble row spread" role="alert">
				The app could not be loaded. {messageOf(error)}
				<Button small icon="refresh" onClick={reload}>
					Try again
				</Button>
			</div>
		);
	}
	return (
		<div class="apps-stage" style={{ height: `${heights.get(id) ?? firstHeight}px` }}>
			<Loading label="Loading the app" />
		</div>
	);
}

function Frame({ app, resource, ended }: { app: App; resource: AppResource; ended: Ended }) {
	const stage = useRef<HTMLDivElement>(null);
	const [host, setHost] = useState<Host>();
	useLayoutEffect(() => {
		const made = new Host(app, resource, ended);
		stage.current?.append(made.frame);
		setHost(made);
		return () => void made.leave();
	}, []);
	const [question, ...waiting] = host?.questions.value ?? [];
	// An app must not move a question's buttons under the pointer.
	const height = host?.height.value;
	if (height && !question) heights.set(app.id, height);
	const withheld = [...resource.domains, ...resource.permissions];
	return (
		<>
			<div class="apps-stage" ref={stage} style={{ height: `${heights.get(app.id) ?? firstHeight}px` }} />
			{host && question && <QuestionCard key={question.number} question={question} waiting={waiting.length} frame={host.frame} />}
			{!question && host?.trouble.value && <p class="apps-note apps-trouble">The app's last request has failed: {host.trouble.value}</p>}
			<p class="apps-note">
				What is in the frame comes from that server, not from Paddock. Enter no key there.
				{withheld.length > 0 && (
					<>
						{" "}
						Apps get no network and no devices, so parts may be missing. This one asks for <Visible text={withheld.join(", ")} />.
					</>
				)}
			</p>
		</>
	);
}
