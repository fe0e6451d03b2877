import type { Model } from "../children/types.ts";
import { Family, type Head, type Tree } from "./family.ts";
import type { Host } from "./host.ts";
import type { Choice } from "./models.ts";
import { Queue } from "./queue.ts";
import type { Subagent } from "./subagent.ts";

/** The top pi, and the limits that hold over all subagents below it. */
export class Top implements Head, Tree {
	readonly path = "";
	readonly depth = 0;
	readonly box = undefined;
	readonly host: Host;
	readonly queue: Queue<Subagent>;
	readonly family: Family;
	active = true;

	constructor(host: Host) {
		this.host = host;
		this.queue = new Queue(() => host.limits().maxActive);
		this.family = new Family(this, this);
	}

	choice(): Choice<Model> | undefined {
		return this.host.choice();
	}

	async aside(wait: Promise<unknown>): Promise<void> {
		await wait;
	}

	// A parent that waits has no place, but keeps its process. So `maxActive` alone does not bound memory.
	checkRoom(): void {
		const most = Math.max(32, 8 * this.host.limits().maxActive);
		if (this.family.descendants.filter((child) => child.unfinished).length >= most) {
			throw new Error(`${most} subagents are working, waiting or queued, which is the limit. Let some end first.`);
		}
	}

	trim(): void {
		const idle = this.family.descendants.filter((child) => child.idle).sort((a, b) => b.endedAt - a.endedAt);
		for (const child of idle.slice(this.host.limits().maxActive)) void child.stop("It was idle.");
	}

	/** Ends every subagent, for good. */
	close(reason: string): Promise<void> {
		this.active = false;
		return this.family.stopAll(reason);
	}
}
