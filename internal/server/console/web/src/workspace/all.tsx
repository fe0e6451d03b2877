import { useState } from "preact/hooks";
import { me, post, usePaged } from "../api/index.ts";
import { TextAt } from "../forms/fields.tsx";
import { FieldsDialog } from "../forms/form.tsx";
import { Named, ShownOnce } from "../forms/parts.tsx";
import type { NewKey } from "../keys/create.tsx";
import { href } from "../shell/router.ts";
import { Badge, Button, type Column, formatBytes, Load, Page, Pager, Table, Time } from "../ui/index.ts";
import { dollars, type Workspace } from "./types.ts";

const columns: Column<Workspace>[] = [
	{ title: "Name", cell: ({ name }) => <Named name={name} badge={name === me.value?.workspace && <Badge tone="accent">Yours</Badge>} /> },
	{ title: "Created", minor: true, cell: ({ created_at }) => <Time at={created_at} /> },
	{ title: "Sessions", end: true, cell: ({ usage }) => usage.sessions.toLocaleString("en") },
	{ title: "At work", end: true, cell: ({ usage }) => usage.busy_sessions },
	{ title: "Storage", end: true, cell: ({ usage }) => formatBytes(usage.storage_bytes) },
	{ title: "This month", end: true, cell: ({ usage }) => dollars(usage.month_usd) },
	{ title: "Cap", end: true, cell: ({ limits }) => (limits.spending_cap_usd === null ? "None" : dollars(limits.spending_cap_usd)) },
];

export function AllWorkspaces() {
	const all = usePaged<Workspace>("/v1/paddock/workspaces");
	const [name, setName] = useState<string>();
	const [made, setMade] = useState<NewKey[]>([]);
	async function create() {
		const { first_key } = await post<{ first_key: NewKey }>("/v1/paddock/workspaces", { name });
		setMade([first_key, ...made]);
		all.reload();
	}
	const actions = (
		<Button variant="primary" icon="plus" onClick={() => setName("")}>
			New workspace
		</Button>
	);
	return (
		<Page
			title="All workspaces"
			description="Each is a tenant. You see what they use, and none of their sessions, files or keys."
			back={{ href: href("workspace"), label: "Your workspace" }}
			actions={actions}
		>
			{made.map((key) => (
				<ShownOnce
					key={key.id}
					title={`The first key of ${key.workspace}`}
					secret={key.key}
					onDone={() => setMade(made.filter((other) => other !== key))}
				>
					<p class="muted">It is an admin's. Give it to whoever will run that workspace.</p>
				</ShownOnce>
			))}
			<Load from={all}>
				{(rows) => (
					<Table label="Workspaces" columns={columns} rows={rows} rowKey={(w) => w.name} href={(w) => href("workspace", "all", w.name)} />
				)}
			</Load>
			<Pager of={all} />
			{name !== undefined && (
				<FieldsDialog title="New workspace" submit="Create workspace" onSubmit={create} onClose={() => setName(undefined)}>
					<TextAt
						path="name"
						label="Name"
						mono
						hint="Lower-case letters, digits, - and _. It can be neither renamed nor deleted."
						value={name}
						onChange={setName}
					/>
					<p class="muted">
						Its ceiling and limits are those of <code>[workspaces.{name || "NAME"}]</code> in the server's configuration, or else of{" "}
						<code>[defaults]</code>.
					</p>
				</FieldsDialog>
			)}
		</Page>
	);
}
