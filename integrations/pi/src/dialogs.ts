import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { matchesKey } from "@earendil-works/pi-tui";
import { printable } from "./text.ts";

/** Paddock's questions to the user. pi has room for one dialog, so they take turns. */
export class Dialogs {
	readonly #context: () => ExtensionContext | undefined;
	#last: Promise<unknown> = Promise.resolve();

	constructor(context: () => ExtensionContext | undefined) {
		this.#context = context;
	}

	get available(): boolean {
		return this.#context()?.hasUI ?? false;
	}

	/** The first option must be the safe one, since an Enter that was meant for the editor takes it. */
	choose(title: string, options: string[], signal?: AbortSignal): Promise<string | undefined> {
		return this.#inTurn(signal, (ctx) => select(ctx, title, options, signal));
	}

	async confirm(title: string, message: string, signal?: AbortSignal): Promise<boolean> {
		const answer = await this.#inTurn(signal, async (ctx) => {
			// On a terminal, pi's own confirmation starts on Yes.
			if (ctx.mode === "tui") return (await select(ctx, `${title}\n\n${message}`, ["No", "Yes"], signal)) === "Yes";
			return ctx.ui.confirm(title, printable(message), { signal });
		});
		return answer === true && !signal?.aborted;
	}

	#inTurn<Answer>(signal: AbortSignal | undefined, ask: (ctx: ExtensionContext) => Promise<Answer>): Promise<Answer | undefined> {
		const answer = this.#last.then(() => {
			const ctx = this.#context();
			return ctx?.hasUI && !signal?.aborted ? ask(ctx) : undefined;
		});
		this.#last = answer.catch(() => {});
		// An asker that gives up does not wait for those before it.
		return new Promise((resolve, reject) => {
			const giveUp = () => resolve(undefined);
			signal?.addEventListener("abort", giveUp);
			answer.finally(() => signal?.removeEventListener("abort", giveUp)).then(resolve, reject);
		});
	}
}

async function select(ctx: ExtensionContext, title: string, options: string[], signal?: AbortSignal): Promise<string | undefined> {
	// These letters move pi's selection, so a sentence that the user was typing could grant something.
	const restore = ctx.ui.onTerminalInput((data) => ({ consume: matchesKey(data, "j") || matchesKey(data, "k") }));
	try {
		return await ctx.ui.select(printable(title), options, { signal, blockedKind: "permission" });
	} finally {
		restore();
	}
}
