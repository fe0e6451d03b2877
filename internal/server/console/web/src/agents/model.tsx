import { useState } from "preact/hooks";
import { asList, LinesAt, SelectAt, TextAt } from "../forms/fields.tsx";
import { At } from "../forms/form.tsx";
import { type Doc, expanded, textOf, textsOf } from "../forms/json.ts";
import { Checkbox } from "../ui/index.ts";
import { type AgentOptions, runtimeLabel } from "./types.ts";

/** No model's ID has a space. */
const another = "another model";

/** The model and the runtime of an agent, or with a path such as "fallbacks[0]." of a fallback. */
export function ModelFields({ at, entry, options, change }: { at: string; entry: Doc; options: AgentOptions; change(fields: Doc): void }) {
	const model = expanded(entry.model, "id");
	const runtime = expanded(entry.runtime, "type");
	const [id, type, effort] = [textOf(model.id), textOf(runtime.type) || "builtin", textOf(expanded(model.effort, "type").type)];
	const effortsOf = (model: string) => options.models.find((known) => known.id === model)?.efforts ?? [];
	const about = (runtime: string) => options.runtimes.find((known) => known.type === runtime);
	const [typing, setTyping] = useState(options.models.length === 0);
	const efforts = about(type)?.takes_effort === false ? [] : effortsOf(id);

	const setModel = (id: string) => change({ model: { ...model, id, effort: effortsOf(id).includes(effort) ? model.effort : undefined } });
	function setRuntime(type: string) {
		const command = about(type)?.needs_command ? runtime.command : undefined;
		const project_settings = type === "builtin" ? undefined : runtime.project_settings;
		const loses = effort !== "" && about(type)?.takes_effort === false;
		change({ runtime: { ...runtime, type, command, project_settings }, ...(loses && { model: { ...model, effort: undefined } }) });
	}
	return (
		<>
			<div class="forms-pair">
				{typing ? (
					<TextAt
						path={`${at}model`}
						label="Model"
						mono
						autofocus={options.models.length > 0}
						placeholder="provider/model"
						value={id}
						onChange={setModel}
					/>
				) : (
					<SelectAt
						path={`${at}model`}
						label="Model"
						value={id}
						options={[...options.models.map(({ id }) => ({ value: id, label: id })), { value: another, label: "Another model…" }]}
						onChange={(id) => (id === another ? setTyping(true) : setModel(id))}
					/>
				)}
				{(efforts.length > 0 || effort) && (
					<SelectAt
						path={`${at}model.effort`}
						label="Effort"
						value={effort}
						// An update that leaves the effort out keeps it, so there is no way back to none.
						options={[...(effort ? [] : [{ value: "", label: "The usual" }]), ...efforts.map((value) => ({ value, label: value }))]}
						onChange={(type) => change({ model: { ...model, effort: { type } } })}
					/>
				)}
				<SelectAt
					path={`${at}runtime`}
					label="Runtime"
					value={type}
					options={options.runtimes.map(({ type }) => ({ value: type, label: runtimeLabel(type) }))}
					onChange={setRuntime}
				/>
			</div>
			{about(type)?.needs_command && (
				<LinesAt
					{...asList}
					path={`${at}runtime.command`}
					label="Command"
					hint="The program in the sandbox, and then each argument on a line of its own."
					value={textsOf(runtime.command)}
					onChange={(command) => change({ runtime: { ...runtime, command } })}
				/>
			)}
			{type !== "builtin" && (
				<At path={`${at}runtime.project_settings`}>
					<Checkbox
						label="Load the repository's own settings, hooks and instructions"
						hint={`${about(type)?.needs_project_settings ? "This runtime always does, so you must accept it. " : ""}The harness must be installed where the sandbox can see it.`}
						checked={runtime.project_settings === true}
						onChange={(on) => change({ runtime: { ...runtime, project_settings: on || undefined } })}
					/>
				</At>
			)}
		</>
	);
}
