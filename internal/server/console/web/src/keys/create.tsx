import { useState } from "preact/hooks";
import { type ApiKey, getAll, post, useLoad } from "../api/index.ts";
import type { Environment } from "../environments/types.ts";
import { Choices, SelectAt, TextAt } from "../forms/fields.tsx";
import { At, FieldsDialog } from "../forms/form.tsx";
import { Load, Notice } from "../ui/index.ts";

export interface NewKey extends ApiKey {
	key: string;
}

const roles = [
	{ value: "read-only", label: "Read-only", hint: "Reads every session, agent and file." },
	{ value: "member", label: "Member", hint: "Also creates, changes, deletes and runs them." },
	{ value: "admin", label: "Admin", hint: "Also creates and revokes keys, yours included." },
	{ value: "worker", label: "Worker", hint: "Only serves one self-hosted environment." },
];

export const roleLabel = (role: string) => role.charAt(0).toUpperCase() + role.slice(1);

/** worker is an environment to start with. */
export function CreateKey({ worker, onMade, onClose }: { worker: string | null; onMade(key: NewKey): void; onClose(): void }) {
	const [name, setName] = useState("");
	const [role, setRole] = useState(worker ? "worker" : "member");
	const [environment, setEnvironment] = useState(worker ?? "");
	async function create() {
		if (role === "worker" && !environment) throw new Error("environment_id: choose the one that it serves.");
		onMade(await post<NewKey>("/v1/paddock/keys", { name, role, environment_id: role === "worker" ? environment : undefined }));
	}
	return (
		<FieldsDialog title="New key" submit="Create key" onSubmit={create} onClose={onClose}>
			<TextAt path="name" label="Name" optional hint="Who or what will use it" value={name} onChange={setName} />
			<At path="role">
				<Choices label="Role" value={role} options={roles} onChange={setRole} />
			</At>
			{role === "worker" && <Served value={environment} onChange={setEnvironment} />}
		</FieldsDialog>
	);
}

function Served({ value, onChange }: { value: string; onChange(id: string): void }) {
	const all = useLoad((signal) => getAll<Environment>("/v1/environments", { include_archived: true }, signal), []);
	const options = (all.data ?? [])
		.filter(({ config }) => config.type === "self_hosted")
		.map(({ id, name }) => ({ value: id, label: name }));
	return (
		<Load from={all}>
			{() =>
				options.length === 0 ? (
					<Notice>First create an environment that runs on your own workers.</Notice>
				) : (
					<SelectAt path="environment_id" label="Environment" value={value} options={options} onChange={onChange} />
				)
			}
		</Load>
	);
}
