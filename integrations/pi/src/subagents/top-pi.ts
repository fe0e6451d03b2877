import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { Session } from "../session.ts";
import { piHost } from "./pi-host.ts";
import { widget } from "./render.ts";
import { statusLine } from "./report.ts";
import type { Request } from "./request.ts";
import { isSaved, type Saved, savedType } from "./saved.ts";
import type { Subagent } from "./subagent.ts";
import { newsMessage } from "./tool.ts";
import { Top } from "./tree.ts";
import type { Desk } from "./uplink.ts";

// Also the most often that a child can make the screen change.
const refreshDelay = 100;
const widgetKey = "paddock-subagents";

/** The tree as the user's own pi has it: on show, in the session's file, and able to wake the model. */
export class TopPi implements Desk {
	readonly wakes: boolean;
	readonly #pi: ExtensionAPI;
	readonly #session: Session;
	readonly #ctx: ExtensionContext;
	readonly #top: Top;
	readonly #painters = new Set<() => void>();
	#timer: NodeJS.Timeout | undefined;

	constructor(pi: ExtensionAPI, session: Session, ctx: ExtensionContext) {
		this.wakes = ctx.hasUI;
		this.#pi = pi;
		this.#session = session;
		this.#ctx = ctx;
		this.#top = new Top(piHost(pi, session, ctx, () => this.#changed()));
		for (const record of savedIn(ctx)) this.#top.family.restore(record);
		this.#painters.add(
			onChange(
				() => widget(this.#top.family.descendants).join("\n"),
				(text) => ctx.ui.setWidget(widgetKey, text ? text.split("\n") : undefined),
			),
		);
	}

	async perform(request: Request, signal?: AbortSignal, progress: (text: string) => void = () => {}): Promise<string> {
		let watched: Subagent[] = [];
		const below = () => watched.flatMap((child) => [child, ...child.family.descendants.filter(({ unfinished }) => unfinished)]);
		const lines = () => below().map((child) => statusLine(child, 0));
		const paint = onChange(() => lines().join("\n"), progress);
		this.#painters.add(paint);
		try {
			return await this.#top.family.perform(request, signal, (children) => {
				watched = children;
				this.#changed();
			});
		} finally {
			this.#painters.delete(paint);
		}
	}

	news(hold: boolean): Promise<string> {
		return this.#top.family.news(hold);
	}

	stopAll(reason: string): Promise<void> {
		return this.#top.family.stopAll(reason);
	}

	async close(): Promise<void> {
		const cut = this.#top.family.descendants.filter((child) => child.unfinished).map((child) => child.path);
		if (cut.length > 0) this.#session.tell(`these subagents end unfinished, with the session: ${cut.join(", ")}`, "warning");
		clearTimeout(this.#timer);
		await this.#top.close("The session has ended.");
		for (const { path, sandbox, diff } of this.#top.family.descendants) {
			if (diff)
				this.#session.tell(`the subagent ${path} has left work that is not applied\nsee it with paddock diff ${sandbox}`, "warning");
		}
		for (const paint of this.#painters) paint();
	}

	#changed(): void {
		if (!this.#top.active) return;
		this.#timer ??= setTimeout(() => {
			this.#timer = undefined;
			for (const paint of this.#painters) paint();
			this.#wake();
		}, refreshDelay).unref();
	}

	/** A pi that is busy fetches its news between turns. It may also be only compacting, so this looks again. */
	#wake(): void {
		const { untold } = this.#top.family;
		if (untold.length === 0 || !this.wakes) return;
		if (!this.#ctx.isIdle()) {
			this.#changed();
			return;
		}
		// Turning the sandbox off stops children. That must not set the model to work on the host.
		const confined = ["on", "enclosed"].includes(this.#session.shown.kind);
		const triggerTurn = confined && untold.some((child) => child.state !== "stopped");
		this.#pi.sendMessage(newsMessage(this.#top.family.takeNews()), { triggerTurn });
	}
}

/** From every branch, since going back in a conversation does not take back a child's work. */
function savedIn(ctx: ExtensionContext): Iterable<Saved> {
	const latest = new Map<string, Saved>();
	for (const entry of ctx.sessionManager.getEntries()) {
		if (entry.type === "custom" && entry.customType === savedType && isSaved(entry.data)) latest.set(entry.data.path, entry.data);
	}
	return latest.values();
}

function onChange(read: () => string, show: (text: string) => void): () => void {
	let shown = "";
	return () => {
		const text = read();
		if (text !== shown) show(text);
		shown = text;
	};
}
