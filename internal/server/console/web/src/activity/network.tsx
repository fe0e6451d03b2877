import { useState } from "preact/hooks";
import { can, get, getAll, messageOf, path, post, useAction, useGet } from "../api/index.ts";
import type { Environment } from "../environments/types.ts";
import type { SessionProps } from "../session/slots.ts";
import { href } from "../shell/router.ts";
import { Badge, Button, Empty, FormDialog, Load, Segmented, Time, type Tone, toast, Visible } from "../ui/index.ts";
import { Answers } from "./card.tsx";
import { useLive } from "./live.ts";
import { Rows, sentence, Target, tallyColumns } from "./parts.tsx";
import { type Approval, approvals, change, type HostUse, latestFirst, targetOf } from "./types.ts";

export function Network({ store }: SessionProps) {
	const environment = useGet<Environment>(path`/v1/environments/${store.session.value.environment_id}`);
	const loaded = useLive(
		store,
		(signal) =>
			Promise.all([
				getAll<HostUse>(path`/v1/paddock/sessions/${store.id}/hosts`, { limit: 1000 }, signal),
				getAll<Approval>(approvals, { session_id: store.id, limit: 1000 }, signal),
			]),
		2000,
	);
	const elsewhere = environment.data?.config.type === "self_hosted";
	return (
		<Load from={loaded}>
			{([hosts, questions]) => (
				<>
					{environment.data && <Setting store={store} environment={environment.data} />}
					{questions.length > 0 && <Questions store={store} questions={questions} />}
					{hosts.length > 0 && <Hosts hosts={hosts} environment={environment.data} changed={environment.set} />}
					{hosts.length + questions.length === 0 && (
						<Empty icon="globe" title="No connections yet">
							{elsewhere
								? "Only the server's own connections to MCP servers will be listed here."
								: "Each host that this session reaches or is denied will be listed here, with the rule that decided."}
						</Empty>
					)}
				</>
			)}
		</Load>
	);
}

function Setting({ store, environment }: SessionProps & { environment: Environment }) {
	const network = environment.config.networking;
	const own = store.session.value.metadata.paddock_ask_unlisted;
	const asks = own === undefined ? network?.ask_unlisted : own === "true";
	return (
		<p class="muted">
			The environment <a href={href("environments", environment.id)}>{environment.name}</a>{" "}
			{!network
				? "runs its tools on your workers, whose connections this server does not see."
				: network.type === "unrestricted"
					? "allows all that the server's policy does."
					: `is limited. A host that it does not list is ${asks ? "put to a person" : "denied"}.`}
		</p>
	);
}

const results: Record<HostUse["result"], [string, Tone]> = {
	reached: ["Reached", "ok"],
	denied: ["Denied", "danger"],
	failed: ["Failed", "warn"],
};

const sources: Record<string, string> = { web_fetch: "by web_fetch", mcp: "as an MCP server", repository: "to clone a repository" };

const deciders: Record<string, string> = {
	environment: "The environment",
	server_policy: "The server's policy",
	approval: "A person",
	agent: "The agent's settings",
	resource: "The session's resources",
	gateway: "The gateway's checks",
};

function Grounds({ use }: { use: HostUse }) {
	const asked = use.decided_by === "approval";
	return (
		<div class="activity-grounds">
			<div>
				{asked && use.rule === "unanswered" ? "No answer" : (deciders[use.decided_by] ?? "Various rules")}{" "}
				{use.rule && !asked && <code>{use.rule}</code>}
			</div>
			{use.reason && (
				<div class="muted small">
					<Visible text={sentence(use.reason)} />
				</div>
			)}
			{use.remedy && (
				<div class="small">
					<Visible text={use.remedy} />
				</div>
			)}
		</div>
	);
}

function Hosts({ hosts, environment, changed }: { hosts: HostUse[]; environment?: Environment; changed(to: Environment): void }) {
	const [result, setResult] = useState("all");
	const [adding, setAdding] = useState<string>();
	const having = (wanted: string) => hosts.filter((use) => wanted === "all" || use.result === wanted);
	const options = [["all", "All"], ...Object.entries(results).map(([value, [label]]) => [value, label])]
		.map(([value = "", label]) => ({ value, label: `${label} ${having(value).length}` }))
		.filter(({ value }) => having(value).length > 0);
	const network = environment?.archived_at ? undefined : environment?.config.networking;
	const offer = (use: HostUse) => {
		const unlisted = use.result === "denied" && (use.decided_by === "environment" || use.rule === "unanswered");
		if (!unlisted || network?.type !== "limited") return null;
		if (network.allowed_hosts?.includes(use.target)) return <Badge tone="ok">Now listed</Badge>;
		return (
			can("member") && (
				<Button small aria-label={`Add ${use.target} to the environment`} onClick={() => setAdding(use.target)}>
					Add…
				</Button>
			)
		);
	};
	return (
		<section class="stack">
			<div class="row spread">
				<h2>Hosts</h2>
				{options.length > 2 && <Segmented label="Result" value={result} options={options} onChange={setResult} />}
			</div>
			<Rows<HostUse>
				label="Hosts"
				rows={having(result).sort(latestFirst)}
				rowKey={(use) => [use.target, use.result, use.source, use.decided_by, use.rule].join(" ")}
				columns={[
					{
						title: "Host",
						cell: (use) => (
							<>
								<Target use={use} />
								{sources[use.source] && <div class="muted small">{sources[use.source]}</div>}
							</>
						),
					},
					{ title: "Result", cell: (use) => <Badge tone={results[use.result][1]}>{results[use.result][0]}</Badge> },
					{ title: "Decided by", cell: (use) => <Grounds use={use} /> },
					...tallyColumns,
					{ title: "Actions", bare: true, end: true, cell: offer },
				]}
			/>
			{adding && environment && <Add target={adding} environment={environment} changed={changed} close={() => setAdding(undefined)} />}
		</section>
	);
}

function Add(props: { target: string; environment: Environment; changed(to: Environment): void; close(): void }) {
	async function add() {
		const address = path`/v1/environments/${props.environment.id}`;
		const { networking } = (await get<Environment>(address)).config; // it may have changed since the tab was opened
		if (networking?.type !== "limited") throw new Error("The environment is no longer limited, so it needs no list.");
		const allowed_hosts = [...new Set([...(networking.allowed_hosts ?? []), props.target])];
		props.changed(await post<Environment>(address, { config: { type: "cloud", networking: { type: "limited", allowed_hosts } } }));
		toast("Added. The session has the change from its next turn.");
	}
	return (
		<FormDialog title="Add a host to the environment" submit="Add the host" onSubmit={add} onClose={props.close}>
			<p>
				Every session of <strong>{props.environment.name}</strong> may then connect to{" "}
				<strong class="mono activity-target">
					<Visible text={props.target} />
				</strong>
				, from its next turn.
			</p>
			<p class="muted">Their sandboxes start anew for that. Files are kept, and running processes end.</p>
		</FormDialog>
	);
}

const states: Record<string, [string, Tone]> = {
	waiting: ["Waiting", "warn"],
	unanswered: ["Not answered", "neutral"],
	withdrawn: ["Withdrawn", "neutral"],
	once: ["Allowed once", "ok"],
	session: ["Allowed for this session", "ok"],
	deny: ["Denied", "danger"],
};

function State({ of }: { of: Approval }) {
	const [label, tone] = states[of.status === "answered" ? (of.answer ?? "") : of.status] ?? [of.status, "neutral"];
	return <Badge tone={tone}>{label}</Badge>;
}

function Questions({ store, questions }: SessionProps & { questions: Approval[] }) {
	const withdraw = useAction((approval: Approval) =>
		change(approval, "withdraw").then(
			() => toast(`The session will ask about ${targetOf(approval)} again.`),
			(error: unknown) => toast(messageOf(error), "danger"),
		),
	);
	const actions = (each: Approval) =>
		!store.steerable.value ? null : each.answer === null ? (
			<div class="row activity-actions">
				<Answers approval={each} />
			</div>
		) : each.status === "answered" && each.answer !== "once" ? (
			<Button small aria-label={`Withdraw the answer on ${targetOf(each)}`} onClick={() => withdraw.run(each)}>
				Withdraw
			</Button>
		) : null;
	// Rows move as the session goes on, so buttons that have moved are made anew, and wait a moment.
	const layout = questions[0]?.id;
	return (
		<section class="stack">
			<h2>Questions</h2>
			<Rows
				label="Questions"
				first={5}
				rows={questions}
				rowKey={(each) => `${each.id} ${layout}`}
				columns={[
					{
						title: "Host",
						cell: (each) => (
							<>
								<span class="mono activity-target">
									<Visible text={targetOf(each)} />
								</span>
								{each.secrets.length > 0 && (
									<div class="muted small">
										could be sent <Visible text={each.secrets.join(", ")} />
									</div>
								)}
							</>
						),
					},
					{ title: "Answer", cell: (each) => <State of={each} /> },
					{ title: "When", cell: (each) => <Time at={each.answered_at ?? each.created_at} /> },
					{ title: "Actions", bare: true, end: true, cell: actions },
				]}
			/>
		</section>
	);
}
