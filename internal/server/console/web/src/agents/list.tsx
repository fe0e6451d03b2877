import { can, usePaged, withQuery } from "../api/index.ts";
import { ArchivedSwitch, Named, showsArchived } from "../forms/parts.tsx";
import { href } from "../shell/router.ts";
import { Badge, type Column, Empty, LinkButton, Load, Page, Pager, Table, Time } from "../ui/index.ts";
import { type Agent, runtimeLabel } from "./types.ts";

export const startAddress = (agent: Agent) => withQuery(href("sessions", "new"), { agent: agent.id });

const columns: Column<Agent>[] = [
	{
		title: "Name",
		cell: (agent) => <Named name={agent.name} about={agent.description} badge={agent.archived_at && <Badge>Archived</Badge>} />,
	},
	{ title: "Model", cell: (agent) => <span class="mono">{agent.model.id}</span> },
	{ title: "Runtime", minor: true, cell: (agent) => runtimeLabel(agent.runtime.type) },
	{ title: "Version", cell: (agent) => agent.version },
	{ title: "Changed", minor: true, cell: (agent) => <Time at={agent.updated_at} /> },
];

const start: Column<Agent> = {
	title: "Actions",
	bare: true,
	end: true,
	minor: true,
	cell: (agent) =>
		!agent.archived_at && (
			<LinkButton small variant="ghost" icon="play" href={startAddress(agent)} label={`Start a session with ${agent.name}`} />
		),
};

export function AgentList() {
	const agents = usePaged<Agent>("/v1/agents", { include_archived: showsArchived() });
	const create = can("member") && (
		<LinkButton variant="primary" icon="plus" href={href("agents", "new")}>
			New agent
		</LinkButton>
	);
	return (
		<Page title="Agents" description="A model with its instructions and tools. Each change makes a new version." actions={create}>
			<ArchivedSwitch />
			<Load from={agents}>
				{(rows) =>
					rows.length === 0 ? (
						<Empty icon="agent" title="No agents yet">
							{create ? "Choose New agent, pick a model, and start a session with it." : "A member or an admin can create one."}
						</Empty>
					) : (
						<Table
							label="Agents"
							columns={create ? [...columns, start] : columns}
							rows={rows}
							rowKey={(a) => a.id}
							href={(a) => href("agents", a.id)}
						/>
					)
				}
			</Load>
			<Pager of={agents} />
		</Page>
	);
}
