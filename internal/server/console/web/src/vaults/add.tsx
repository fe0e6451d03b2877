import { useState } from "preact/hooks";
import { post } from "../api/index.ts";
import { Checkbox, FormDialog, Segmented, SelectField, TextField, toast } from "../ui/index.ts";
import { ExpiryField, expiryOf, NameField, SecretField, ServerField, useForm, useHosts } from "./fields.tsx";
import { type Kind, kinds, reword, vaultPath } from "./model.ts";

const about: Record<Kind, string> = {
	static_bearer: "The server sends it to one MCP server. It never enters the sandbox.",
	environment_variable: "The sandbox gets a placeholder, which becomes the value in the headers of requests.",
	mcp_oauth: "For tokens that you have already. To sign in instead, connect the MCP server from the vault's page.",
};

const methods = [
	{ value: "none", label: "No secret" },
	{ value: "client_secret_basic", label: "A secret, by HTTP Basic" },
	{ value: "client_secret_post", label: "A secret, in the form" },
];

export function AddCredential({ vaultId, onAdded, onClose }: { vaultId: string; onAdded(): void; onClose(): void }) {
	const [kind, setKind] = useState<Kind>("static_bearer");
	const [renews, setRenews] = useState(false);
	const [method, setMethod] = useState("none");
	const form = useForm();
	const hosts = useHosts();

	function auth() {
		if (kind === "static_bearer") return form.pick("mcp_server_url", "token");
		if (kind === "environment_variable") return { ...form.pick("secret_name", "secret_value"), networking: hosts.networking };
		const refresh = {
			...form.pick("refresh_token", "token_endpoint", "client_id", "scope", "resource"),
			token_endpoint_auth: { type: method, ...(method !== "none" && form.pick("client_secret")) },
		};
		return { ...form.pick("mcp_server_url", "access_token"), ...expiryOf(form), refresh: renews ? refresh : undefined };
	}

	async function add() {
		await post(`${vaultPath(vaultId)}/credentials`, { ...form.pick("display_name"), auth: { type: kind, ...auth() } }).catch(reword);
		toast("Added. Its secret is not shown again.");
		onAdded();
	}

	return (
		<FormDialog title="Add a credential" submit="Add" onSubmit={add} onClose={onClose}>
			<div class="stack tight">
				<Segmented
					label="Kind"
					value={kind}
					options={Object.entries(kinds).map(([value, label]) => ({ value, label }))}
					onChange={(value) => setKind(value as Kind)}
				/>
				<p class="muted small">{about[kind]}</p>
			</div>
			{kind !== "environment_variable" && <ServerField form={form} />}
			{kind === "static_bearer" && <SecretField {...form.field("token")} hint="Without the word Bearer." />}
			{kind === "environment_variable" && (
				<>
					<TextField {...form.field("secret_name")} mono required placeholder="GITHUB_TOKEN" />
					<SecretField {...form.field("secret_value")} />
					{hosts.fields}
				</>
			)}
			{kind === "mcp_oauth" && (
				<>
					<SecretField {...form.field("access_token")} />
					<ExpiryField form={form} />
					<Checkbox label="Renew it automatically" checked={renews} onChange={setRenews} />
				</>
			)}
			{kind === "mcp_oauth" && renews && (
				<div class="stack vaults-more">
					<SecretField {...form.field("refresh_token")} />
					<TextField {...form.field("token_endpoint")} type="url" mono required />
					<TextField {...form.field("client_id")} mono required />
					<SelectField label="Client authentication" options={methods} value={method} onChange={setMethod} />
					{method !== "none" && <SecretField {...form.field("client_secret")} />}
					<TextField {...form.field("scope")} mono optional />
					<TextField {...form.field("resource")} mono optional hint="Most providers want the MCP server's URL here." />
				</div>
			)}
			<NameField form={form} />
		</FormDialog>
	);
}
