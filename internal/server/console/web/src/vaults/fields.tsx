import { useState } from "preact/hooks";
import { Checkbox, Field, Notice, TextField } from "../ui/index.ts";
import { type Auth, labels } from "./model.ts";

type Name = keyof typeof labels;
export type Form = ReturnType<typeof useForm>;

/** What is typed lives only as long as its dialog. */
export function useForm(initial: Partial<Record<Name, string>> = {}) {
	const [values, setValues] = useState(initial);
	return {
		/** The props of a field. */
		field: (name: Name) => ({
			label: labels[name],
			value: values[name] ?? "",
			onChange: (value: string) => setValues((old) => ({ ...old, [name]: value })),
		}),
		/** Those of some fields that are filled in, for a request. */
		pick: (...names: Name[]): Partial<Record<Name, string>> =>
			Object.fromEntries(names.map((name) => [name, values[name]?.trim()]).filter(([, value]) => value)),
	};
}

interface SecretProps extends ReturnType<Form["field"]> {
	hint?: string;
	optional?: boolean;
}

export function SecretField({ label, hint, optional, value, onChange }: SecretProps) {
	const [error, setError] = useState("");
	return (
		<Field label={label} hint={hint} optional={optional} error={error}>
			{(control) => (
				<input
					{...control}
					class="input mono"
					type="password"
					// With "off", browsers still offer to save it as a password.
					autocomplete="one-time-code"
					required={!optional}
					value={value}
					onInput={(event) => {
						setError("");
						onChange(event.currentTarget.value);
					}}
					onPaste={(event) => {
						// The field would join the lines, and a secret that is wrong could never be looked at again.
						if (!/[\r\n]/.test(event.clipboardData?.getData("text").trim() ?? "")) return;
						event.preventDefault();
						setError("That has several lines, and a secret has one.");
					}}
				/>
			)}
		</Field>
	);
}

export function NameField({ form }: { form: Form }) {
	return <TextField {...form.field("display_name")} optional maxLength={255} />;
}

export function ServerField({ form }: { form: Form }) {
	return (
		<TextField
			{...form.field("mcp_server_url")}
			type="url"
			mono
			required
			placeholder="https://mcp.example.com/mcp"
			hint="The same as in the agent that uses it."
		/>
	);
}

export function ExpiryField({ form, hint }: { form: Form; hint?: string }) {
	const { label, value, onChange } = form.field("expires_at");
	return (
		<Field label={label} optional hint={hint}>
			{(control) => (
				<input {...control} class="input" type="datetime-local" value={value} onInput={(event) => onChange(event.currentTarget.value)} />
			)}
		</Field>
	);
}

export function expiryOf(form: Form): { expires_at?: string } {
	const { expires_at } = form.pick("expires_at");
	return { expires_at: expires_at && new Date(expires_at).toISOString() };
}

/** The fields that say where a variable's value may go, and what they come to. */
export function useHosts(initial?: Auth["networking"]) {
	const [anywhere, setAnywhere] = useState(initial?.type === "unrestricted");
	const [hosts, setHosts] = useState(initial?.allowed_hosts?.join("\n") ?? "");
	return {
		networking: anywhere ? { type: "unrestricted" } : { type: "limited", allowed_hosts: hosts.split(/[\s,]+/).filter(Boolean) },
		fields: (
			<>
				{anywhere ? (
					<Notice tone="warn">The agent can then send the value to any host that its environment allows.</Notice>
				) : (
					<TextField
						label={labels.allowed_hosts}
						rows={2}
						mono
						required
						placeholder="api.github.com"
						hint="Only these get the value. One on each line: a name, *.name or an IPv4 address."
						value={hosts}
						onChange={setHosts}
					/>
				)}
				<Checkbox label="Send it to any host" checked={anywhere} onChange={setAnywhere} />
			</>
		),
	};
}
