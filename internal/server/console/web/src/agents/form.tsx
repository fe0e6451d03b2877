import { TextAt } from "../forms/fields.tsx";
import { At } from "../forms/form.tsx";
import { changedFields, docsOf, expanded, isDoc, replaced, textOf, without } from "../forms/json.ts";
import { Button, Card, Notice } from "../ui/index.ts";
import { Item } from "./item.tsx";
import { ModelFields } from "./model.tsx";
import { Servers } from "./servers.tsx";
import { SkillFields } from "./skills.tsx";
import { Tools } from "./tools.tsx";
import { fieldLabel, type PartProps } from "./types.ts";

// execution_identity has only one value.
const known = ["name", "description", "system", "model", "runtime", "tools", "mcp_servers", "skills", "fallbacks", "execution_identity"];

export function AgentForm(part: PartProps) {
	const { draft, options, change } = part;
	const others = changedFields({}, draft).filter(
		(field) => !known.includes(field) && !(isDoc(draft[field]) && Object.keys(draft[field]).length === 0),
	);
	return (
		<>
			{options.models.length === 0 && (
				<Notice tone="warn">
					This server lists no model. Give it a provider's key with <code>paddockd auth</code>, or in a variable such as{" "}
					<code>ANTHROPIC_API_KEY</code>.
				</Notice>
			)}
			<Card>
				<TextAt path="name" label="Name" value={textOf(draft.name)} onChange={(name) => change({ name })} />
				<TextAt
					path="description"
					label="Description"
					optional
					value={textOf(draft.description)}
					onChange={(description) => change({ description })}
				/>
				<ModelFields at="" entry={draft} options={options} change={change} />
				<TextAt
					path="system"
					label="System prompt"
					optional
					rows={7}
					placeholder="What it is for, and how it should work"
					value={textOf(draft.system)}
					onChange={(system) => change({ system })}
				/>
			</Card>
			<Tools {...part} />
			<Servers {...part} />
			<SkillFields {...part} />
			<Fallbacks {...part} />
			{others.length > 0 && <p class="muted">Kept as they are, and changed under JSON: {others.map(fieldLabel).join(", ")}.</p>}
		</>
	);
}

function Fallbacks({ draft, options, change }: PartProps) {
	const all = docsOf(draft.fallbacks);
	const own = { model: { id: expanded(draft.model, "id").id }, runtime: draft.runtime };
	const earlier = (i: number) => change({ fallbacks: without(all, i).toSpliced(i - 1, 0, ...all.slice(i, i + 1)) });
	const add = (
		<Button small icon="plus" onClick={() => change({ fallbacks: [...all, own] })}>
			Add a fallback
		</Button>
	);
	return (
		<Card title="Fallbacks" actions={add}>
			<At path="fallbacks">
				<p class="muted">If the model or the runtime fails, these carry on the conversation, in this order.</p>
				{all.map((entry, i) => (
					<Item
						key={i}
						path={`fallbacks[${i}]`}
						title={`Fallback ${i + 1}`}
						actions={
							i > 0 && <Button small variant="ghost" icon="arrow-up" label={`Move fallback ${i + 1} up`} onClick={() => earlier(i)} />
						}
						onRemove={() => change({ fallbacks: without(all, i) })}
					>
						<ModelFields
							at={`fallbacks[${i}].`}
							entry={{ ...own, ...entry }}
							options={options}
							change={(fields) => change({ fallbacks: replaced(all, i, { ...entry, ...fields }) })}
						/>
					</Item>
				))}
			</At>
		</Card>
	);
}
