import { useState } from "preact/hooks";
import { can, del, getAll, post, useGet, useLoad } from "../api/index.ts";
import { href, navigate } from "../shell/router.ts";
import { Badge, Button, Checkbox, type Column, Empty, FormDialog, Id, Load, Notice, Page, Table, Time, toast } from "../ui/index.ts";
import { AddCredential } from "./add.tsx";
import { Connect } from "./connect.tsx";
import { NameVault } from "./list.tsx";
import { type Credential, credentialHref, kinds, nameOf, type Vault, vaultPath } from "./model.ts";
import { metadataOf, Name, Reach, Status } from "./parts.tsx";

const columns: Column<Credential>[] = [
	{ title: "Name", cell: (c) => <span class="vaults-address">{nameOf(c)}</span> },
	{ title: "Kind", cell: (c) => <span class="number">{kinds[c.auth.type]}</span> },
	{ title: "Sent to", cell: (c) => <Reach credential={c} /> },
	{ title: "Status", cell: (c) => <Status credential={c} /> },
	{ title: "Updated", cell: (c) => <Time at={c.updated_at} />, end: true, minor: true },
];

export function VaultPage({ id }: { id: string }) {
	const address = vaultPath(id);
	const loaded = useGet<Vault>(address);
	const credentials = useLoad((signal) => getAll<Credential>(`${address}/credentials`, { include_archived: true }, signal), [id]);
	const [dialog, setDialog] = useState<"connect" | "add" | "rename" | "archive" | "delete">();
	const [withArchived, setWithArchived] = useState(false);
	const vault = loaded.data;
	const back = { href: href("vaults"), label: "Vaults" };
	if (!vault) {
		return (
			<Page title="Vault" back={back}>
				<Load from={loaded}>{() => null}</Load>
			</Page>
		);
	}

	const name = vault.display_name;
	const changeable = can("member") && !vault.archived_at;
	const onClose = () => setDialog(undefined);
	async function archive() {
		loaded.set(await post<Vault>(`${address}/archive`));
		credentials.reload();
	}
	async function remove() {
		await del(address);
		toast(`Deleted ${name}.`);
		navigate(back.href, { replace: true });
	}
	const archived = vault.archived_at ? 0 : (credentials.data?.filter((c) => c.archived_at).length ?? 0);
	const shown = credentials.data?.filter((c) => !c.archived_at || withArchived || vault.archived_at) ?? [];
	return (
		<Page
			title={name}
			badge={vault.archived_at && <Badge tone="warn">Archived</Badge>}
			description={<Id value={id} />}
			back={back}
			actions={
				can("member") && (
					<>
						<div class="row">
							<Button icon="trash" label="Delete" onClick={() => setDialog("delete")} />
							{changeable && <Button icon="archive" label="Archive" onClick={() => setDialog("archive")} />}
							{changeable && <Button icon="edit" label="Rename" onClick={() => setDialog("rename")} />}
						</div>
						{changeable && (
							<>
								<Button icon="plus" onClick={() => setDialog("add")}>
									Add credential
								</Button>
								<Button variant="primary" icon="link" onClick={() => setDialog("connect")}>
									Connect an MCP server
								</Button>
							</>
						)}
					</>
				)
			}
		>
			{vault.archived_at && <Notice tone="neutral">Its secrets are forgotten, and no new session can have it.</Notice>}
			{metadataOf(vault)}
			<Load from={credentials}>
				{() =>
					shown.length > 0 ? (
						<Table label="Credentials" columns={columns} rows={shown} rowKey={(c) => c.id} href={credentialHref} />
					) : (
						<Empty icon="key" title="No credentials">
							{changeable
								? "Connect an MCP server by signing in to it, or add a token or a variable that you have."
								: !vault.archived_at && "Adding one needs the key of a member."}
						</Empty>
					)
				}
			</Load>
			{archived > 0 && <Checkbox label={`Show archived (${archived})`} checked={withArchived} onChange={setWithArchived} />}
			{dialog === "connect" && <Connect vaultId={id} onClose={onClose} />}
			{dialog === "add" && <AddCredential vaultId={id} onAdded={credentials.reload} onClose={onClose} />}
			{dialog === "rename" && <NameVault vault={vault} onSaved={loaded.set} onClose={onClose} />}
			{dialog === "archive" && (
				<FormDialog title="Archive this vault?" submit="Archive" danger onSubmit={archive} onClose={onClose}>
					<p>
						All secrets in <Name text={name} /> are forgotten for good, and running sessions lose them. The records of its credentials stay.
					</p>
				</FormDialog>
			)}
			{dialog === "delete" && (
				<FormDialog title="Delete this vault?" submit="Delete" danger onSubmit={remove} onClose={onClose}>
					<p>
						<Name text={name} /> and all of its credentials go for good, and running sessions lose them.
					</p>
				</FormDialog>
			)}
		</Page>
	);
}
