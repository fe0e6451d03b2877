import { existsSync, readFileSync } from "node:fs";
import { dirname, isAbsolute, join } from "node:path";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { real } from "../paths.ts";
import type { Session } from "../session.ts";
import { settingsPath } from "../settings.ts";
import { chooseModel } from "../subagents/models.ts";
import { messageOf } from "../text.ts";
import type { Judge } from "../tools/gate.ts";
import { type Agent, readAgents } from "./foreign-agents.ts";
import { parseCall, usage, vouchedVersion } from "./foreign-calls.ts";
import { Jobs } from "./foreign-jobs.ts";
import { refuseWatchdog } from "./foreign-watchdog.ts";

const provider = "paddock";
/** Its own agents run on the host, so each gets a twin. */
const twin = (name: string) => `${provider}-${name}`;
/** These only wait, or declare the other tools. */
const idleTools = ["bg_wait", "subagents_enable"];

interface Installed {
	root: string;
	version: string;
}

/**
 * Carries out `subagents.enforce` for the package pi-subagents, and returns the gate's judge of its tools.
 * Its workers are sessions in a process on the host, which PI_SUBAGENT_PI_BINARY no longer reaches.
 * So they are replaced by external jobs, which it tracks and shows like its own.
 */
export function registerPiSubagents(pi: ExtensionAPI, session: Session): Judge | undefined {
	// Settings that cannot be read may have asked for it.
	if (!(session.settings.subagents.enforce || session.badSettings) || session.enclosure) return undefined;
	session.conditions.push(() => refuseWatchdog(session.workspace));
	const jobs = new Jobs(session);
	let agents: Agent[] = [];
	let obstacle: string | undefined = "pi has not started the session";
	let undo: (() => void)[] = [];
	let liftCeiling = () => {};

	function setUp(): void {
		const installed = pi.getAllTools().flatMap((tool) => packageOf(tool.sourceInfo.path) ?? [])[0];
		if (!installed) throw new Error(`pi-subagents is not loaded\ninstall it with pi install npm:pi-subagents@${vouchedVersion}`);
		if (installed.version !== vouchedVersion) {
			throw new Error(
				`Paddock can sandbox the workers of pi-subagents ${vouchedVersion}, and not of ${installed.version}\n` +
					`run pi install npm:pi-subagents@${vouchedVersion}, or set subagents.provider to "builtin" in ${settingsPath()}`,
			);
		}
		undo.push(registerProvider(jobs));
		agents = readAgents(installed.root, (message) => session.tell(message, "warning"));
		for (const agent of agents) undo.push(registerTwin(pi, agent));
	}

	/** Closes the ways in that are no tool call: its slash commands, schedules, and other extensions. */
	function setCeiling(ctx: ExtensionContext): void {
		liftCeiling();
		liftCeiling = session.shown.kind === "off" ? () => {} : registerCeiling(ctx, obstacle ? [] : agents.map(({ name }) => twin(name)));
	}

	function rewrite(input: Record<string, unknown>, ctx: ExtensionContext): Record<string, unknown> {
		const call = parseCall(input);
		if (call.kind === "manage") return { ...call.input, cwd: jobs.emptyDir(), agentScope: "user" };
		const agent = agents.find(({ name }) => call.agent === name || call.agent === twin(name));
		if (!agent) throw new Error(`No agent of that name can run in a sandbox. These can: ${agents.map(({ name }) => name).join(", ")}.`);
		const own = ctx.model && { model: ctx.model, thinking: undefined };
		const { model, thinking } = chooseModel(call.model ?? agent.model, own, ctx.modelRegistry.getAvailable());
		const choice = { model, thinking: thinking ?? agent.thinking ?? pi.getThinkingLevel() };
		const cwd = jobs.admit({ agent, task: call.task, choice, registry: ctx.modelRegistry, active: pi.getActiveTools() });
		// Its defaults for these would write files or run commands on the host.
		const options = { agentScope: "user", context: "fresh", artifacts: false, mission: false };
		const limit = call.timeoutMs === undefined ? {} : { timeoutMs: call.timeoutMs };
		return {
			agent: twin(agent.name),
			task: call.task,
			cwd,
			async: true,
			output: false,
			worktree: false,
			options: { ...options, ...limit },
		};
	}

	pi.on("session_start", (_event, ctx) => {
		try {
			if (!session.badSettings) setUp();
			obstacle = session.badSettings;
		} catch (error) {
			obstacle = messageOf(error);
			session.tell(`no subagent can start: ${obstacle}`, "warning");
		}
		setCeiling(ctx);
	});
	session.onChange((_shown, ctx) => setCeiling(ctx));
	pi.on("before_agent_start", ({ systemPromptOptions }) => {
		if (obstacle || session.shown.kind === "off") return;
		const names = agents.map(({ name }) => name).join(", ");
		systemPromptOptions.sections.paddock_subagents = `Whatever the subagent tool's description says, only this works here. ${usage} The agents are ${names}.`;
	});
	const stopListening = pi.events.on("subagent:async-complete", (event) => {
		const { runId, id } = event as { runId?: string; id?: string };
		jobs.endRun(runId ?? id);
	});
	pi.on("session_shutdown", async () => {
		obstacle = "the session has ended";
		await jobs.close();
		for (const step of [...undo, liftCeiling, stopListening]) step();
		undo = [];
	});

	return (name, source, input, ctx) => {
		if (!packageOf(source)) return false;
		if (obstacle) throw new Error(`The tools of pi-subagents are blocked: ${obstacle}`);
		if (idleTools.includes(name)) return true;
		if (name !== "subagent") throw new Error(`The tool ${name} is blocked, because it would act outside the sandbox. ${usage}`);
		const safe = rewrite(input, ctx);
		for (const key of Object.keys(input)) delete input[key];
		Object.assign(input, safe);
		return true;
	};
}

/** The copy of pi-subagents that a file is part of, if any. */
function packageOf(file: string): Installed | undefined {
	if (!isAbsolute(file)) return undefined; // such as builtin:mcp, which a link in the workspace could redirect
	for (let root = dirname(real(file)); root !== dirname(root); root = dirname(root)) {
		if (!existsSync(join(root, "package.json"))) continue;
		const { name, version } = JSON.parse(readFileSync(join(root, "package.json"), "utf8")) as { name?: string; version: string };
		return name === "pi-subagents" ? { root, version } : undefined;
	}
	return undefined;
}

/** Separately installed packages cannot import each other, so it keeps its registries under global symbols. */
function registry<T>(key: string, empty: T): T {
	const global = globalThis as unknown as Record<symbol, T | undefined>;
	global[Symbol.for(`pi-subagents.${key}`)] ??= empty;
	return global[Symbol.for(`pi-subagents.${key}`)] as T;
}

function registerProvider(jobs: Jobs): () => void {
	const { providers } = registry("external-job-providers.v1", { version: 1, providers: new Map<string, unknown>() });
	providers.set(provider, jobs.provider(provider));
	return () => providers.delete(provider);
}

function registerCeiling(ctx: ExtensionContext, allowedAgents: string[]): () => void {
	const sessions = registry("capability-ceiling.v1", new Map<string, Map<symbol, unknown>>());
	const id = ctx.sessionManager.getSessionId();
	const ceilings = sessions.get(id) ?? new Map<symbol, unknown>();
	const token = Symbol(provider);
	ceilings.set(token, { source: provider, ceiling: { version: 1, allowedAgents, denyExtensions: false, sources: [provider] } });
	sessions.set(id, ceilings);
	return () => ceilings.delete(token);
}

function registerTwin(pi: ExtensionAPI, { name, description }: Agent): () => void {
	type Result = { ok: true; registration: { dispose(): void } } | { ok: false; error: Error };
	const definition = { description, systemPrompt: description, runner: { type: "external-job", provider } };
	const request: { version: 1; name: string; definition: object; result?: Result } = { version: 1, name: twin(name), definition };
	pi.events.emit("pi-subagents:runtime-agent-register:v1", request);
	const { result } = request;
	if (!result?.ok) throw result?.error ?? new Error("pi-subagents takes no agent\nrun /reload");
	return () => result.registration.dispose();
}
