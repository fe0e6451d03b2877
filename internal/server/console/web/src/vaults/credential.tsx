import { useState } from "preact/hooks";
import { can, del, post, useAction, useGet } from "../api/index.ts";
import { href, navigate } from "../shell/router.ts";
import { Badge, Button, Card, ErrorNotice, Facts, FormDialog, Id, Load, Notice, Page, Time, toast } from "../ui/index.ts";
import { EditCredential, RotateCredential } from "./change.tsx";
import { Connect } from "./connect.tsx";
import { type Credential, credentialPath, kinds, nameOf, type Vault, vaultPath } from "./model.ts";
import { Address, metadataOf, Name, Reach, Status, Words } from "./parts.tsx";
import { type Validation, Verdict } from "./validation.tsx";

export function CredentialPage({ vaultId, id }: { vaultId: string; id: string }) {
	const address = credentialPath({ id, vault_id: vaultId });
	const loaded = useGet<Credential>(address);
	const vault = useGet<Vault>(vaultPath(vaultId));
	const [dialog, setDialog] = useState<"reconnect" | "rotate" | "edit" | "archive" | "delete">();
	const [validation, setValidation] = useState<Validation>();
	const validate = useAction(async () => {
		setValidation(undefined);
		setValidation(await post<Validation>(`${address}/mcp_oauth_validate`));
		loaded.reload();
	});
	const credential = loaded.data;
	const back = { href: href("vaults", vaultId), label: vault.data?.display_name ?? "Vault" };
	if (!credential) {
		return (
			<Page title="Credential" back={back}>
				<Load from={loaded}>{() => null}</Load>
			</Page>
		);
	}

	const [name, { auth }] = [nameOf(credential), credential];
	const changeable = can("member") && !credential.archived_at;
	const onClose = () => setDialog(undefined);
	const onChanged = (changed: Credential) => {
		setValidation(undefined);
		loaded.set(changed);
	};
	async function remove() {
		await del(address);
		toast(`Deleted ${name}.`);
		navigate(back.href, { replace: true });
	}
	const refused = validation?.status === "invalid";
	const actions = can("member") && (
		<>
			<div class="row">
				<Button icon="trash" label="Delete" onClick={() => setDialog("delete")} />
				{changeable && <Button icon="archive" label="Archive" onClick={() => setDialog("archive")} />}
				{changeable && <Button icon="edit" label="Edit" onClick={() => setDialog("edit")} />}
			</div>
			{changeable && (
				<Button icon="refresh" onClick={() => setDialog("rotate")}>
					Rotate
				</Button>
			)}
			{changeable && auth.type === "mcp_oauth" && (
				<div class="row">
					<Button icon="check" busy={validate.busy} onClick={() => validate.run()}>
						Validate
					</Button>
					<Button icon="link" variant={refused ? "primary" : undefined} onClick={() => setDialog("reconnect")}>
						Reconnect
					</Button>
				</div>
			)}
		</>
	);
	return (
		<Page
			title={name}
			badge={refused ? <Badge tone="danger">Refused</Badge> : <Status credential={credential} />}
			description={<Id value={id} />}
			back={back}
			actions={actions}
		>
			{credential.archived_at && <Notice tone="neutral">Its secret is forgotten, and no session uses it. Add another to the vault.</Notice>}
			<div class="vaults-verdict" aria-live="polite">
				{validation && <Verdict of={validation} />}
				<ErrorNotice error={validate.error} />
			</div>
			<Load from={loaded}>{() => <Details credential={credential} />}</Load>
			{dialog === "reconnect" && <Connect vaultId={vaultId} credential={credential} onClose={onClose} />}
			{dialog === "rotate" && <RotateCredential credential={credential} onChanged={onChanged} onClose={onClose} />}
			{dialog === "edit" && <EditCredential credential={credential} onChanged={onChanged} onClose={onClose} />}
			{dialog === "archive" && (
				<FormDialog
					title="Archive this credential?"
					submit="Archive"
					danger
					onSubmit={async () => onChanged(await post<Credential>(`${address}/archive`))}
					onClose={onClose}
				>
					<p>
						The secret of <Name text={name} /> is forgotten for good, and running sessions lose it. Its record stays. {notRevoked}
					</p>
				</FormDialog>
			)}
			{dialog === "delete" && (
				<FormDialog title="Delete this credential?" submit="Delete" danger onSubmit={remove} onClose={onClose}>
					<p>
						The secret and the record of <Name text={name} /> go for good, and running sessions lose it. {notRevoked}
					</p>
				</FormDialog>
			)}
		</Page>
	);
}

const notRevoked = "The secret still works elsewhere until you revoke it where you got it.";

function Details({ credential }: { credential: Credential }) {
	const { auth, archived_at } = credential;
	const { refresh } = auth;
	return (
		<>
			<Card>
				<Facts
					items={[
						["Kind", kinds[auth.type]],
						["Variable", auth.secret_name && <Address url={auth.secret_name} />],
						["Sent to", <Reach credential={credential} />],
						["Secret", archived_at ? "Forgotten" : "Encrypted, and never shown"],
						["Token expires", !archived_at && auth.expires_at && <Time at={auth.expires_at} />],
						["Token endpoint", refresh && <Address url={refresh.token_endpoint} />],
						["Client ID", refresh && <Address url={refresh.client_id} />],
						["Scopes", refresh?.scope && <Words words={refresh.scope.split(" ")} />],
						["Metadata", metadataOf(credential)],
						["Created", <Time at={credential.created_at} />],
						[archived_at ? "Archived" : "Updated", <Time at={credential.updated_at} />],
					]}
				/>
			</Card>
			{!archived_at && (
				<p class="muted">
					{auth.secret_name ? (
						<>
							In a session that has this vault, <code>${auth.secret_name}</code> is a placeholder. It becomes the value in the headers of
							requests, as far as the environment allows their hosts.
						</>
					) : (
						<>
							To use it, give an <a href={href("agents")}>agent</a> an MCP server with this URL, and choose this vault when you{" "}
							<a href={href("sessions", "new")}>start a session</a>.
						</>
					)}
				</p>
			)}
		</>
	);
}
