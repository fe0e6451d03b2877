import { can, usePaged } from "../api/index.ts";
import { ArchivedSwitch, Named, Needs, NoSuchPage, showsArchived } from "../forms/parts.tsx";
import { type AreaProps, href } from "../shell/router.ts";
import { Badge, type Column, Empty, LinkButton, Load, Page, Pager, plural, Table, Time } from "../ui/index.ts";
import { EnvironmentPage } from "./detail.tsx";
import { EditEnvironment } from "./editor.tsx";
import { type Environment, type Networking, placeLabels } from "./types.ts";

export function Environments({ rest: [id, view] }: AreaProps) {
	if (!id) return <EnvironmentList />;
	if (id === "new" || view === "edit") {
		return (
			<Needs least="member" title="Environments">
				<EditEnvironment key={id} id={id === "new" ? undefined : id} />
			</Needs>
		);
	}
	return view ? <NoSuchPage /> : <EnvironmentPage key={id} id={id} />;
}

function reach(network?: Networking): string {
	if (!network) return "Each worker's policy";
	if (network.type === "unrestricted") return "Unrestricted";
	const hosts = network.allowed_hosts?.length ?? 0;
	const parts = [
		hosts > 0 && plural(hosts, "host"),
		network.allow_package_managers && "package registries",
		network.allow_mcp_servers && "MCP servers",
	];
	const listed = parts.filter(Boolean).join(", ");
	if (network.ask_unlisted) return listed ? `Asks, except for ${listed}` : "Asks for each host";
	return listed ? `Only ${listed}` : "None";
}

const columns: Column<Environment>[] = [
	{ title: "Name", cell: (e) => <Named name={e.name} about={e.description} badge={e.archived_at && <Badge>Archived</Badge>} /> },
	{ title: "Runs", cell: (e) => placeLabels[e.config.type] },
	{ title: "Network", cell: (e) => reach(e.config.networking) },
	{ title: "Changed", minor: true, cell: (e) => <Time at={e.updated_at} /> },
];

function EnvironmentList() {
	const all = usePaged<Environment>("/v1/environments", { include_archived: showsArchived() });
	const create = can("member") && (
		<LinkButton variant="primary" icon="plus" href={href("environments", "new")}>
			New environment
		</LinkButton>
	);
	return (
		<Page title="Environments" description="Where a session's sandbox runs, and what it may reach." actions={create}>
			<ArchivedSwitch />
			<Load from={all}>
				{(rows) =>
					rows.length === 0 ? (
						<Empty icon="environment" title="No environments yet">
							{create
								? "Every session needs one. Choose New environment, and say which hosts it may reach."
								: "A member or an admin can create one."}
						</Empty>
					) : (
						<Table label="Environments" columns={columns} rows={rows} rowKey={(e) => e.id} href={(e) => href("environments", e.id)} />
					)
				}
			</Load>
			<Pager of={all} />
		</Page>
	);
}
