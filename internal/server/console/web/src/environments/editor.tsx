import { useState } from "preact/hooks";
import { get, path, post, useAction, useLoad } from "../api/index.ts";
import { asList, Choices, LinesAt, TextAt } from "../forms/fields.tsx";
import { At, Form } from "../forms/form.tsx";
import { changedFields, contested, rebased } from "../forms/json.ts";
import { Cancel, Restored, useKept } from "../forms/kept.tsx";
import { href, navigate } from "../shell/router.ts";
import { Button, Card, Checkbox, Load, Page, toast } from "../ui/index.ts";
import { type Environment, placeLabels } from "./types.ts";

export function EditEnvironment({ id }: { id?: string }) {
	const loaded = useLoad(async (signal) => (id ? get<Environment>(path`/v1/environments/${id}`, {}, signal) : null), [id]);
	const back = id
		? { href: href("environments", id), label: "Back to the environment" }
		: { href: href("environments"), label: "Environments" };
	return (
		<Page narrow title={id ? `Edit ${loaded.data?.name ?? "an environment"}` : "New environment"} back={back}>
			<Load from={loaded}>{(environment) => <Editor environment={environment} back={back.href} />}</Load>
		</Page>
	);
}

function draftOf(environment: Environment | null) {
	const network = environment?.config.networking;
	return {
		name: environment?.name ?? "",
		description: environment?.description ?? "",
		place: (environment?.config.type ?? "cloud") as string,
		network: network?.type ?? "limited",
		allowed_hosts: network?.allowed_hosts ?? [],
		allow_package_managers: network?.allow_package_managers ?? false,
		allow_mcp_servers: network?.allow_mcp_servers ?? false,
		ask_unlisted: network?.ask_unlisted ?? false,
	};
}

type Draft = ReturnType<typeof draftOf>;

/** It has only the fields that are named, so the server keeps all else. */
function bodyOf(draft: Draft, fields: string[]) {
	const { name, description, place, network, ...limits } = draft;
	const named = (values: object) => Object.fromEntries(Object.entries(values).filter(([field]) => fields.includes(field)));
	const networking = network === "limited" ? { type: network, ...limits } : { type: network };
	const configured = fields.some((field) => field !== "name" && field !== "description");
	return {
		...named({ name, description: description || null }),
		config: configured ? { type: place, ...(place === "cloud" && { networking }) } : undefined,
	};
}

const places = [
	{ value: "cloud", label: placeLabels.cloud, hint: "Each session gets a sandbox here." },
	{ value: "self_hosted", label: placeLabels.self_hosted, hint: "Tools run where you start paddockd worker, under that worker's policy." },
];

const networks = [
	{ value: "limited", label: "Limited", hint: "Only what you allow below." },
	{ value: "unrestricted", label: "Unrestricted", hint: "All that the workspace's ceiling allows, which may be the whole internet." },
];

function Editor({ environment, back }: { environment: Environment | null; back: string }) {
	const start = draftOf(environment);
	const kept = useKept(
		`environment.${environment?.id}`,
		{ base: start, draft: start },
		(edit) => changedFields(edit.base, edit.draft).length > 0,
	);
	const { base, draft } = kept.value;
	const [error, setError] = useState<unknown>();
	const change = (fields: Partial<Draft>) => {
		setError(undefined);
		kept.set({ base, draft: { ...draft, ...fields } });
	};
	/** An environment has no version that the server could check, so this looks at it again first. */
	async function update(id: string) {
		const address = path`/v1/environments/${id}`;
		const latest = draftOf(await get<Environment>(address));
		const merged = rebased(base, draft, latest) as Draft;
		if (changedFields(base, latest).length === 0) return post<Environment>(address, bodyOf(draft, changedFields(base, draft)));
		kept.set({ base: latest, draft: merged });
		const both = contested(base, draft, latest).map(
			(field) => `${field.replaceAll("_", " ")} (theirs: ${String(latest[field as keyof Draft]) || "none"})`,
		);
		const undone = both.length > 0 ? ` Yours would replace their ${both.join(" and ")}.` : "";
		throw new Error(
			`Someone has changed this environment meanwhile, so nothing is saved. The form now has their changes with yours.${undone} Check it, and save again.`,
		);
	}
	const save = useAction(async () => {
		setError(undefined);
		try {
			const saved = await (environment ? update(environment.id) : post<Environment>("/v1/environments", bodyOf(draft, Object.keys(draft))));
			kept.reset();
			toast(environment ? "Saved. Its sessions have the change from their next turn." : "The environment is created.");
			navigate(href("environments", saved.id));
		} catch (error) {
			setError(error);
		}
	});
	const footer = (
		<>
			<Button type="submit" variant="primary" busy={save.busy}>
				{environment ? "Save" : "Create environment"}
			</Button>
			<Cancel kept={kept} to={back} />
		</>
	);
	return (
		<Form error={error} onSubmit={save.run} footer={footer}>
			<Restored kept={kept} />
			<Card>
				<TextAt path="name" label="Name" value={draft.name} onChange={(name) => change({ name })} />
				<TextAt
					path="description"
					label="Description"
					optional
					value={draft.description}
					onChange={(description) => change({ description })}
				/>
			</Card>
			{!environment && (
				<Card title="Where its sandboxes run">
					<Choices label="Where its sandboxes run" value={draft.place} options={places} onChange={(place) => change({ place })} />
					<p class="muted small">This cannot be changed later.</p>
				</Card>
			)}
			{draft.place === "cloud" && (
				<Card title="Network">
					<At path="config.networking">
						<Choices label="Network" value={draft.network} options={networks} onChange={(network) => change({ network })} />
						{draft.network === "limited" && <Limits draft={draft} change={change} />}
					</At>
				</Card>
			)}
		</Form>
	);
}

function Limits({ draft, change }: { draft: Draft; change(fields: Partial<Draft>): void }) {
	return (
		<>
			<LinesAt
				{...asList}
				read={(lines) => lines.flatMap((line) => line.split(/[\s,]+/)).filter(Boolean)}
				path="config.networking.allowed_hosts"
				label="Allowed hosts"
				rows={4}
				placeholder={"api.github.com\n*.example.com:443"}
				hint="One on each line: a name, *.name or an address, with or without a port."
				value={draft.allowed_hosts}
				onChange={(allowed_hosts) => change({ allowed_hosts })}
			/>
			<Checkbox
				label="Package registries"
				hint="Those of PyPI, npm, Go, Cargo, RubyGems, Maven, Debian and Ubuntu"
				checked={draft.allow_package_managers}
				onChange={(allow_package_managers) => change({ allow_package_managers })}
			/>
			<Checkbox
				label="The agent's MCP servers"
				hint="An agent with remote servers needs this, or their hosts above."
				checked={draft.allow_mcp_servers}
				onChange={(allow_mcp_servers) => change({ allow_mcp_servers })}
			/>
			<At path="config.networking.ask_unlisted">
				<Checkbox
					label="Ask about any other host"
					hint="The connection waits for an answer on the session's page. Otherwise it is denied."
					checked={draft.ask_unlisted}
					onChange={(ask_unlisted) => change({ ask_unlisted })}
				/>
			</At>
		</>
	);
}
