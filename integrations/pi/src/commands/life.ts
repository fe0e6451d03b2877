import type { ExtensionCommandContext } from "@earendil-works/pi-coding-agent";
import { footer } from "../awareness.ts";
import type { Session } from "../session.ts";
import { type Action, takesNothing } from "./action.ts";

export const status: Action = {
	usage: "",
	about: "Say where the tools run, and what they may do",
	async run(session, rest) {
		takesNothing(rest);
		const state = await session.state();
		const [, title] = footer(state);
		switch (state.kind) {
			case "enclosed":
				return [`${title} pi itself runs in a sandbox made by ${state.enclosure.by}`, ...state.enclosure.facts].join("\n");
			case "off":
				return `${title} by ${state.why}\nturn the sandbox on with /paddock on`;
			case "unavailable":
				return `${title} ${state.reason}`;
		}
		const { box } = state;
		const overrides = (await box.overrides()).map(({ key, value }) => `  ${key} ${key === "env.set" ? value.split("=")[0] : value}`);
		const { denials } = await box.call<{ denials: { target: string; reason: string }[] | null }>("report");
		// The first two lines are addressed to the model.
		const allowed = (await box.call<string>("tools.instructions")).trim().split("\n").slice(2);
		return [
			`${title} ${box.name}, ${box.mode} workspace ${box.workspace}`,
			...allowed,
			...titled("Overrides:", overrides),
			...titled(
				"Denied so far:",
				(denials ?? []).slice(0, 20).map(({ target, reason }) => `  ${target}: ${reason}`),
			),
			"/paddock help lists what you can do.",
		].join("\n");
	},
};

function titled(title: string, lines: string[]): string[] {
	return lines.length > 0 ? [title, ...lines] : [];
}

/** A failure is told as the footer changes. */
export async function restart(session: Session, said: string): Promise<string> {
	return (await session.restart()).kind === "on" ? said : "";
}

/**
 * Comes before the sandbox stops or starts, and throws if the user would rather not. A call that the
 * model has made for one place must not land in the other.
 */
export async function beforeSwitch(session: Session, ctx: ExtensionCommandContext): Promise<void> {
	if (!ctx.isIdle()) session.tell("this does not hold until the agent has finished; press Escape to stop it", "warning");
	await ctx.waitForIdle();
	const state = await session.state();
	if (state.kind !== "on" || state.box.mode !== "none" || !state.box.used) return;
	if (!(await session.dialogs.confirm("Stop the sandbox?", "Its workspace is thrown away, with every file in it."))) {
		throw new Error("the sandbox goes on as it was, so this does not hold\nsave its files with paddock cp, and run /paddock reload");
	}
}

export const lifeActions: Record<string, Action> = {
	on: {
		usage: "",
		about: "Start the sandbox",
		async run(session, rest, ctx) {
			takesNothing(rest);
			if ((await session.state()).kind === "on") return "the sandbox is already on";
			await beforeSwitch(session, ctx);
			return restart(session, "the sandbox is on");
		},
	},
	off: {
		usage: "",
		about: "Stop the sandbox, and run tools on the host",
		async run(session, rest, ctx) {
			takesNothing(rest);
			await beforeSwitch(session, ctx);
			const state = await session.state();
			await session.turnOff();
			const kept = state.kind === "on" && state.box.mode === "git";
			return kept ? "tools now see your checkout; the clone is kept for /paddock diff, apply and on" : "";
		},
	},
	reload: {
		usage: "",
		about: "Restart the sandbox with the policy files as they are now",
		async run(session, rest, ctx) {
			takesNothing(rest);
			if ((await session.state()).kind === "off") throw new Error("the sandbox is off\nturn it on with /paddock on");
			await beforeSwitch(session, ctx);
			return restart(session, "the sandbox has restarted; its processes and /tmp are gone");
		},
	},
};
