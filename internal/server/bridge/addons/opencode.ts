// OpenCode's ACP mode asks by kind of action and not by call, hides its subagents, and leaves their questions
// unanswered. This plugin fills those gaps by speaking to paddockd on the same pipes.
import { StringDecoder } from "node:string_decoder";

interface Reply {
	id?: unknown;
	result?: { outcome?: { optionId?: string }; _meta?: { message?: string } };
}

interface Client {
	session: { get(request: { path: { id: string }; throwOnError: true }): Promise<{ data: { parentID?: string } }> };
}

interface Call {
	tool: string;
	sessionID: string;
	callID: string;
}

const waiting = new Map<unknown, (reply: Reply) => void>();
const decoder = new StringDecoder();
let unfinished = "";
let requests = 0;

function send(message: object): void {
	process.stdout.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
}

function request(method: string, params: object): Promise<Reply> {
	// To listen any sooner would start the flow before OpenCode listens, and lose its first messages.
	if (requests === 0) process.stdin.on("data", receive);
	const id = `paddock-${++requests}`;
	return new Promise((resolve) => {
		waiting.set(id, resolve);
		send({ id, method, params });
	});
}

function receive(data: Buffer): void {
	const lines = decoder.write(data).split("\n");
	lines[0] = unfinished + lines[0];
	unfinished = lines.pop() ?? "";
	for (const line of lines.filter((line) => line.startsWith('{"id":"paddock-'))) {
		const reply: Reply = JSON.parse(line);
		waiting.get(reply.id)?.(reply);
		waiting.delete(reply.id);
	}
}

// These place OpenCode's own files, which it has found by now. They would misplace those of every command.
for (const kind of ["CONFIG", "DATA", "STATE", "CACHE"]) delete process.env[`XDG_${kind}_HOME`];

export default async function paddock({ client }: { client: Client }) {
	// paddockd sends no prompt to an OpenCode that has not said this.
	send({ method: "_paddock/ready" });
	return {
		async "tool.execute.before"(call: Call, { args }: { args: unknown }): Promise<void> {
			const { result } = await request("session/request_permission", {
				sessionId: call.sessionID,
				toolCall: { toolCallId: call.callID, name: call.tool, rawInput: args },
				options: [
					{ optionId: "allow", name: "Allow", kind: "allow_once" },
					{ optionId: "deny", name: "Deny", kind: "reject_once" },
				],
			});
			if (result?.outcome?.optionId !== "allow") throw new Error(result?._meta?.message ?? "The call was cancelled.");
		},

		// Reading a file brings in the AGENTS.md beside it, even when the project's settings are off.
		async "tool.execute.after"(call: Call, result: { output: string; metadata?: { loaded?: string[] } }): Promise<void> {
			if (call.tool !== "read" || !result.metadata?.loaded?.length || process.env.OPENCODE_DISABLE_PROJECT_CONFIG !== "1") return;
			result.output = result.output.replace(/\n<\/content>.*/s, "\n</content>");
		},

		async "chat.message"({ sessionID, agent }: { sessionID: string; agent?: string }, { parts }: { parts: { text?: string }[] }) {
			const { data } = await client.session.get({ path: { id: sessionID }, throwOnError: true });
			if (!data.parentID) return;
			parts.splice(1); // the files that the task names with @, which no call has asked for
			const { result } = await request("_paddock/subagent", { id: sessionID, parent: data.parentID, name: agent, task: parts[0]?.text });
			if (!result) throw new Error("The subagent could not be started.");
		},

		// A summary would otherwise pass for an answer.
		async event({ event }: { event: { type: string; properties: { info?: { id: string; summary?: unknown } } } }): Promise<void> {
			const { info } = event.properties;
			if (event.type === "message.updated" && info?.summary === true) send({ method: "_paddock/summary", params: { id: info.id } });
		},
	};
}
