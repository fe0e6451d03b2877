import { createHash } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import type { ExtensionAPI, ExtensionContext, SessionStartEvent } from "@earendil-works/pi-coding-agent";
import { type Watch, watchApprovals } from "./approvals.ts";
import { Cli } from "./cli.ts";
import { Dialogs } from "./dialogs.ts";
import { type Enclosure, findEnclosure } from "./enclosure.ts";
import { givenFlags, guardFlags, policyFlags, readablePaths } from "./flags.ts";
import { real } from "./paths.ts";
import { type Change, Sandbox } from "./sandbox.ts";
import { type Choices, loadChoices, noChoices, saveChoices, shareable } from "./saved.ts";
import { defaultSettings, loadSettings, type Settings } from "./settings.ts";
import { messageOf, printable } from "./text.ts";

/** Where the tools run. Only "off" puts them on the host. */
export type State =
	| { kind: "on"; box: Sandbox; approvals: Watch; readable: string[] }
	| { kind: "enclosed"; enclosure: Enclosure }
	| { kind: "off"; why: string }
	| { kind: "unavailable"; reason: string };

export type Shown = State | { kind: "starting"; progress?: string };

/** What outlasts this module, which pi loads again for each session and each /reload. */
const carried: { choices?: Choices; turnedOn?: boolean } = Reflect.get(globalThis, Symbol.for("paddock")) ?? {};
Reflect.set(globalThis, Symbol.for("paddock"), carried);

/** One pi session's sandbox, from its start to its end. */
export class Session {
	readonly settings: Settings = defaultSettings();
	readonly enclosure = findEnclosure();
	readonly dialogs = new Dialogs(() => this.#ctx);
	/** These are known once the session has opened. */
	name = "";
	workspace = "";
	choices: Choices = noChoices();
	/** The state as of now, for what cannot wait. */
	shown: Shown = { kind: "starting" };

	/** Set while the session has an override that its sandbox cannot take. */
	stuck = false;

	/** Why the settings are only the defaults, if they are. */
	readonly badSettings: string | undefined;
	/** Each throws to keep the sandbox from starting. */
	readonly conditions: (() => void)[] = [];

	readonly #pi: ExtensionAPI;
	readonly #listeners: ((shown: Shown, ctx: ExtensionContext) => void)[] = [];
	readonly #closing = new AbortController();
	#ctx: ExtensionContext | undefined;
	#cli: Cli | undefined;
	#restored = false;
	#state: Promise<State> = Promise.resolve({ kind: "unavailable", reason: "pi has not started the session\nrun /reload" });

	constructor(pi: ExtensionAPI) {
		this.#pi = pi;
		try {
			this.settings = loadSettings();
		} catch (error) {
			// Thrown from here, it would leave pi with its own tools.
			this.badSettings = messageOf(error);
		}
	}

	get cli(): Cli {
		this.#cli ??= new Cli(this.settings.binary, this.workspace);
		return this.#cli;
	}

	onChange(listener: (shown: Shown, ctx: ExtensionContext) => void): void {
		this.#listeners.push(listener);
	}

	/** Waits for a start or a stop that is under way. */
	async state(): Promise<State> {
		for (;;) {
			const pending = this.#state;
			const state = await pending;
			if (pending === this.#state) return state;
		}
	}

	/** Returns the running sandbox, or throws why there is none. */
	async box(): Promise<Sandbox> {
		const state = await this.state();
		if (state.kind === "on") return state.box;
		if (state.kind === "unavailable") throw new Error(`the sandbox is unavailable: ${state.reason}`);
		throw new Error(state.kind === "off" ? "the sandbox is off\nturn it on with /paddock on" : "pi itself runs in a sandbox");
	}

	/** Shows a message, also where pi has no UI. */
	tell(message: string, level: "info" | "warning" | "error" = "info"): void {
		if (this.#ctx?.hasUI) this.#ctx.ui.notify(printable(message), level);
		else process.stderr.write(`paddock: ${printable(message).replaceAll("\n", "\n         ")}\n`);
	}

	/** Returns at once: the tools wait for the start, and the user need not. */
	open(ctx: ExtensionContext, reason: SessionStartEvent["reason"]): void {
		this.#ctx = ctx;
		this.workspace = real(ctx.cwd);
		this.name = `pi-${createHash("sha256").update(`${ctx.sessionManager.getSessionId()}\0${this.workspace}`).digest("hex").slice(0, 12)}`;
		void this.#enter(async () => {
			if (this.enclosure) {
				if (this.badSettings) this.tell(this.badSettings, "warning");
				return { kind: "enclosed", enclosure: this.enclosure };
			}
			// A fork has only the entries up to its message, and must not undo what was chosen since.
			if (reason === "fork" && carried.choices) saveChoices(this.#pi, carried.choices, this.workspace);
			if (process.env.PADDOCK_DISABLE === "1" && !carried.turnedOn) return { kind: "off", why: "PADDOCK_DISABLE=1" };
			this.#restore(ctx);
			// Whoever gives the sandbox flags expects one.
			if (reason !== "reload" && reason !== "fork" && Object.keys(givenFlags(this.#pi)).length > 0) this.choose({ off: false });
			return this.choices.off ? { kind: "off", why: "/paddock off, earlier in this session" } : this.#start(ctx);
		});
	}

	async close(): Promise<void> {
		this.#closing.abort();
		await this.rememberOverrides().catch((error) => this.tell(messageOf(error), "error"));
		carried.choices = this.#restored ? this.choices : undefined;
		this.#ctx = undefined;
		await this.#enter(async () => ({ kind: "unavailable", reason: "the session has ended" }));
	}

	/** Starts the sandbox, or stops it and starts it again with the policy as it is now. */
	async restart(): Promise<State> {
		await this.rememberOverrides();
		return this.#enter(async () => {
			if (!this.#ctx) throw new Error("the session has ended");
			this.#restore(this.#ctx);
			this.choose({ off: false });
			carried.turnedOn = true;
			return this.#start(this.#ctx);
		}, "stop");
	}

	async turnOff(): Promise<void> {
		await this.rememberOverrides();
		if (this.#ctx) this.#restore(this.#ctx);
		this.choose({ off: true });
		await this.#enter(async () => ({ kind: "off", why: "/paddock off" }));
	}

	choose(change: Partial<Choices>): void {
		const choices = { ...this.choices, ...change };
		if (isDeepStrictEqual(choices, this.choices)) return;
		saveChoices(this.#pi, choices, this.workspace);
		this.choices = choices;
	}

	/** Copies the sandbox's live changes to the session, also those made with paddock set. */
	async rememberOverrides(): Promise<void> {
		const state = await this.state();
		// One that has just ended keeps them in its record.
		const live = state.kind === "on" ? await state.box.overrides().catch(() => undefined) : undefined;
		if (live && this.#ctx) this.choose({ overrides: shareable(live) });
	}

	#restore(ctx: ExtensionContext): void {
		const saved = loadChoices(ctx.sessionManager.getEntries(), this.workspace);
		if (saved === "foreign") {
			this.tell(
				"this session's sandbox settings were not saved by you in this directory, so they are ignored\nsee /paddock config",
				"warning",
			);
			saveChoices(this.#pi, this.choices, this.workspace);
		} else {
			this.choices = saved;
		}
		this.#restored = true;
		this.choose({ flags: { ...this.choices.flags, ...givenFlags(this.#pi) } });
	}

	#enter(next: () => Promise<State>, leave: "release" | "stop" = "release"): Promise<State> {
		this.#state = this.#state.then(async (old) => {
			this.#show({ kind: "starting" });
			if (old.kind === "on") {
				old.approvals.stop();
				await old.box[leave]();
			}
			const state = await next().catch((error): State => ({ kind: "unavailable", reason: messageOf(error) }));
			this.#show(state);
			if (state.kind === "on") void this.#noticeEnd(state);
			return state;
		});
		return this.#state;
	}

	#show(shown: Shown): void {
		this.shown = shown;
		const ctx = this.#ctx;
		if (ctx) for (const listener of this.#listeners) listener(shown, ctx);
	}

	/** It is not started again unasked: that would defeat a time limit, or the user's paddock stop. */
	async #noticeEnd(state: State & { kind: "on" }): Promise<void> {
		await state.box.ended;
		if ((await this.state()) !== state) return;
		const reason = `it has stopped, and paddock logs ${this.name} says why\nstart it again with /paddock on`;
		await this.#enter(async () => ({ kind: "unavailable", reason }));
	}

	async #start(ctx: ExtensionContext): Promise<State> {
		if (this.badSettings) throw new Error(this.badSettings);
		for (const check of this.conditions) check();
		const readable = readablePaths(this.#pi, this.workspace);
		const flags = [
			...policyFlags(this.settings, this.choices.flags),
			...guardFlags(ctx, this.workspace),
			...readable.map((path) => `--read=${path}`),
		];
		const up = () =>
			Sandbox.start(this.cli, this.name, flags, (notice) => this.tell(notice, "warning"), {
				signal: this.#closing.signal,
				onMessage: (progress) => this.#show({ kind: "starting", progress }),
			});
		let box = await up();
		if (await this.#replayOverrides(box)) {
			await box.stop();
			box = await up();
		}
		const approvals = watchApprovals(this, box);
		await approvals.ready;
		return { kind: "on", box, approvals, readable };
	}

	/**
	 * Gives a sandbox without overrides, as a fork's is, those of the session. One that has any may have
	 * been changed since, and is right. Returns whether this needs a restart.
	 */
	async #replayOverrides(box: Sandbox): Promise<boolean> {
		const environ = Object.entries(process.env).map(([name, value]) => `${name}=${value}`);
		let waits = false;
		try {
			this.stuck = false;
			if (this.choices.overrides.length === 0 || (await box.overrides()).length > 0) return false;
			for (const override of this.choices.overrides) {
				const { changes } = await box.call<Change>("policy.set", { action: "set", ...override, environ });
				waits ||= changes.some((change) => change.waits);
			}
		} catch (error) {
			this.stuck = true;
			// A part of them must not pass for all at the next start.
			await box.call("policy.set", { action: "reset" }).catch(() => {});
			await box.release();
			throw new Error(
				`an override of this session no longer works: ${messageOf(error)}\nor take it back with /paddock unset or /paddock reset`,
			);
		}
		return waits;
	}
}
