import { useEffect, useMemo, useRef, useState } from "preact/hooks";
import { useAction } from "../api/index.ts";
import { Button, Checkbox, ErrorNotice, TextField } from "../ui/index.ts";
import type { Call } from "./calls.ts";
import type { Scene } from "./rows.tsx";
import { newKey } from "./store.ts";

interface Props {
	scene: Scene;
	call: Call;
}

/** Sends an answer. The same one has the same key each time, so a retry is not refused for the first try's success. */
function useAnswer({ scene, call }: Props, form: { current: HTMLElement | null }) {
	const keys = useMemo(() => new Map<string, string>(), []);
	return useAction(async (event: { type: string } & Record<string, unknown>) => {
		const key = keys.get(JSON.stringify(event)) ?? newKey();
		keys.set(JSON.stringify(event), key);
		const scroller = form.current?.closest<HTMLElement>(".session-scroll");
		const [stored] = await scene.store.send([event], key);
		// The form goes, and a keyboard should not have to start again from the top of the page.
		if (document.activeElement === document.body || form.current?.contains(document.activeElement))
			scroller?.focus({ preventScroll: true });
		call.answers[event.type === "user.tool_confirmation" ? "confirmation" : "result"].value ??= stored;
	});
}

// When one call is answered, the next may move under the pointer. The second half of a double click must not allow that.
const isRepeat = (click: MouseEvent) => click.detail > 1;

export function Confirm(props: Props) {
	const { scene, call } = props;
	const form = useRef<HTMLFormElement>(null);
	const answer = useAnswer(props, form);
	const [reason, setReason] = useTyped(call);
	const [pressed, setPressed] = useState("");
	const send = (result: string, more?: object) => {
		setPressed(result);
		answer.run({ type: "user.tool_confirmation", tool_use_id: call.event.id, result, ...more });
	};
	const takesReason = !["codex", "acp"].includes(scene.store.session.value.agent.runtime.type);
	return (
		<form
			ref={form}
			class="stack tight"
			onSubmit={(event) => {
				event.preventDefault();
				send("deny", reason.trim() ? { deny_message: reason.trim() } : {});
			}}
		>
			<ErrorNotice error={answer.error} />
			<div class="row">
				<Button
					variant="primary"
					icon="check"
					busy={answer.busy && pressed === "allow"}
					onClick={(click) => isRepeat(click) || send("allow")}
				>
					Allow
				</Button>
				<Button
					type="submit"
					variant="danger"
					busy={answer.busy && pressed === "deny"}
					onClick={(click) => isRepeat(click) && click.preventDefault()}
				>
					Deny
				</Button>
				{takesReason && (
					<input
						class="input"
						aria-label="Reason for denying"
						placeholder="If you deny it, say why (optional)"
						autocomplete="off"
						value={reason}
						onInput={(event) => setReason(event.currentTarget.value)}
					/>
				)}
			</div>
		</form>
	);
}

export function GiveResult(props: Props) {
	const form = useRef<HTMLFormElement>(null);
	const answer = useAnswer(props, form);
	const [text, setText] = useTyped(props.call);
	const [failed, setFailed] = useState(false);
	return (
		<form
			ref={form}
			class="stack tight"
			onSubmit={(event) => {
				event.preventDefault();
				const content = text ? [{ type: "text", text }] : [];
				answer.run({ type: "user.custom_tool_result", custom_tool_use_id: props.call.event.id, content, is_error: failed });
			}}
		>
			<TextField
				label="Result"
				hint="The session's client runs this tool. If none does, answer for it here."
				rows={2}
				mono
				value={text}
				onChange={setText}
			/>
			<ErrorNotice error={answer.error} />
			<div class="row spread">
				<Checkbox label="The call has failed" checked={failed} onChange={setFailed} />
				<Button type="submit" variant="primary" busy={answer.busy}>
					Send the result
				</Button>
			</div>
		</form>
	);
}

const typed = new WeakMap<Call, string>();

/** What has been typed for a call stays while its row is out of the document. */
function useTyped(call: Call) {
	const [text, setText] = useState(typed.get(call) ?? "");
	useEffect(() => void typed.set(call, text), [text]);
	return [text, setText] as const;
}
