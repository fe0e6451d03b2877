// What is being edited is the API's own JSON. A form changes it in place, so what the form does not know stays.

export type Json = null | boolean | number | string | Json[] | Doc;
export interface Doc {
	[field: string]: Json | undefined;
}

const serversOwn = ["id", "type", "version", "created_at", "updated_at", "archived_at"];

export const isDoc = (value: unknown): value is Doc => typeof value === "object" && value !== null && !Array.isArray(value);
export const docOf = (value: Json | undefined): Doc => (isDoc(value) ? value : {});
export const docsOf = (value: Json | undefined): Doc[] => (Array.isArray(value) ? value.map(docOf) : []);
export const textOf = (value: Json | undefined): string => (typeof value === "string" ? value : "");
export const textsOf = (value: Json | undefined): string[] => (Array.isArray(value) ? value.map(textOf) : []);

/** Reads a union that the API also takes as a string, such as a model or a runtime. */
export const expanded = (value: Json | undefined, field: string): Doc => (typeof value === "string" ? { [field]: value } : docOf(value));

/** The fields of an object that a request may set. */
export function editable(agent: object): Doc {
	return Object.fromEntries(Object.entries(agent).filter(([field]) => !serversOwn.includes(field)));
}

/** Compares JSON, where neither the order of fields nor an undefined one counts. */
export function same(a: Json | undefined, b: Json | undefined): boolean {
	if (Array.isArray(a) && Array.isArray(b)) return a.length === b.length && a.every((item, i) => same(item, b[i]));
	if (isDoc(a) && isDoc(b)) return fieldsOf(a, b).every((field) => same(own(a, field), own(b, field)));
	return a === b;
}

export const fieldsOf = (...docs: Doc[]): string[] => [...new Set(docs.flatMap((doc) => Object.keys(doc)))];

// A field's name may be "constructor".
const own = (doc: Doc, field: string) => (Object.hasOwn(doc, field) ? doc[field] : undefined);

const filled = (value: Json | undefined) =>
	value === null || value === "" || (Array.isArray(value) && value.length === 0) ? undefined : value;

/** The fields that differ. The API has several ways to say "none". */
export function changedFields(from: Doc, to: Doc): string[] {
	return fieldsOf(from, to).filter((field) => !same(filled(own(from, field)), filled(own(to, field))));
}

/** The body of an update: only what has changed, with null for what has gone. */
export function patchOf(base: Doc, draft: Doc): Doc {
	const patch = Object.fromEntries(changedFields(base, draft).map((field) => [field, own(draft, field) ?? null]));
	if ("metadata" in patch && (patch.metadata === null || isDoc(patch.metadata))) {
		const [was, now] = [docOf(base.metadata), docOf(draft.metadata)];
		const keys = fieldsOf(was, now).filter((key) => own(was, key) !== own(now, key));
		patch.metadata = Object.fromEntries(keys.map((key) => [key, own(now, key) ?? null]));
	}
	return patch;
}

/** Puts the changes from base to draft on top of a newer version. Where both have changed a field, the draft wins. */
export function rebased(base: Doc, draft: Doc, latest: Doc): Doc {
	const merged = { ...latest, ...Object.fromEntries(changedFields(base, draft).map((field) => [field, own(draft, field)])) };
	if (isDoc(base.metadata) && isDoc(draft.metadata) && isDoc(latest.metadata))
		merged.metadata = rebased(base.metadata, draft.metadata, latest.metadata);
	return merged;
}

/** The fields in which rebased would undo someone else's change. */
export function contested(base: Doc, draft: Doc, latest: Doc): string[] {
	const undone = changedFields(rebased(base, draft, latest), rebased(base, latest, draft));
	return changedFields(base, latest).filter((field) => undone.includes(field));
}

export const replaced = <T>(list: T[], index: number, item: T): T[] => list.map((other, i) => (i === index ? item : other));
export const without = <T>(list: T[], index: number): T[] => list.filter((_, i) => i !== index);
