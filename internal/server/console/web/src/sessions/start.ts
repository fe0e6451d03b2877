// What the first visit and the form for a new session share.
import { type AgentSummary, get, getAll, type Model, post, type Session } from "../api/index.ts";
import { href, navigate } from "../shell/router.ts";

export interface Environment {
	id: string;
	name: string;
	config: {
		type: string;
		networking?: { type: string; allowed_hosts?: string[]; allow_package_managers?: boolean; ask_unlisted?: boolean };
	};
}

export interface Stock {
	models: Model[];
	agents: AgentSummary[];
	environments: Environment[];
}

export async function loadStock(signal?: AbortSignal): Promise<Stock> {
	const [models, agents, environments] = await Promise.all([
		get<{ data: Model[] }>("/v1/models", { limit: 1000 }, signal),
		getAll<AgentSummary>("/v1/agents", {}, signal),
		getAll<Environment>("/v1/environments", {}, signal),
	]);
	return { models: models.data, agents, environments };
}

/** The newest Sonnet suits most work. Of other providers' models nothing is known. */
export const usualModel = (models: Model[]): string =>
	(models.findLast(({ id }) => /^claude-sonnet-\d+(-\d)?$/.test(id)) ?? models[0])?.id ?? "";

export function describeNetwork({ config: { networking } }: Pick<Environment, "config">): string {
	if (!networking) return "Its tools run on a worker of your own.";
	if (networking.type !== "limited") return "It reaches every host that the server allows.";
	const hosts = networking.allowed_hosts ?? [];
	const open = [...(networking.allow_package_managers ? ["package registries"] : []), ...hosts.slice(0, 3)];
	const reach = open.length
		? `It reaches ${open.join(", ")}${hosts.length > 3 ? ` and ${hosts.length - 3} more` : ""}.`
		: "It reaches no host.";
	return networking.ask_unlisted ? `${reach} It asks you about any other host.` : reach;
}

export const starterEnvironment = {
	name: "Starter",
	config: { type: "cloud", networking: { type: "limited", allow_package_managers: true, ask_unlisted: true } },
};

export const starterAgent = (model: string) => ({
	name: "Assistant",
	description: "Works on files and runs commands in its sandbox.",
	model,
	tools: [{ type: "agent_toolset_20260401" }],
});

export interface Order {
	/** Without an agent or an environment, a starter is made. */
	agent: string;
	model: string;
	environment: string;
	message: string;
	title?: string;
	more?: object;
}

/** The first line of a message, cut at a word. */
function titleOf(message: string): string {
	const letters = [...(message.split("\n")[0] ?? "")];
	return letters.length <= 72
		? letters.join("")
		: `${letters
				.slice(0, 72)
				.join("")
				.replace(/\s+\S*$/, "")}…`;
}

/** Returns what starts a session and opens it. Tried again, after an error or a lost answer, it makes nothing twice. */
export function starter(): (order: Order) => Promise<void> {
	const keys = new Map<string, string>();
	function once<T = { id: string }>(address: string, body: object): Promise<T> {
		const request = JSON.stringify([address, body]);
		const key = keys.get(request) ?? crypto.randomUUID();
		keys.set(request, key);
		return post<T>(address, body, { headers: { "Idempotency-Key": key } });
	}
	return async (order) => {
		const text = order.message.trim();
		const { id } = await once<Session>("/v1/sessions", {
			agent: order.agent || (await once("/v1/agents", starterAgent(order.model))).id,
			environment_id: order.environment || (await once("/v1/environments", starterEnvironment)).id,
			title: order.title?.trim() || titleOf(text) || null,
			initial_events: text ? [{ type: "user.message", content: [{ type: "text", text }] }] : [],
			...order.more,
		});
		navigate(href("sessions", id), { replace: location.pathname === href("sessions", "new") });
	};
}

/** Ctrl-Enter or Cmd-Enter in any field submits its form. */
export function submitOnEnter(event: KeyboardEvent & { currentTarget: HTMLFormElement }): void {
	if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) event.currentTarget.requestSubmit();
}
