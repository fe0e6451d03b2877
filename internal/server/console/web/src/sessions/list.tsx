import { type AgentSummary, can, get, getAll, type ListPage, type Query, type Session, useLoad, usePaged, usePoll } from "../api/index.ts";
import { href, route, setQuery } from "../shell/router.ts";
import { type Waiting, waiting } from "../shell/waiting.ts";
import {
	Badge,
	Button,
	type Column,
	Empty,
	formatCount,
	formatDuration,
	formatMoney,
	Icon,
	LinkButton,
	Load,
	Page,
	Pager,
	plural,
	Segmented,
	Table,
	Time,
} from "../ui/index.ts";
import { Welcome } from "./welcome.tsx";

const filters: { value: string; label: string; query: Query }[] = [
	{ value: "", label: "All", query: {} },
	{ value: "running", label: "Running", query: { statuses: ["running", "rescheduling"] } },
	{ value: "idle", label: "Idle", query: { statuses: ["idle"] } },
	{ value: "archived", label: "Archived", query: { statuses: ["terminated"], include_archived: true } },
];

const waits = (session: Session) => waiting.value.some((one) => one.session_id === session.id);

function Status({ session }: { session: Session }) {
	const { status, budget, usage } = session;
	if (waits(session))
		return (
			<Badge tone="warn" dot>
				Needs you
			</Badge>
		);
	if (status === "running")
		return (
			<Badge tone="info" dot="pulse">
				Running
			</Badge>
		);
	if (status === "rescheduling")
		return (
			<Badge tone="info" dot="pulse">
				Retrying
			</Badge>
		);
	if (status === "terminated") return <Badge>Archived</Badge>;
	if (budget && Number(usage.list_cost?.amount) >= Number(budget.max_list_cost.amount))
		return (
			<Badge tone="danger" dot>
				Budget spent
			</Badge>
		);
	return <Badge dot>Idle</Badge>;
}

function Tokens({ session: { usage } }: { session: Session }) {
	const cached =
		usage.cache_read_input_tokens + usage.cache_creation.ephemeral_5m_input_tokens + usage.cache_creation.ephemeral_1h_input_tokens;
	const parts = `${formatCount(usage.input_tokens)} in, ${formatCount(usage.output_tokens)} out, ${formatCount(cached)} through the cache`;
	return (
		<span class="sessions-tip" title={parts}>
			{formatCount(usage.input_tokens + usage.output_tokens + cached)}
		</span>
	);
}

function Cost({ session: { usage, budget } }: { session: Session }) {
	if (!usage.list_cost) return <span class="muted">No price</span>;
	return (
		<>
			{formatMoney(usage.list_cost)}
			{budget && <span class="muted"> / {formatMoney(budget.max_list_cost)}</span>}
		</>
	);
}

const columns: Column<Session>[] = [
	{
		title: "Session",
		cell: ({ id, title, agent }) => (
			<span class="sessions-name">
				<span class="truncate">{title || untitled(id)}</span>
				<span class="truncate muted small">
					{agent.name} · {agent.model.id}
				</span>
			</span>
		),
	},
	{ title: "Status", bareOnPhone: true, cell: (session) => <Status session={session} /> },
	{ title: "Tokens", end: true, minor: true, cell: (session) => <Tokens session={session} /> },
	{ title: "Cost", end: true, bareOnPhone: true, cell: (session) => <Cost session={session} /> },
	{
		title: "Active",
		end: true,
		minor: true,
		cell: ({ usage }) => <span class="muted">{usage.active_seconds ? formatDuration(usage.active_seconds) : "–"}</span>,
	},
	{
		title: "Updated",
		end: true,
		bareOnPhone: true,
		cell: (session) => (
			<span class="muted">
				<Time at={session.updated_at} />
			</span>
		),
	},
];

const untitled = (id: string) => `Untitled, …${id.slice(-6)}`;

function questions({ confirmations, approvals }: Waiting): string {
	const asked = [
		confirmations && `${plural(confirmations, "tool call")} to confirm`,
		approvals && `${plural(approvals, "connection")} to approve`,
	];
	return asked.filter(Boolean).join(", ");
}

/** They are above the list, since they may be on any of its pages. */
function WaitingSessions() {
	const all = waiting.value;
	if (all.length === 0) return null;
	return (
		<section class="sessions-waiting" aria-label="Sessions that wait">
			<h2>
				<Icon name="bell" />
				{all.length === 1 ? "1 session waits" : `${all.length} sessions wait`} for {can("member") ? "you" : "a member's answer"}
			</h2>
			<ul>
				{all.map((one) => (
					<li key={one.session_id}>
						<a class="row-link truncate" href={href("sessions", one.session_id)}>
							{one.title || untitled(one.session_id)}
						</a>
						<span class="muted small">{questions(one)}</span>
						<Icon name="chevron-right" />
					</li>
				))}
			</ul>
		</section>
	);
}

function AgentFilter({ chosen }: { chosen: string }) {
	const agents = useLoad((signal) => getAll<AgentSummary>("/v1/agents", {}, signal), []).data ?? [];
	return (
		<div class="select sessions-agent">
			<select class="input" aria-label="Agent" value={chosen} onChange={(event) => setQuery({ agent: event.currentTarget.value })}>
				<option value="">Every agent</option>
				{agents.map(({ id, name }) => (
					<option key={id} value={id}>
						{name}
					</option>
				))}
				{chosen && !agents.some(({ id }) => id === chosen) && <option value={chosen}>{chosen}</option>}
			</select>
		</div>
	);
}

export function SessionList() {
	const agent = route.value.query.get("agent") ?? "";
	const filter = filters.find(({ value }) => value === route.value.query.get("status"));
	const filtered = Boolean(agent || filter?.value);
	const sessions = usePaged<Session>("/v1/sessions", { ...filter?.query, agent_id: agent });
	usePoll(sessions, 2500);
	const none = !filtered && sessions.number === 1 && sessions.data?.length === 0;
	const fresh = useLoad(
		async (signal) =>
			none && (await get<ListPage<Session>>("/v1/sessions", { limit: 1, include_archived: true }, signal)).data.length === 0,
		[none],
	);
	if (fresh.data && can("member")) return <Welcome />;

	const start = can("member") && (
		<LinkButton variant="primary" icon="plus" href={href("sessions", "new")}>
			New session
		</LinkButton>
	);
	const empty = filtered ? (
		<Empty
			icon="search"
			title="No session matches"
			action={<Button onClick={() => setQuery({ status: "", agent: "" })}>Clear the filters</Button>}
		/>
	) : (
		<Empty icon="session" title="No sessions">
			{can("member")
				? "Start a new one, or look among the archived."
				: "They appear here as they start. Starting one needs a member's key."}
		</Empty>
	);
	return (
		<Page title="Sessions" actions={start}>
			<WaitingSessions />
			<div class="sessions-filters row spread">
				<Segmented label="Status" options={filters} value={filter?.value ?? ""} onChange={(status) => setQuery({ status })} />
				<AgentFilter chosen={agent} />
			</div>
			<Load from={sessions}>
				{(rows) =>
					rows.length === 0 ? (
						!fresh.loading && empty
					) : (
						<div class="sessions-list">
							<Table label="Sessions" columns={columns} rows={rows} rowKey={({ id }) => id} href={({ id }) => href("sessions", id)} />
						</div>
					)
				}
			</Load>
			<Pager of={sessions} />
		</Page>
	);
}
