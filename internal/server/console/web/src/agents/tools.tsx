import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { TextAt } from "../forms/fields.tsx";
import { At } from "../forms/form.tsx";
import { type Doc, docOf, docsOf, replaced, textOf, textsOf, without } from "../forms/json.ts";
import { Button, Card, Checkbox } from "../ui/index.ts";
import { Item } from "./item.tsx";
import { builtinTools, builtinToolset, configOf, defaultRule, followsDefault, ruleIn, ruleLabel, ruleLabels, withRule } from "./rules.ts";
import type { PartProps } from "./types.ts";

interface RuleProps {
	label: string;
	rule: string;
	/** Offers to follow the toolset's rule, which is this, as "". */
	usual?: string;
	disabled?: boolean;
	onChange(rule: string): void;
}

export function RuleSelect({ label, rule, usual, disabled, onChange }: RuleProps) {
	const rules = [...new Set([...Object.keys(ruleLabels), rule])].filter(Boolean);
	return (
		<div class="select">
			<select class="input" aria-label={label} value={rule} disabled={disabled} onChange={(event) => onChange(event.currentTarget.value)}>
				{usual && <option value="">Default ({ruleLabel(usual).toLowerCase()})</option>}
				{rules.map((value) => (
					<option key={value} value={value}>
						{ruleLabel(value)}
					</option>
				))}
			</select>
		</div>
	);
}

export function DefaultRule({
	set,
	label,
	children,
	onChange,
}: {
	set: Doc;
	label: string;
	children: ComponentChildren;
	onChange(set: Doc): void;
}) {
	return (
		<div class="agents-rule">
			<div>{children}</div>
			<RuleSelect
				label={label}
				rule={defaultRule(set)}
				onChange={(rule) => onChange({ ...set, default_config: withRule(docOf(set.default_config), rule) })}
			/>
		</div>
	);
}

export function Tools({ draft, options, change }: PartProps) {
	const tools = docsOf(draft.tools);
	const index = tools.findIndex((set) => set.type === builtinToolset);
	const builtin = tools[index];
	const put = (i: number, tool: Doc) => change({ tools: replaced(tools, i, tool) });
	// So that unticking the box by mistake does not lose the rules.
	const [taken, setTaken] = useState<Doc>({ type: builtinToolset });
	function offer(on: boolean) {
		if (builtin) setTaken(builtin);
		change({ tools: on ? [taken, ...tools] : without(tools, index) });
	}
	const custom = { type: "custom", name: "", description: "", input_schema: { type: "object", properties: {} } };
	const add = (
		<Button small icon="plus" onClick={() => change({ tools: [...tools, custom] })}>
			Add a custom tool
		</Button>
	);
	return (
		<Card title="Tools" actions={add}>
			<At path="tools">
				<Checkbox
					label="Built-in tools"
					hint="Whatever their rules, they stay within the session's sandbox and network policy."
					checked={!!builtin}
					onChange={offer}
				/>
				{builtin && <Builtin at={`tools[${index}]`} set={builtin} canSearch={options.web_search} onChange={(set) => put(index, set)} />}
				{tools.map(
					(tool, i) =>
						tool.type === "custom" && (
							<Item
								key={i}
								path={`tools[${i}]`}
								title={`Custom tool ${textOf(tool.name)}`.trim()}
								onRemove={() => change({ tools: without(tools, i) })}
							>
								<TextAt
									path={`tools[${i}].name`}
									label="Tool name"
									mono
									value={textOf(tool.name)}
									onChange={(name) => put(i, { ...tool, name })}
								/>
								<TextAt
									path={`tools[${i}].description`}
									label="What it does"
									rows={2}
									hint="Your own program answers its calls. Its input_schema is under JSON."
									value={textOf(tool.description)}
									onChange={(description) => put(i, { ...tool, description })}
								/>
							</Item>
						),
				)}
			</At>
		</Card>
	);
}

function Builtin({ at, set, canSearch, onChange }: { at: string; set: Doc; canSearch: boolean; onChange(set: Doc): void }) {
	const configs = docsOf(set.configs);
	function setRule(name: string, rule: string) {
		const index = configs.findIndex((config) => config.name === name);
		const config = withRule(configOf(set, name), rule);
		// A config that says nothing would be stored as a rule of its own, and so stop following the default.
		const empty = Object.entries(config).every(([field, value]) => field === "name" || field === "type" || value == null);
		onChange({ ...set, configs: empty ? without(configs, index) : index < 0 ? [...configs, config] : replaced(configs, index, config) });
	}
	return (
		<At path={at}>
			<div class="agents-rules">
				<DefaultRule set={set} label="Default for built-in tools" onChange={onChange}>
					<strong>Default</strong>
					<span class="field-hint">For each tool that has no rule of its own</span>
				</DefaultRule>
				{Object.entries(builtinTools).map(([name, does]) => {
					const config = configOf(set, name);
					const rule = followsDefault(config) ? "" : ruleIn(set, config);
					const missing = name === "web_search" && !canSearch;
					const locked = missing && (rule === "" || rule === "off");
					const [only, never] = [textsOf(config.allowed_domains).join(", "), textsOf(config.blocked_domains).join(", ")];
					return (
						<At key={name} path={`${at}.configs[${configs.indexOf(config)}]`}>
							<div class="agents-rule">
								<div>
									<span class="mono">{name}</span>
									<span class="field-hint">
										{missing ? "The server's operator has set no searxng_url" : does}
										{only && `, only at ${only}`}
										{never && `, but not at ${never}`}
									</span>
								</div>
								<RuleSelect
									label={name}
									rule={locked ? "off" : rule}
									usual={defaultRule(set)}
									disabled={locked}
									onChange={(rule) => setRule(name, rule)}
								/>
							</div>
						</At>
					);
				})}
			</div>
		</At>
	);
}
