/** The one release of pi-subagents whose source these rules were checked against. */
export const vouchedVersion = "0.88.1";

/** What a call of its `subagent` tool comes to. */
export type Call =
	{ kind: "launch"; agent: string; task: string; model?: string; timeoutMs?: number } | { kind: "manage"; input: Record<string, unknown> };

/** The actions that run nothing and read no path of the model's choosing, with their parameters. */
const actions = new Map([
	["list", ["capabilities", "search"]],
	["status", ["id", "view", "lines"]],
	["stop", ["id"]],
]);

export const usage =
	'Use subagent({agent, task, model?}), and the actions "list", "status" and "stop". A worker runs in the background, ' +
	"in a sandbox, on your own files. Its result arrives as a message. Start several to have them work at once.";

/** Lists what is let through, since most of the tool's hundred parameters reach the host. Throws for the rest. */
export function parseCall(input: Record<string, unknown>): Call {
	const { options = {}, ...top } = input;
	const refuse = (what: string) => new Error(`${what} is blocked, because pi-subagents would carry it out on the host. ${usage}`);
	if (typeof options !== "object" || options === null) throw refuse("That value of options");
	const given: Record<string, unknown> = { ...options, ...top };
	const { action, ...rest } = given;
	const allowed = action === undefined ? ["agent", "task", "model", "timeoutMs", "async"] : actions.get(action as string);
	if (!allowed) throw refuse(`The action ${JSON.stringify(action)}`);
	const harmless = (key: string) => rest[key] === false || (key === "context" && rest[key] === "fresh");
	const other = Object.keys(rest).find((key) => !allowed.includes(key) && !harmless(key));
	if (other !== undefined) throw refuse(`The parameter ${JSON.stringify(other)}`);

	if (action !== undefined) {
		// An id becomes part of a path.
		if (rest.id !== undefined && !(typeof rest.id === "string" && /^[\w-]+$/.test(rest.id))) throw refuse("That id");
		return {
			kind: "manage",
			input: Object.fromEntries(Object.entries(given).filter(([key]) => key === "action" || allowed.includes(key))),
		};
	}
	const { agent, task, model, timeoutMs } = rest;
	if (typeof agent !== "string" || typeof task !== "string" || !task.trim()) throw new Error(`Give an agent and a task. ${usage}`);
	if (model !== undefined && typeof model !== "string") throw new Error("The model must be a string.");
	if (timeoutMs !== undefined && typeof timeoutMs !== "number") throw new Error("timeoutMs must be a number.");
	return { kind: "launch", agent, task, model, timeoutMs };
}
