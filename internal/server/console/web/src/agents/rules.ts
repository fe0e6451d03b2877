// A tool's rule, which the API has as `enabled` and `permission_policy`, as one choice.

import { type Doc, docOf, docsOf, textOf } from "../forms/json.ts";

export const builtinToolset = "agent_toolset_20260401";
export const mcpToolset = "mcp_toolset";

export const builtinTools: Record<string, string> = {
	bash: "Runs commands in the sandbox",
	read: "Reads files",
	write: "Creates files",
	edit: "Changes files",
	glob: "Finds files by name",
	grep: "Searches in files",
	web_fetch: "Reads a web page",
	web_search: "Searches the web",
};

export const ruleLabels: Record<string, string> = { always_allow: "Allow", always_ask: "Ask first", auto: "A model reviews", off: "Off" };

export const ruleLabel = (rule: string) => ruleLabels[rule] ?? rule;

/** The rule of a toolset's tools that have none of their own. */
export function defaultRule(set: Doc): string {
	return ruleIn(set, {});
}

/** The rule that holds for one config of a toolset. */
export function ruleIn(set: Doc, config: Doc): string {
	const usual = docOf(set.default_config);
	if ((config.enabled ?? usual.enabled) === false) return "off";
	return (
		textOf(docOf(config.permission_policy ?? usual.permission_policy).type) || (set.type === builtinToolset ? "always_allow" : "always_ask")
	);
}

export const configOf = (set: Doc, name: string): Doc => docsOf(set.configs).find((config) => config.name === name) ?? { name };

export const followsDefault = (config: Doc) => config.enabled == null && config.permission_policy == null;

/** Sets a rule, or with "" takes it away. A tool that is turned off keeps its policy and its options. */
export function withRule(config: Doc, rule: string): Doc {
	if (rule === "") return { ...config, enabled: undefined, permission_policy: undefined };
	return rule === "off" ? { ...config, enabled: false } : { ...config, enabled: true, permission_policy: { type: rule } };
}
