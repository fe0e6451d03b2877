import { useEffect, useRef, useState } from "preact/hooks";
import { ApiError, path, post } from "../api/index.ts";
import { href } from "../shell/router.ts";
import { Button, Checkbox, CodeBlock, Dialog, Facts, FormDialog, Notice, TextField } from "../ui/index.ts";
import { remember } from "./begun.ts";
import { NameField, SecretField, ServerField, useForm } from "./fields.tsx";
import { type Credential, hostOf, reword, splitRefusal } from "./model.ts";
import { Address, Words } from "./parts.tsx";

interface Flow {
	id: string;
	mcp_server_url: string;
	authorization_url: string;
	token_endpoint: string;
	scope: string;
}

interface Props {
	vaultId: string;
	/** The one to reconnect. */
	credential?: Credential;
	onClose(): void;
}

/** Asks for a server, and then shows where the person is about to sign in. */
export function Connect(props: Props) {
	const [flow, setFlow] = useState<Flow>();
	// The form closes itself once it has succeeded, which must not close the next step.
	const found = useRef(false);
	if (flow) return <Review flow={flow} onClose={props.onClose} />;
	return (
		<Ask
			{...props}
			onClose={() => found.current || props.onClose()}
			onFound={(begun) => {
				found.current = true;
				setFlow(begun);
			}}
		/>
	);
}

function Ask({ vaultId, credential, onFound, onClose }: Props & { onFound(flow: Flow): void }) {
	const form = useForm();
	const [ownClient, setOwnClient] = useState(false);
	const [ownScope, setOwnScope] = useState(false);

	const client = useRef<HTMLDivElement>(null);
	useEffect(() => client.current?.querySelector("input")?.focus(), [ownClient]);

	async function begin() {
		const body = {
			credential_id: credential?.id,
			...form.pick("mcp_server_url", "display_name"),
			...(ownClient && form.pick("client_id", "client_secret")),
			...(ownScope && form.pick("scope")),
		};
		const flow = await post<Flow>(path`/v1/paddock/vaults/${vaultId}/oauth_flows`, body).catch((error: unknown) => {
			const field = error instanceof ApiError && splitRefusal(error.message).field;
			if (field === "client_id") setOwnClient(true);
			if (field === "scope") setOwnScope(true);
			// The form shows that address itself.
			if (error instanceof ApiError) error.message = error.message.replace(/, with the redirect URI \S+$/, "");
			return reword(error);
		});
		if (!hostOf(flow.authorization_url)) throw new Error("The provider's sign-in page is not at a web address.");
		remember(flow.id);
		onFound(flow);
	}

	return (
		<FormDialog title={credential ? "Reconnect" : "Connect an MCP server"} submit="Next" onSubmit={begin} onClose={onClose}>
			{credential ? (
				<p class="muted">
					Sign in again for <Address url={credential.auth.mcp_server_url} />. The present tokens stay until you have.
				</p>
			) : (
				<>
					<p class="muted">You sign in at the server's provider. Paddock keeps the tokens in this vault, and renews them.</p>
					<ServerField form={form} />
					<NameField form={form} />
				</>
			)}
			<Checkbox
				label="Choose the scopes"
				hint="Otherwise the MCP server says what access to ask for."
				checked={ownScope}
				onChange={setOwnScope}
			/>
			{ownScope && (
				<div class="vaults-more">
					<TextField {...form.field("scope")} mono required hint="With spaces between them." />
				</div>
			)}
			<Checkbox
				label="Use my own OAuth client"
				hint={credential ? "One that you gave here before is used again anyway." : "Otherwise Paddock registers one."}
				checked={ownClient}
				onChange={setOwnClient}
			/>
			{ownClient && (
				<div class="stack vaults-more" ref={client}>
					<div class="stack tight">
						<p class="muted small">Register it at the provider with this redirect URI:</p>
						<CodeBlock text={location.origin + href("vaults", "callback")} />
					</div>
					<TextField {...form.field("client_id")} mono required />
					<SecretField {...form.field("client_secret")} optional />
				</div>
			)}
		</FormDialog>
	);
}

function Review({ flow, onClose }: { flow: Flow; onClose(): void }) {
	const [provider, issuing] = [hostOf(flow.authorization_url), hostOf(flow.token_endpoint)];
	const footer = (
		<>
			<Button onClick={onClose}>Cancel</Button>
			<a class="button primary" href={flow.authorization_url} rel="noopener noreferrer" autofocus>
				Continue to sign in
			</a>
		</>
	);
	return (
		<Dialog title="Sign in at the provider" footer={footer} onClose={onClose}>
			<div class="vaults-review">
				<Facts
					items={[
						["You sign in at", <Address url={provider} />],
						["The tokens come from", issuing !== provider && <Address url={issuing} />],
						["The tokens go to", <Address url={flow.mcp_server_url} />],
						["They allow", flow.scope ? <Words words={flow.scope.split(" ")} /> : "What the provider gives by default"],
					]}
				/>
			</div>
			<Notice>Go on only if these belong together. Every session that has this vault can then act as you at that server.</Notice>
		</Dialog>
	);
}
