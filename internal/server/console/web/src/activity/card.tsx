import { useEffect, useRef, useState } from "preact/hooks";
import { get, messageOf, useAction } from "../api/index.ts";
import type { SessionProps } from "../session/slots.ts";
import { href } from "../shell/router.ts";
import { Button, formatDuration, Icon, plural, toast, Visible } from "../ui/index.ts";
import { useLive } from "./live.ts";
import { type Answer, type Approval, approvals, change, targetOf } from "./types.ts";

/** How long a question that nobody has answered stays on show. */
const lingers = 5 * 60_000;
/** A click that was meant for the question before must not answer the next. */
const settling = 500;

/** One question at a time, those that wait first. */
export function ApprovalCard({ store }: SessionProps) {
	const [dismissed, setDismissed] = useState<string[]>([]);
	const place = useRef<HTMLDivElement>(null);
	const { data } = useLive(
		store,
		async (signal) => {
			const list = async (statuses: string) =>
				(await get<{ data: Approval[] }>(approvals, { session_id: store.id, statuses, limit: 16 }, signal)).data;
			const waiting = await list("waiting");
			return waiting.length > 0 ? waiting.reverse() : list("unanswered");
		},
		1200,
	);
	const open = (data ?? []).filter(
		(each) => each.status === "waiting" || (Date.parse(each.expires_at) + lingers > Date.now() && !dismissed.includes(each.expires_at)),
	);
	const first = store.status.value === "terminated" ? undefined : open[0];
	// The buttons are about to go, and the next question's must not get the keyboard.
	const leave = () => place.current?.focus({ preventScroll: true });
	const dismiss = () => {
		leave();
		setDismissed([...dismissed, ...open.map((each) => each.expires_at)]);
	};
	return (
		<div ref={place} class="activity-place" tabIndex={-1} aria-live="polite">
			{first && <Question key={first.id} store={store} approval={first} others={open.length - 1} leave={leave} dismiss={dismiss} />}
		</div>
	);
}

function Question(props: SessionProps & { approval: Approval; others: number; leave(): void; dismiss(): void }) {
	const { store, approval, others } = props;
	const waits = approval.status === "waiting";
	return (
		<section class={`activity-question tone-${waits ? "warn" : "neutral"}`} aria-label="Network approval">
			<Icon name="globe" size={18} />
			<div class="activity-asked">
				<div>
					{approval.source === "web_fetch" ? "web_fetch" : "The sandbox"} {waits ? "wants" : "wanted"} to connect to
				</div>
				<strong class="mono">
					<Visible text={targetOf(approval)} />
				</strong>
				{approval.secrets.length > 0 && (
					<div class="activity-carries">
						<Icon name="key" size={14} />
						<span>
							{approval.source === "web_fetch" ? "Your answer holds for the sandbox too, which" : "It"} could send{" "}
							<Visible text={approval.secrets.join(", ")} /> there.
						</span>
					</div>
				)}
				<div class="muted small">
					{waits ? <Countdown until={approval.expires_at} /> : "Nobody answered, so it was denied. An answer now holds for its next try."}{" "}
					{others > 0 && <a href={href("sessions", store.id, "network")}>{plural(others, "more host")}</a>}
				</div>
			</div>
			{!waits && <Button small variant="ghost" icon="close" label="Dismiss the question" onClick={props.dismiss} />}
			<div class="activity-answers row">
				{store.steerable.value ? (
					<Answers approval={approval} before={props.leave} />
				) : (
					<span class="muted small">Your key is read-only. A member's key can answer.</span>
				)}
			</div>
		</section>
	);
}

function Countdown({ until }: { until: string }) {
	const [now, setNow] = useState(Date.now());
	useEffect(() => {
		const timer = setInterval(() => setNow(Date.now()), 1000);
		return () => clearInterval(timer);
	}, []);
	const left = Math.ceil((Date.parse(until) - now) / 1000);
	return (
		<span aria-live="off">
			The environment does not list it. With no answer it is denied{" "}
			{left < 1 ? "soon" : `in ${left < 60 ? `${left} s` : formatDuration(left)}`}.
		</span>
	);
}

const choices: [Answer, label: string, done: string][] = [
	["once", "Allow once", "is allowed once"],
	["session", "Allow for this session", "is allowed for this session"],
	["deny", "Deny", "is denied for this session"],
];

export function Answers({ approval, before }: { approval: Approval; before?(): void }) {
	const [ready, setReady] = useState(false);
	useEffect(() => {
		const timer = setTimeout(() => setReady(true), settling);
		return () => clearTimeout(timer);
	}, []);
	const action = useAction(async (answer: Answer, done: string) => {
		before?.();
		await change(approval, answer).then(
			() => toast(`${targetOf(approval)} ${done}.`),
			(error: unknown) => toast(`Your answer was not taken. ${messageOf(error)}`, "danger"),
		);
	});
	return (
		<>
			{choices.map(([answer, label, done]) => (
				<Button
					key={answer}
					small
					variant={answer === "once" && before && approval.status === "waiting" ? "primary" : undefined}
					disabled={!ready || action.busy}
					onClick={() => action.run(answer, done)}
				>
					{label}
				</Button>
			))}
		</>
	);
}
