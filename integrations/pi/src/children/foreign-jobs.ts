import { mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { basename, join } from "node:path";
import { getAgentDir } from "@earendil-works/pi-coding-agent";
import { real } from "../paths.ts";
import type { Session } from "../session.ts";
import { Queue } from "../subagents/queue.ts";
import { messageOf, printable } from "../text.ts";
import { type Order, work } from "./foreign-worker.ts";

/** A job, as pi-subagents' providers report one. */
interface Report {
	providerJobId: string;
	state: "queued" | "running" | "completed" | "failed" | "stopped";
	failureMessage?: string;
}

interface Job {
	runId: string;
	report: Report;
	output?: string;
	cancel: AbortController;
	done: Promise<void>;
}

/**
 * Runs the workers that pi-subagents asks for as external jobs. It starts only an order that
 * the gate has admitted, and knows that by the empty directory which the gate gave the call.
 */
export class Jobs {
	readonly #session: Session;
	readonly #queue: Queue<Report>;
	readonly #orders = new Map<string, Order>();
	readonly #jobs = new Map<string, Job>();
	#root: string | undefined;

	constructor(session: Session) {
		this.#session = session;
		this.#queue = new Queue(() => session.settings.subagents.maxActive);
	}

	/** A directory that no sandbox sees. On the host, pi-subagents reads settings, writes files and runs git in its `cwd`. */
	emptyDir(): string {
		this.#root ??= real(mkdtempSync(join(getAgentDir(), "paddock-workers-")));
		const dir = mkdtempSync(join(this.#root, "job-"));
		mkdirSync(join(dir, ".pi")); // or it would look for a project further up
		return dir;
	}

	/** Returns the `cwd` for the call. */
	admit(order: Order): string {
		const dir = this.emptyDir();
		this.#orders.set(dir, order);
		return dir;
	}

	provider(name: string) {
		const report = (id: string): Report =>
			this.#jobs.get(id)?.report ?? { providerJobId: id, state: "failed", failureMessage: "The worker ended with its pi session." };
		return {
			name,
			start: ({ cwd, runId }: { cwd: string; runId: string }) => this.#start(cwd, runId),
			status: report,
			reattach: report,
			result: (id: string) => ({ ...report(id), output: this.#jobs.get(id)?.output }),
		};
	}

	/** pi-subagents does not tell a provider that a run was stopped, or has timed out. */
	endRun(runId: unknown): void {
		for (const job of this.#jobs.values()) if (job.runId === runId) job.cancel.abort();
	}

	async close(): Promise<void> {
		this.#orders.clear();
		for (const job of this.#jobs.values()) job.cancel.abort();
		await Promise.all([...this.#jobs.values()].map((job) => job.done));
		if (this.#root) rmSync(this.#root, { recursive: true, force: true });
	}

	#start(cwd: string, runId: string): Report {
		const order = this.#orders.get(cwd);
		if (!order) throw new Error("Paddock starts a worker only for a call of the subagent tool.");
		this.#orders.delete(cwd);
		const report: Report = { providerJobId: basename(cwd), state: "queued" };
		const job: Job = { runId, report, cancel: new AbortController(), done: Promise.resolve() };
		this.#jobs.set(report.providerJobId, job);
		job.done = this.#run(job, order);
		return report;
	}

	async #run(job: Job, order: Order): Promise<void> {
		const { report, cancel } = job;
		cancel.signal.addEventListener("abort", () => this.#queue.leave(report));
		try {
			await this.#queue.enter(report);
			cancel.signal.throwIfAborted();
			report.state = "running";
			job.output =
				printable(await work(this.#session, order, cancel.signal))
					.slice(0, 1 << 20)
					.trim() || "The worker ended without a message.";
			report.state = "completed";
		} catch (error) {
			report.state = cancel.signal.aborted ? "stopped" : "failed";
			report.failureMessage = printable(messageOf(error)).slice(0, 4000).trim() || undefined;
		} finally {
			this.#queue.leave(report);
		}
	}
}
