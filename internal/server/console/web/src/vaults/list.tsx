import { useState } from "preact/hooks";
import { can, post, usePaged } from "../api/index.ts";
import { href, navigate, route, setQuery } from "../shell/router.ts";
import { Badge, Button, Checkbox, type Column, Empty, FormDialog, Load, Page, Pager, Table, TextField, Time } from "../ui/index.ts";
import { useForm } from "./fields.tsx";
import { reword, type Vault, vaultPath } from "./model.ts";

const columns: Column<Vault>[] = [
	{
		title: "Name",
		cell: (vault) => (
			<span class="row vaults-address">
				{vault.display_name} {vault.archived_at && <Badge>Archived</Badge>}
			</span>
		),
	},
	{ title: "ID", cell: (vault) => <span class="mono muted">{vault.id}</span>, minor: true },
	{ title: "Created", cell: (vault) => <Time at={vault.created_at} />, end: true },
];

export function VaultList() {
	const archived = route.value.query.has("archived");
	const vaults = usePaged<Vault>("/v1/vaults", { include_archived: archived });
	const [creating, setCreating] = useState(false);
	const create = can("member") && (
		<Button variant="primary" icon="plus" onClick={() => setCreating(true)}>
			New vault
		</Button>
	);
	return (
		<Page
			title="Vaults"
			description="Credentials that sessions can use, but that no agent can read."
			actions={
				<>
					<Checkbox label="Show archived" checked={archived} onChange={(on) => setQuery({ archived: on ? 1 : null })} />
					{create}
				</>
			}
		>
			<Load from={vaults}>
				{(rows) =>
					rows.length > 0 ? (
						<Table label="Vaults" columns={columns} rows={rows} rowKey={(vault) => vault.id} href={(vault) => href("vaults", vault.id)} />
					) : (
						<Empty icon="vault" title="No vaults yet">
							A vault holds sign-ins to MCP servers, and API keys for the sandbox.{" "}
							{create
								? "Make one for each person or project, and choose it when you start a session."
								: "Making one needs the key of a member."}
						</Empty>
					)
				}
			</Load>
			<Pager of={vaults} />
			{creating && <NameVault onSaved={(vault) => navigate(href("vaults", vault.id))} onClose={() => setCreating(false)} />}
		</Page>
	);
}

/** Renames a vault, or without one makes it. */
export function NameVault({ vault, onSaved, onClose }: { vault?: Vault; onSaved(vault: Vault): void; onClose(): void }) {
	const form = useForm({ display_name: vault?.display_name });
	async function save() {
		const body = { display_name: "", ...form.pick("display_name") };
		onSaved(await post<Vault>(vault ? vaultPath(vault.id) : "/v1/vaults", body).catch(reword));
	}
	return (
		<FormDialog title={vault ? "Rename the vault" : "New vault"} submit={vault ? "Save" : "Create"} onSubmit={save} onClose={onClose}>
			<TextField {...form.field("display_name")} required maxLength={255} />
		</FormDialog>
	);
}
