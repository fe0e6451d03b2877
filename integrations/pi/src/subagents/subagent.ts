import type { Watch } from "../approvals.ts";
import type { Child, Model } from "../children/types.ts";
import { messageOf } from "../text.ts";
import { type Answer, Conversation } from "./conversation.ts";
import { Family, type Head, type Tree } from "./family.ts";
import { type Choice, fullName } from "./models.ts";
import type { Fields, Workspace } from "./request.ts";
import type { Outcome, Saved } from "./saved.ts";
import { serveUplink } from "./uplink.ts";
import { addUsage, noUsage } from "./usage.ts";

// Shorter than the margin with which pi renews a token that is about to expire.
const refreshEvery = 60_000;
const savedReport = 20_000;

export type State = "queued" | "working" | "waiting" | Outcome;

export interface Setup {
	name: string;
	workspace: Workspace;
	/** provider/model */
	model: string;
	thinking: string | undefined;
}

interface Running {
	child: Child;
	talk: Conversation;
	approvals?: Watch;
}

/** One child: its turns, its process and its place in the queue. */
export class Subagent implements Head {
	readonly setup: Setup;
	readonly path: string;
	readonly depth: number;
	readonly family: Family;

	/** Its sandbox's name, once it has started. */
	sandbox: string | undefined;
	report = "";
	/** Why it has failed or was stopped. */
	reason = "";
	/** Its unapplied changes. Undefined if they are not known. */
	diff: string | Error | undefined = "";
	/** Its latest tool call, in its own words. */
	activity = "";
	/** Whether it has ended a turn that its parent has not been told of. */
	untold = false;
	/** When its last turn ended. */
	endedAt = 0;

	readonly #tree: Tree;
	readonly #parent: Head;
	#outcome: Outcome = "stopped";
	#turn: { ended: Promise<void>; abort: AbortController } | undefined;
	#inbox: string[] = [];
	#running: Running | undefined;
	#closing = Promise.resolve();
	#waits = 0;
	#usage = noUsage();

	constructor(tree: Tree, parent: Head, setup: Setup) {
		this.#tree = tree;
		this.#parent = parent;
		this.setup = setup;
		this.path = parent.path ? `${parent.path}/${setup.name}` : setup.name;
		this.depth = parent.depth + 1;
		this.family = new Family(tree, this);
	}

	get state(): State {
		if (!this.#turn) return this.#outcome;
		if (this.#waits > 0) return "waiting";
		return this.#tree.queue.holds(this) ? "working" : "queued";
	}

	get unfinished(): boolean {
		return this.#turn !== undefined;
	}

	/** Whether it keeps a process that has nothing to do. */
	get idle(): boolean {
		return !this.#turn && this.#running !== undefined;
	}

	get active(): boolean {
		return this.#running?.talk.busy ?? false;
	}

	get box(): Child {
		if (!this.#running) throw new Error(`${this.path} has ended.`);
		return this.#running.child;
	}

	/** Resolves when the turn that is under way has ended. It never rejects. */
	get ended(): Promise<void> {
		return this.#turn?.ended ?? Promise.resolve();
	}

	choice(): Choice<Model> {
		const { host } = this.#tree;
		const model = [host.choice()?.model, ...host.available()].find((m) => m && fullName(m) === this.setup.model);
		if (!model) throw new Error(`The model ${this.setup.model} is no longer available. Start another subagent.`);
		return { model, thinking: this.setup.thinking };
	}

	/** Gives it a message, within the turn that is under way or as a new one. */
	send(message: string): void {
		if (this.#turn?.abort.signal.aborted) throw new Error(`${this.setup.name} is being stopped. Wait for it first.`);
		if (this.#running?.talk.busy) {
			this.#running.talk.add(message);
			return;
		}
		this.#inbox.push(message);
		if (this.#turn) return;
		const abort = new AbortController();
		this.untold = false;
		this.#turn = { abort, ended: this.#work(abort.signal) };
		this.#tree.host.changed();
	}

	/** Ends its turn and its process, and those of all below it. Its workspace and conversation stay. */
	async stop(reason: string): Promise<void> {
		this.#turn?.abort.abort(reason);
		if (this.state === "queued") this.#tree.queue.leave(this);
		await Promise.all([this.#close(reason), this.ended]);
	}

	async aside(wait: Promise<unknown>): Promise<void> {
		const { queue, host } = this.#tree;
		if (this.active) queue.leave(this);
		this.#waits++;
		host.changed();
		await wait;
		this.#waits--;
		// pi goes on only when all of its calls have returned, so only the last needs a place.
		if (this.#waits === 0 && this.active) await queue.enter(this);
		host.changed();
	}

	/** Reads its unapplied changes again. */
	async inspect(): Promise<void> {
		if (this.setup.workspace !== "git" || !this.sandbox) return;
		this.diff = await this.#tree.host.diff(this.sandbox).catch((error: unknown) => new Error(messageOf(error)));
	}

	save(): void {
		if (!this.sandbox) return;
		const { workspace, model, thinking } = this.setup;
		this.#tree.host.save({
			version: 1,
			path: this.path,
			sandbox: this.sandbox,
			workspace,
			model,
			thinking,
			// A record of a turn under way is read only if pi dies before the next one is written.
			outcome: this.#turn ? "stopped" : this.#outcome,
			reason: this.#turn ? "pi ended while it worked." : this.reason,
			report: this.report.length > savedReport ? `${this.report.slice(0, savedReport)}\n[cut]` : this.report,
			clean: this.setup.workspace !== "git" || (this.diff === "" && !this.#running),
		});
	}

	restore(record: Saved): void {
		this.sandbox = record.sandbox;
		this.#outcome = record.outcome;
		this.reason = record.reason;
		this.report = record.report;
		this.diff = record.clean ? "" : undefined;
	}

	async #work(signal: AbortSignal): Promise<void> {
		const { queue, host } = this.#tree;
		this.report = "";
		do {
			if (!signal.aborted) await queue.enter(this);
			host.changed();
			const { text, error } = await this.#converse(signal).catch((cause) => ({ text: "", error: messageOf(cause) }));
			this.report = [this.report, text].filter(Boolean).join("\n\n");
			this.reason = error === undefined ? "" : signal.aborted ? String(signal.reason) : error;
			this.#outcome = error === undefined ? "done" : signal.aborted ? "stopped" : "failed";
			await this.#tidy();
		} while (this.#inbox.length > 0 && this.#outcome === "done");

		// One that has never started keeps its task, so that a follow-up makes sense to it.
		if (this.sandbox) this.#inbox = [];
		this.#turn = undefined;
		this.untold = true;
		this.activity = "";
		this.endedAt = performance.now();
		queue.leave(this);
		this.save();
		this.#tree.trim();
		host.changed();
	}

	async #converse(signal: AbortSignal): Promise<Answer> {
		await this.#closing;
		signal.throwIfAborted();
		await this.#running?.child.refreshCredential();
		const { child, talk, approvals } = this.#running ?? (await this.#launch(signal));
		await approvals?.ready;
		await approvals?.endTurn(); // a process that it left running may have asked since its last turn
		signal.throwIfAborted();
		if (this.setup.workspace === "git") this.diff = undefined;
		this.save();
		// If a renewal fails, the old credential may still do. If not, the model's own error says so.
		const refresh = setInterval(() => child.refreshCredential().catch(() => {}), refreshEvery).unref();
		try {
			return await talk.ask(this.#inbox.splice(0).join("\n\n"));
		} finally {
			clearInterval(refresh);
		}
	}

	async #launch(signal: AbortSignal): Promise<Running> {
		const { host } = this.#tree;
		const { name, workspace } = this.setup;
		const child = await host.launch({
			parent: this.#parent.box,
			name,
			path: this.path,
			workspace,
			choice: this.choice(),
			resume: this.sandbox,
			signal,
		});
		this.sandbox = child.name;
		const talk = new Conversation(child.process, {
			request: (body) => serveUplink(this.family, body),
			queued: () => this.family.interrupt(),
			usage: (claimed) => addUsage(this.#usage, claimed),
			lost: () => void this.#close("Its process has ended."),
			tool: (tool, args) => {
				this.activity = describeCall(tool, args);
				host.changed();
			},
		});
		this.#running = { child, talk };
		this.#running.approvals = host.watch(child, this.path);
		return this.#running;
	}

	/** Ends what must not outlast a turn. */
	async #tidy(): Promise<void> {
		if (this.#usage.totalTokens > 0) this.#tree.host.count(this.path, this.setup.model, this.#usage);
		this.#usage = noUsage();
		// An honest child ends its turn only after its own children.
		await this.family.stopUnfinished("Its parent has ended.");
		await this.#running?.approvals?.endTurn();
		if (this.#outcome !== "done") await this.#close(this.reason);
		await this.inspect();
	}

	#close(reason: string): Promise<void> {
		const running = this.#running;
		if (!running) return this.#closing;
		this.#running = undefined;
		running.talk.close(reason);
		running.approvals?.stop();
		this.#closing = this.family
			.stopAll("Its parent has ended.")
			.then(() => running.child.stop())
			.catch((error: unknown) => {
				running.child.process.kill("SIGKILL");
				this.reason = `${this.reason} Its sandbox did not stop cleanly: ${messageOf(error)}`.trim();
			})
			.then(async () => {
				if (this.#turn || this.setup.workspace !== "git") return;
				// What it left running may have changed files since its turn.
				await this.inspect();
				this.save();
			});
		return this.#closing;
	}
}

function describeCall(tool: string, args: Fields): string {
	const subject = [args.command, args.pattern, args.path, args.action].find((value) => typeof value === "string");
	return `${tool.slice(0, 30)} ${subject?.slice(0, 100) ?? ""}`.replace(/\s+/g, " ").trim();
}
