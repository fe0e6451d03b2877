import { type Doc, docsOf, isDoc, type Json } from "../forms/json.ts";

export const printed = (draft: object) => JSON.stringify(draft, null, 2);

export function parsed(text: string): Doc {
	let value: unknown;
	try {
		value = JSON.parse(text);
	} catch (error) {
		throw new Error(`This is not valid JSON. ${(error as Error).message}`);
	}
	if (!isDoc(value)) throw new Error("An agent is one JSON object, between { and }.");
	return value;
}

/** Says why the form could not show a draft without damaging it, or returns "". */
export function unfitForForm(draft: Doc): string {
	const listOf = (value: Json | undefined, fits: (item: Json) => boolean) => value == null || (Array.isArray(value) && value.every(fits));
	const list = ["tools", "mcp_servers", "skills", "fallbacks"].find((field) => !listOf(draft[field], isDoc));
	if (list) return `${list}: must be a list of objects`;
	const tool = docsOf(draft.tools).findIndex((set) => !listOf(set.configs, isDoc));
	if (tool >= 0) return `tools[${tool}].configs: must be a list of objects`;
	const text = ["name", "description", "system"].find((field) => draft[field] != null && typeof draft[field] !== "string");
	return text ? `${text}: must be a string` : "";
}
