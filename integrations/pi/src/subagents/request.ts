export const actions = ["start", "follow_up", "wait", "status", "stop", "handoff"] as const;
export const workspaces = ["shared", "git"] as const;

export type Workspace = (typeof workspaces)[number];

/** A call of the `subagent` tool that has been checked. */
export type Request =
	| {
			action: "start";
			task: string;
			name: string | undefined;
			model: string | undefined;
			workspace: Workspace;
			background: boolean;
	  }
	| { action: "follow_up"; name: string; message: string; background: boolean }
	| { action: "wait"; names: string[]; timeout: number | undefined }
	| { action: "status"; names: string[] }
	| { action: "stop"; names: string[] }
	| { action: "handoff"; name: string; apply: boolean; offset: number };

export type Fields = Record<string, unknown>;

export const namePattern = /^[a-z0-9][a-z0-9_-]{0,23}$/i;

const longestMessage = 200_000;
const longestTimeout = 24 * 60 * 60;
const mostNames = 100;

export function isFields(value: unknown): value is Fields {
	return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** Checks a call. It may come from a child, so pi's own check of the schema counts for nothing. */
export function parseRequest(call: unknown): Request {
	if (!isFields(call)) throw new Error("The arguments must be an object.");
	const { action } = call;
	switch (action) {
		case "start":
			return {
				action,
				task: needed(action, "task", text(call, "task", longestMessage)),
				name: given(call.name) ? checkName(call.name) : undefined,
				model: text(call, "model", 300),
				workspace: workspace(call.workspace),
				background: flag(call, "background"),
			};
		case "follow_up":
			return {
				action,
				name: oneName(action, call),
				message: needed(action, "message", text(call, "message", longestMessage)),
				background: flag(call, "background"),
			};
		case "wait":
			return { action, names: names(call), timeout: number(call, "timeout", longestTimeout) };
		case "status":
			return { action, names: names(call) };
		case "stop": {
			const all = names(call);
			needed(action, "name", all[0]);
			return { action, names: all };
		}
		case "handoff":
			return {
				action,
				name: oneName(action, call),
				apply: flag(call, "apply"),
				offset: Math.floor(number(call, "offset", Number.MAX_SAFE_INTEGER) ?? 0),
			};
		default:
			throw new Error(`\`action\` must be one of ${actions.join(", ")}.`);
	}
}

// Models often fill a parameter that they do not mean to use with null or "".
function given(value: unknown): boolean {
	return value !== undefined && value !== null && value !== "";
}

function needed(action: string, key: string, value: string | undefined): string {
	if (!value?.trim()) throw new Error(`${action} needs \`${key}\`.`);
	return value;
}

function text(call: Fields, key: string, longest: number): string | undefined {
	const value = call[key];
	if (!given(value)) return undefined;
	if (typeof value !== "string" || value.length > longest) {
		throw new Error(`\`${key}\` must be a text of at most ${longest} characters.`);
	}
	return value;
}

function flag(call: Fields, key: string): boolean {
	const value = call[key];
	if (given(value) && typeof value !== "boolean") throw new Error(`\`${key}\` must be true or false.`);
	return value === true;
}

function number(call: Fields, key: string, most: number): number | undefined {
	const value = call[key];
	if (!given(value)) return undefined;
	if (typeof value === "number" && value >= 0 && value <= most) return value;
	throw new Error(`\`${key}\` must be a number from 0 to ${most}.`);
}

function workspace(value: unknown): Workspace {
	const known = given(value) ? workspaces.find((mode) => mode === value) : "shared";
	if (!known) throw new Error(`\`workspace\` must be ${workspaces.join(" or ")}.`);
	return known;
}

function checkName(value: unknown): string {
	if (typeof value === "string" && namePattern.test(value)) return value;
	throw new Error(
		"A name is 1 to 24 letters, digits, - and _, and begins with a letter or digit. It can name only a subagent of your own.",
	);
}

function names(call: Fields): string[] {
	const list = given(call.names) ? call.names : [];
	if (!Array.isArray(list) || list.length > mostNames) {
		throw new Error(`\`names\` must be a list of at most ${mostNames} names.`);
	}
	return [...new Set([call.name, ...list].filter(given).map(checkName))];
}

function oneName(action: string, call: Fields): string {
	const [name, other] = names(call);
	if (other) throw new Error(`${action} takes one subagent, in \`name\`.`);
	return needed(action, "name", name);
}
