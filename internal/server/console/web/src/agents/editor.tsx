import { useEffect, useRef, useState } from "preact/hooks";
import { ApiError, get, path, post, useAction, useLoad } from "../api/index.ts";
import { Form } from "../forms/form.tsx";
import { changedFields, contested, type Doc, editable, patchOf, rebased } from "../forms/json.ts";
import { Cancel, Discard, Restored, useKept } from "../forms/kept.tsx";
import { href, navigate } from "../shell/router.ts";
import { Button, Card, Load, Notice, Page, Segmented, TextField, toast } from "../ui/index.ts";
import { AgentForm } from "./form.tsx";
import { builtinToolset } from "./rules.ts";
import { parsed, printed, unfitForForm } from "./text.ts";
import { type Agent, type AgentOptions, fieldLabel } from "./types.ts";
import { Changes } from "./versions.tsx";

/** from is an agent to duplicate, or with an id a version of it to restore. */
export function EditAgent({ id, from }: { id?: string; from: string | null }) {
	const loaded = useLoad(
		(signal) => {
			const read = (agent: string, version?: string) => get<Agent>(path`/v1/agents/${agent}`, { version }, signal);
			const source = from && (id ? read(id, from) : read(from));
			return Promise.all([get<AgentOptions>("/v1/paddock/agent_options", {}, signal), id ? read(id) : undefined, source || undefined]);
		},
		[id, from],
	);
	const back = id ? { href: href("agents", id), label: "Back to the agent" } : { href: href("agents"), label: "Agents" };
	return (
		<Page narrow title={id ? `Edit ${loaded.data?.[1]?.name ?? "an agent"}` : "New agent"} back={back}>
			<Load from={loaded}>{([options, agent, source]) => <Editor options={options} agent={agent} source={source} back={back.href} />}</Load>
		</Page>
	);
}

interface Edit {
	/** What the changes were made to. An update names its version. */
	base: Doc;
	version?: number;
	draft: Doc;
	/** While this is set, it counts in place of draft. */
	text?: string;
}

function startOf(options: AgentOptions, agent?: Agent, source?: Agent): Edit {
	if (agent) return { base: editable(agent), version: agent.version, draft: editable(source ?? agent) };
	const model = options.models.findLast(({ id }) => id.includes("opus")) ?? options.models[0];
	const base = source
		? { ...editable(source), name: `Copy of ${source.name}` }
		: { name: "", model: { id: model?.id ?? "" }, tools: [{ type: builtinToolset }] };
	return { base, draft: base };
}

const draftOf = (edit: Edit) => (edit.text === undefined ? edit.draft : editable(parsed(edit.text)));

function isChanged(edit: Edit): boolean {
	try {
		return changedFields(edit.base, draftOf(edit)).length > 0;
	} catch {
		return true;
	}
}

const modes = [
	{ value: "form", label: "Form" },
	{ value: "json", label: "JSON" },
];

function Editor({ options, agent, source, back }: { options: AgentOptions; agent?: Agent; source?: Agent; back: string }) {
	const kept = useKept(`agent.${agent?.id}.${source?.id}.${source?.version}`, startOf(options, agent, source), isChanged);
	const edit = kept.value;
	const [error, setError] = useState<unknown>();
	const [newer, setNewer] = useState<{ latest: Agent; draft: Doc }>();
	const set = (fields: Partial<Edit>) => {
		setError(undefined);
		setNewer(undefined);
		kept.set({ ...edit, ...fields });
	};
	function setMode(mode: string) {
		if (mode === "json") return set({ text: printed(edit.draft) });
		try {
			const draft = draftOf(edit);
			if (unfitForForm(draft)) throw new Error(unfitForForm(draft));
			set({ draft, text: undefined });
		} catch (error) {
			setError(error);
		}
	}
	const save = useAction(async () => {
		setError(undefined);
		try {
			const draft = draftOf(edit);
			const address = agent ? path`/v1/agents/${agent.id}` : "/v1/agents";
			const saved = await post<Agent>(address, agent ? { ...patchOf(edit.base, draft), version: edit.version } : draft).catch(
				async (error) => {
					if (!agent || !(error instanceof ApiError) || error.status !== 409) throw error;
					setNewer({ latest: await get<Agent>(address), draft });
				},
			);
			if (!saved) return;
			kept.reset();
			toast(
				!agent ? "The agent is created." : saved.version === edit.version ? "Nothing has changed." : `Version ${saved.version} is saved.`,
			);
			navigate(href("agents", saved.id));
		} catch (error) {
			setError(error);
		}
	});
	function moveTo(latest: Agent, draft: Doc) {
		set({ base: editable(latest), version: latest.version, draft, text: edit.text === undefined ? undefined : printed(draft) });
	}
	const footer = (
		<>
			<Button type="submit" variant="primary" busy={save.busy}>
				{edit.version ? `Save as version ${edit.version + 1}` : "Create agent"}
			</Button>
			<Cancel kept={kept} to={back} />
		</>
	);
	return (
		<Form error={error} onSubmit={save.run} footer={footer}>
			<Restored kept={kept} />
			{agent?.archived_at && <Notice tone="warn">This agent is archived, so a change cannot be saved. You can duplicate it.</Notice>}
			{agent && source && <Notice>This holds version {source.version}. Saving it makes a new version, and keeps those in between.</Notice>}
			{newer && <Conflict base={edit.base} {...newer} onResolve={(draft) => moveTo(newer.latest, draft)} />}
			<Segmented label="Edit as" value={edit.text === undefined ? "form" : "json"} options={modes} onChange={setMode} />
			{edit.text === undefined ? (
				<AgentForm draft={edit.draft} options={options} change={(fields) => set({ draft: { ...edit.draft, ...fields } })} />
			) : (
				<TextField
					label="The agent as JSON"
					hint="The body of POST /v1/agents. A field that you remove is cleared."
					mono
					rows={26}
					value={edit.text}
					onChange={(text) => set({ text })}
				/>
			)}
		</Form>
	);
}

function Conflict({ base, draft, latest, onResolve }: { base: Doc; draft: Doc; latest: Agent; onResolve(draft: Doc): void }) {
	const theirs = editable(latest);
	const both = contested(base, draft, theirs);
	const [asking, setAsking] = useState(false);
	const shown = useRef<HTMLDivElement>(null);
	useEffect(() => {
		shown.current?.focus({ preventScroll: true });
		shown.current?.scrollIntoView({ block: "start" });
	}, [latest]);
	return (
		<div class="agents-conflict" ref={shown} tabIndex={-1}>
			<Card title={`Someone has saved version ${latest.version} meanwhile`}>
				<Notice tone="danger">Your changes have not been saved, and are still below. This is what the others have changed.</Notice>
				<Changes from={base} to={theirs} />
				<p>
					{both.length > 0 ? (
						<>
							You have both changed: <strong>{both.map(fieldLabel).join(", ")}</strong>. There, yours would replace theirs.
						</>
					) : (
						"Your changes do not touch theirs, so both can be kept."
					)}
				</p>
				<div class="row">
					<Button onClick={() => onResolve(rebased(base, draft, theirs))}>Put my changes on version {latest.version}</Button>
					<Button variant="danger" onClick={() => setAsking(true)}>
						Discard mine
					</Button>
				</div>
			</Card>
			{asking && <Discard onDiscard={() => onResolve(theirs)} onClose={() => setAsking(false)} />}
		</div>
	);
}
