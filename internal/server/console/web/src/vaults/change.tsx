import { post } from "../api/index.ts";
import { FormDialog, toast } from "../ui/index.ts";
import { ExpiryField, expiryOf, NameField, SecretField, useForm, useHosts } from "./fields.tsx";
import { type Credential, credentialPath, reword } from "./model.ts";

interface Props {
	credential: Credential;
	onChanged(credential: Credential): void;
	onClose(): void;
}

export function RotateCredential({ credential, onChanged, onClose }: Props) {
	const form = useForm();
	const { type, refresh, expires_at } = credential.auth;
	const main = ({ static_bearer: "token", mcp_oauth: "access_token", environment_variable: "secret_value" } as const)[type];
	const method = refresh?.token_endpoint_auth.type ?? "none";

	async function rotate() {
		if (Object.keys(form.pick(main, "refresh_token", "client_secret")).length === 0) throw new Error("Enter at least one new secret.");
		const { client_secret } = form.pick("client_secret");
		const renewal = refresh && { ...form.pick("refresh_token"), token_endpoint_auth: client_secret && { type: method, client_secret } };
		const auth = { type, ...form.pick(main), ...expiryOf(form), refresh: renewal };
		onChanged(await post<Credential>(credentialPath(credential), { auth }).catch(reword));
		toast("Rotated. Running sessions have the new secret.");
	}

	return (
		<FormDialog title="Rotate the secret" submit="Rotate" onSubmit={rotate} onClose={onClose}>
			<p class="muted">
				Sessions use the new one at once. Revoke the old one where you got it.{refresh && " What you leave empty stays as it is."}
			</p>
			<SecretField {...form.field(main)} optional={Boolean(refresh)} />
			{type === "mcp_oauth" && <ExpiryField form={form} hint={expires_at && "Without a new time, the old one stays."} />}
			{refresh && <SecretField {...form.field("refresh_token")} optional />}
			{method !== "none" && <SecretField {...form.field("client_secret")} optional />}
		</FormDialog>
	);
}

export function EditCredential({ credential, onChanged, onClose }: Props) {
	const { type, networking } = credential.auth;
	const form = useForm({ display_name: credential.display_name ?? "" });
	const hosts = useHosts(networking);

	async function save() {
		const body = { display_name: "", ...form.pick("display_name"), auth: networking && { type, networking: hosts.networking } };
		onChanged(await post<Credential>(credentialPath(credential), body).catch(reword));
	}

	return (
		<FormDialog title="Edit the credential" submit="Save" onSubmit={save} onClose={onClose}>
			<NameField form={form} />
			{networking && hosts.fields}
		</FormDialog>
	);
}
