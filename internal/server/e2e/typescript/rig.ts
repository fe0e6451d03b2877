// What the tests share. typescript_test.go starts the server and sets the variables.
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import type { TestContext } from "node:test";
import Anthropic from "@anthropic-ai/sdk";
import type { AgentCreateParams } from "@anthropic-ai/sdk/resources/beta/agents/agents";
import type { EventSendParams, BetaManagedAgentsStreamSessionEvents as Streamed } from "@anthropic-ai/sdk/resources/beta/sessions/events";
import type { SessionCreateParams } from "@anthropic-ai/sdk/resources/beta/sessions/sessions";

export function variable(name: string): string {
	return process.env[name] ?? assert.fail(`${name} is not set: run TestTypeScriptSDK`);
}

/** Nothing but its base URL and key tell it from a client of the hosted service. */
export const client = new Anthropic({ baseURL: variable("SERVER_URL"), apiKey: variable("SERVER_KEY"), maxRetries: 0 });
export const { agents, environments, files, sessions, skills, vaults } = client.beta;
export const model = "claude-opus-5-5";
export const toolset = { type: "agent_toolset_20260401" } as const;

/** A Step of the package scripted. */
interface Step {
	Text?: string;
	Calls?: { Tool: string; Args: Record<string, unknown> }[];
	Manner?: { Thinking?: string; Pause?: string; Tokens?: { Input: number; Output: number } };
}

export const call = (Tool: string, Args: Record<string, unknown>): Step => ({ Calls: [{ Tool, Args }] });
export const bash = (command: string): Step => call("bash", { command });

export function only<Kind extends Streamed["type"]>(events: Streamed[], kind: Kind) {
	return events.filter((event): event is Extract<Streamed, { type: Kind }> => event.type === kind);
}

/** The text of each event of a kind. */
export function texts(events: Streamed[], kind: "agent.message" | "agent.tool_result" | "agent.mcp_tool_result"): string[] {
	return only(events, kind).map((event) => (event.content ?? []).map((block) => ("text" in block ? block.text : "")).join(""));
}

/** Starts a session, with its stream open. */
export async function converse(t: TestContext, agent: Partial<AgentCreateParams>, params: Partial<SessionCreateParams> = {}) {
	const { id } = await sessions.create({
		agent: (await agents.create({ name: "test", model, ...agent })).id,
		environment_id: (await environments.create({ name: "test" })).id,
		...params,
	});
	const stream = await sessions.events.stream(id, { event_deltas: ["agent.message"] });
	t.after(() => stream.controller.abort());
	const events = stream[Symbol.asyncIterator]();
	const send = (...sent: EventSendParams["events"]) => sessions.events.send(id, { events: sent });

	async function until(kind: Streamed["type"]): Promise<Streamed[]> {
		const heard: Streamed[] = [];
		while (heard.at(-1)?.type !== kind) {
			const next = await events.next();
			assert.ok(!next.done, `the stream has ended after ${JSON.stringify(heard)}`);
			assert.notEqual(next.value.type, "session.error", JSON.stringify(next.value));
			heard.push(next.value);
		}
		return heard;
	}

	return {
		id,
		send,
		until,
		/** Sends the message that makes the scripted model take the steps. */
		play(...steps: Step[]) {
			const script = Buffer.from(JSON.stringify({ ID: randomUUID(), Steps: steps })).toString("base64url");
			return send({ type: "user.message", content: [{ type: "text", text: `script:${script}:end` }] });
		},
		async idle(reason = "end_turn") {
			const heard = await until("session.status_idle");
			assert.equal(only(heard, "session.status_idle")[0]?.stop_reason.type, reason);
			return heard;
		},
	};
}
