import type { Model, Parent } from "../children/types.ts";
import { printable } from "../text.ts";
import type { Host } from "./host.ts";
import { type Choice, chooseModel, fullName } from "./models.ts";
import type { Queue } from "./queue.ts";
import { page, results, statusLine } from "./report.ts";
import type { Request } from "./request.ts";
import type { Saved } from "./saved.ts";
import { Subagent } from "./subagent.ts";

// Each child costs a sandbox's records, and perhaps a clone. Only the top pi has a user who watches it.
const mostChildrenOfAChild = 100;

/** Whoever has a family: the top pi, or a subagent. */
export interface Head {
	/** Empty for the top pi. */
	readonly path: string;
	readonly depth: number;
	/** Undefined for the top pi, whose sandbox the host knows. */
	readonly box: Parent | undefined;
	/** Whether it is in a turn, and so may give its children work. */
	readonly active: boolean;
	choice(): Choice<Model> | undefined;
	/** Waits without a place in the queue, and then takes one again. */
	aside(wait: Promise<unknown>): Promise<void>;
}

/** What all families share. */
export interface Tree {
	readonly host: Host;
	readonly queue: Queue<Subagent>;
	/** Throws if the tree has no room for more work. */
	checkRoom(): void;
	/** Ends the processes of idle children beyond the limit. */
	trim(): void;
}

type Of<Action> = Extract<Request, { action: Action }>;

/** Is told which children a call waits for. */
export type Watcher = (children: Subagent[]) => void;

/** One parent's children, and the tool's actions on them. A name is looked up nowhere else. */
export class Family {
	readonly #tree: Tree;
	readonly #head: Head;
	readonly #children = new Map<string, Subagent>();
	/** Children whose work is being applied, which must hold still meanwhile. */
	readonly #handing = new Set<Subagent>();
	#interrupt = () => {};

	constructor(tree: Tree, head: Head) {
		this.#tree = tree;
		this.#head = head;
	}

	get children(): Subagent[] {
		return [...this.#children.values()];
	}

	/** All below the head, each parent before its children. */
	get descendants(): Subagent[] {
		return this.children.flatMap((child) => [child, ...child.family.descendants]);
	}

	get untold(): Subagent[] {
		return this.children.filter((child) => child.untold);
	}

	async perform(request: Request, signal?: AbortSignal, watch?: Watcher): Promise<string> {
		switch (request.action) {
			case "start":
				return this.#attend(await this.#start(request, signal), request.background, signal, watch);
			case "follow_up":
				return this.#followUp(request, signal, watch);
			case "wait":
				return this.#wait(request, signal, watch);
			case "status":
				return this.#status(request);
			case "stop":
				return this.#stop(request);
			case "handoff":
				return this.#handoff(request);
		}
	}

	async news(hold: boolean): Promise<string> {
		const unfinished = this.children.filter((child) => child.unfinished);
		if (hold && unfinished.length > 0 && this.untold.length === 0) {
			const interrupted = new Promise<void>((resolve) => {
				this.#interrupt = resolve;
			});
			await this.#head.aside(Promise.race([interrupted, ...unfinished.map((child) => child.ended)]));
		}
		return this.takeNews();
	}

	takeNews(): string {
		return tell(this.untold);
	}

	/** Ends a `news` that holds, because the head has a new message to read. */
	interrupt(): void {
		this.#interrupt();
	}

	async stopAll(reason: string): Promise<void> {
		await Promise.all(this.children.map((child) => child.stop(reason)));
	}

	async stopUnfinished(reason: string): Promise<void> {
		await Promise.all(this.children.map((child) => child.unfinished && child.stop(reason)));
	}

	/** Takes in a record of an earlier run of this session. A parent's comes before its children's. */
	restore(record: Saved): void {
		const names = record.path.split("/");
		const name = names[this.#head.depth] ?? "";
		if (names.length > this.#head.depth + 1) {
			this.#children.get(name.toLowerCase())?.family.restore(record);
			return;
		}
		const { workspace, model, thinking } = record;
		const child = new Subagent(this.#tree, this.#head, { name, workspace, model, thinking });
		child.restore(record);
		this.#children.set(name.toLowerCase(), child);
	}

	async #start(request: Of<"start">, signal?: AbortSignal): Promise<Subagent> {
		const { host } = this.#tree;
		const { maxDepth } = host.limits();
		if (this.#head.depth >= maxDepth) {
			throw new Error(`Subagents go at most ${maxDepth} deep (subagents.maxDepth). Do this task yourself.`);
		}
		const { model, thinking } = chooseModel(request.model, this.#head.choice(), host.available());
		await host.admit(request.workspace);

		// Nothing is awaited from here on, so sibling calls cannot pass these checks together.
		this.#checkMayGive(signal);
		this.#tree.checkRoom();
		if (this.#head.depth > 0 && this.#children.size >= mostChildrenOfAChild) {
			throw new Error(`A subagent may start at most ${mostChildrenOfAChild} of its own. Use follow_up on one.`);
		}
		const name = request.name ?? this.#freeName();
		if (this.#children.has(name.toLowerCase())) {
			throw new Error(`There already is a subagent named ${name}. Use follow_up on it, or choose another name.`);
		}
		const setup = { name, workspace: request.workspace, model: fullName(model), thinking };
		const child = new Subagent(this.#tree, this.#head, setup);
		this.#children.set(name.toLowerCase(), child);
		child.send(request.task);
		return child;
	}

	async #followUp(request: Of<"follow_up">, signal?: AbortSignal, watch?: Watcher): Promise<string> {
		const child = this.#find(request.name);
		await this.#tree.host.admit(child.setup.workspace);
		this.#checkMayGive(signal);
		this.#checkStill(child);
		if (!child.unfinished) this.#tree.checkRoom();
		const earlier = child.untold ? `Before this message, it had ended:\n${tell([child])}\n\n` : "";
		child.send(request.message);
		return this.#attend(child, request.background, signal, watch).then(
			(result) => earlier + result,
			(error: Error) => Promise.reject(new Error(earlier + error.message)),
		);
	}

	async #attend(child: Subagent, background: boolean, signal?: AbortSignal, watch?: Watcher): Promise<string> {
		if (background) return `${statusLine(child)}\nYou will get its result when it ends.`;
		watch?.([child]);
		await this.#head.aside(until(child.ended, signal));
		if (signal?.aborted) await child.stop("The call that waited for it was aborted.");
		const result = tell([child]);
		if (child.state === "failed" || child.state === "stopped") throw new Error(result);
		return result;
	}

	async #wait({ names, timeout }: Of<"wait">, signal?: AbortSignal, watch?: Watcher): Promise<string> {
		const children =
			names.length > 0 ? names.map((name) => this.#find(name)) : this.children.filter((child) => child.unfinished || child.untold);
		if (children.length === 0) return "No subagent is working, and you have had every result.";
		if (children.some((child) => child.unfinished)) {
			watch?.(children);
			await this.#head.aside(until(Promise.all(children.map((child) => child.ended)), signal, timeout));
		}
		if (signal?.aborted) throw new Error("The wait was aborted. The subagents go on.");
		const ended = children.filter((child) => !child.unfinished);
		const rest = children.filter((child) => child.unfinished).map((child) => statusLine(child));
		const late = rest.length > 0 ? ["The wait has timed out. These go on:", ...rest].join("\n") : "";
		return [tell(ended), late].filter(Boolean).join("\n\n");
	}

	async #status({ names }: Of<"status">): Promise<string> {
		const children = names.length > 0 ? names.map((name) => this.#find(name)) : this.children;
		const all = children.flatMap((child) => [child, ...child.family.descendants]);
		// The user may have applied or removed a workspace since.
		for (const child of all) if (child.idle || (!child.unfinished && child.diff !== "")) await child.inspect();
		return all.map((child) => statusLine(child, this.#head.depth)).join("\n") || "You have no subagents.";
	}

	async #stop({ names }: Of<"stop">): Promise<string> {
		const children = names.map((name) => this.#find(name));
		await Promise.all(children.map((child) => child.stop("Its parent stopped it.")));
		return tell(children);
	}

	async #handoff({ name, apply, offset }: Of<"handoff">): Promise<string> {
		const child = this.#find(name);
		if (child.unfinished) throw new Error(`${name} has not ended. Use wait or stop first.`);
		this.#checkStill(child);
		this.#handing.add(child);
		try {
			// What it has left running could change its files between the diff and the apply.
			await child.stop("Its work was handed back.");
			await child.inspect();
			const applied = apply ? await this.#apply(child) : undefined;
			child.untold = false;
			return [applied, page(child, offset)].filter(Boolean).join("\n\n");
		} finally {
			this.#handing.delete(child);
		}
	}

	async #apply(child: Subagent): Promise<string> {
		if (child.setup.workspace !== "git") return "There is nothing to apply: it has worked in your own files.";
		if (!child.sandbox || child.diff === "") return "There is nothing to apply.";
		const summary = await this.#tree.host.apply(this.#head.box, child.sandbox);
		await child.inspect();
		child.save();
		return printable(summary);
	}

	#checkMayGive(signal?: AbortSignal): void {
		if (signal?.aborted || !this.#head.active) throw new Error("The call was aborted.");
	}

	#checkStill(child: Subagent): void {
		if (this.#handing.has(child)) throw new Error(`A handoff of ${child.setup.name} is under way. Call again after it.`);
	}

	#find(name: string): Subagent {
		const child = this.#children.get(name.toLowerCase());
		if (child) return child;
		const known = this.children.map(({ setup }) => setup.name).join(", ");
		throw new Error(`You have no subagent named ${name}. ${known ? `Yours are: ${known}.` : "You have started none."}`);
	}

	#freeName(): string {
		let number = 1;
		while (this.#children.has(`agent-${number}`)) number++;
		return `agent-${number}`;
	}
}

function tell(children: Subagent[]): string {
	for (const child of children) child.untold = false;
	return results(children);
}

/** Resolves when `work` does, on an abort, or after `seconds`. */
function until(work: Promise<unknown>, signal?: AbortSignal, seconds?: number): Promise<void> {
	return new Promise((resolve) => {
		const timer = seconds === undefined ? undefined : setTimeout(end, seconds * 1000);
		function end(): void {
			clearTimeout(timer);
			signal?.removeEventListener("abort", end);
			resolve();
		}
		signal?.addEventListener("abort", end);
		if (signal?.aborted) end();
		void work.then(end);
	});
}
