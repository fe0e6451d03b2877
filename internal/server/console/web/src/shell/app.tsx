import "./shell.css";
import { effect } from "@preact/signals";
import { useEffect, useErrorBoundary, useLayoutEffect, useRef } from "preact/hooks";
import { me, messageOf } from "../api/index.ts";
import { SessionPage } from "../session/index.tsx";
import { Button, Empty, ErrorState, LinkButton, Loading, Page, Toasts } from "../ui/index.ts";
import { resume, resuming } from "./account.ts";
import { areas } from "./areas.ts";
import { href, pageTitle, route } from "./router.ts";
import { Shortcuts } from "./shortcuts.tsx";
import { Sidebar } from "./sidebar.tsx";
import { Gate, SignIn } from "./signin.tsx";
import { waiting, watchWaiting } from "./waiting.ts";

effect(() => {
	const count = waiting.value.length;
	document.title = `${count ? `(${count}) ` : ""}${pageTitle.value ? `${pageTitle.value} · ` : ""}Paddock`;
	document.querySelector("link[rel=icon]")?.setAttribute("href", count ? "/console/icon-waiting.svg" : "/console/icon.svg");
});

function View() {
	const [first = "sessions", ...rest] = route.value.parts;
	const [id, ...inside] = rest;
	if (first === "sessions" && id && id !== "new") return <SessionPage key={id} id={id} rest={inside} />;
	const area = areas.find(({ path }) => path === first);
	if (area) return <area.view rest={rest} />;
	return (
		<Page title="Not found">
			<Empty icon="search" title="There is no such page" action={<LinkButton href={href("sessions")}>Go to the sessions</LinkButton>}>
				Check the address, or choose from the menu.
			</Empty>
		</Page>
	);
}

/** A fault in one view leaves the menu working. */
function GuardedView() {
	const [error, reset] = useErrorBoundary((cause) => console.error(cause));
	useEffect(() => {
		if (error) reset();
	}, [route.value]);
	if (!error) return <View />;
	return (
		<Page title="Something has gone wrong">
			<Empty icon="alert" title="This page could not be shown" action={<Button onClick={() => location.reload()}>Load it again</Button>}>
				Your sessions are not affected. The cause was: {messageOf(error)}
			</Empty>
		</Page>
	);
}

function Shell() {
	const main = useRef<HTMLElement>(null);
	const { parts } = route.value;
	useEffect(watchWaiting, []);
	// As after a real load, a new page starts at its top, and the keyboard in it.
	useLayoutEffect(() => {
		main.current?.scrollTo(0, 0);
		if (!main.current?.contains(document.activeElement)) main.current?.focus();
	}, [parts.join("/")]);
	return (
		<div class="shell">
			<button type="button" class="button skip" onClick={() => main.current?.focus()}>
				Skip the menu
			</button>
			<Sidebar />
			<main id="main" ref={main} tabIndex={-1}>
				<GuardedView />
			</main>
			<Shortcuts />
			<Toasts />
		</div>
	);
}

export function App() {
	if (me.value) return <Shell key={me.value.id} />;
	if (!resuming.value) return <SignIn />;
	return <Gate>{resuming.value.error ? <ErrorState error={resuming.value.error} retry={() => void resume()} /> : <Loading />}</Gate>;
}
