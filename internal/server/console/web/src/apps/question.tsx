import { useEffect, useRef, useState } from "preact/hooks";
import { Button, InOrder, Visible } from "../ui/index.ts";
import type { Question } from "./host.ts";

/** An app chooses when a question appears, so a click that was meant for something else must not answer it. */
const armingTime = 700;

/** Indenting makes what is deeply nested grow by its square. */
function shown(input: unknown): string {
	const compact = JSON.stringify(input);
	const indented = compact.length <= 2000 && JSON.stringify(input, null, 2);
	return indented && indented.length <= 4000 ? indented : compact;
}

function wording(question: Question) {
	switch (question.kind) {
		case "call":
			return {
				title: "The app asks to call ",
				name: question.call.name,
				text: shown(question.call.input),
				yes: "Allow call",
			};
		case "link":
			return { title: "The app asks to open ", name: question.url.host || "an email", text: question.url.href, yes: "Open link" };
		case "message":
			return { title: "The app asks to send this to the agent, as your message", name: "", text: question.text, yes: "Send message" };
	}
}

/** It stands outside the frame, where an app cannot draw, and never takes the focus. All of its text is in the page's flow. */
export function QuestionCard({ question, waiting, frame }: { question: Question; waiting: number; frame: HTMLElement }) {
	const [armed, setArmed] = useState(false);
	const buttons = useRef<HTMLDivElement>(null);
	useEffect(() => {
		if (document.activeElement === frame) buttons.current?.scrollIntoView({ block: "nearest" });
		const timer = setTimeout(() => setArmed(true), armingTime);
		return () => clearTimeout(timer);
	}, []);
	const { title, name, text, yes } = wording(question);
	return (
		<fieldset class="apps-question" aria-label="The app's request">
			<p role="alert">
				{title}
				<strong class="mono">
					<Visible text={name} />
				</strong>
			</p>
			{text !== "{}" && (
				<pre>
					<InOrder text={text} />
				</pre>
			)}
			<div class="row" ref={buttons}>
				<Button small variant="primary" disabled={!armed} onClick={() => question.answer(true)}>
					{yes}
				</Button>
				<Button small onClick={() => question.answer(false)}>
					Decline
				</Button>
				{waiting > 0 && <span class="muted small">{waiting} more after this</span>}
			</div>
		</fieldset>
	);
}
