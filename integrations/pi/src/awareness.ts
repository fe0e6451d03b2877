import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { describeEnclosure } from "./enclosure.ts";
import { readablePaths } from "./flags.ts";
import { ProjectNotes } from "./project-notes.ts";
import type { Session, Shown, State } from "./session.ts";
import { printable } from "./text.ts";

/** Tells the user, in the footer, and the model, in the system prompt, where the tools run. */
export function registerAwareness(pi: ExtensionAPI, session: Session): void {
	session.onChange((shown, ctx) => {
		const [colour, text] = footer(shown);
		if (ctx.hasUI) ctx.ui.setStatus("paddock", ctx.mode === "tui" ? ctx.ui.theme.bold(ctx.ui.theme.fg(colour, text)) : text);
		if (shown.kind === "unavailable") session.tell(`the sandbox is unavailable, so the tools are blocked: ${shown.reason}`, "error");
		if (shown.kind === "off") session.tell(`the sandbox is off (${shown.why}): tools run on the host, with your files and keys`, "warning");
	});

	const notes = new ProjectNotes(session);
	pi.on("before_agent_start", async ({ systemPromptOptions: prompt }) => {
		const state = await withLateSkills(pi, session);
		const section = await describe(state);
		prompt.sections.sandbox = section;
		const loaded = prompt.contextFiles;
		prompt.contextFiles = await notes.vouchFor(loaded, state);
		// Another extension has fixed the whole text.
		if (prompt.forceSystemPrompt !== undefined) {
			for (const { path, content } of loaded.filter((note) => note.content.trim())) {
				const sound = prompt.contextFiles.find((note) => note.path === path)?.content.trim() ?? "";
				prompt.forceSystemPrompt = prompt.forceSystemPrompt.replaceAll(content.trim(), () => sound);
			}
			prompt.forceSystemPrompt += `\n\n<sandbox>\n${section}\n</sandbox>`;
		}
		await session.rememberOverrides();
	});
}

export function footer(shown: Shown): ["success" | "warning" | "error", string] {
	const sandboxed = (profile: string) => printable(`[sandboxed:${profile || "default"}]`);
	switch (shown.kind) {
		case "on":
			return ["success", sandboxed(shown.box.profiles.join(","))];
		case "enclosed":
			// Only a variable says so, and a project's .envrc can set one.
			if (shown.enclosure.by === "asb") return ["warning", `${sandboxed(shown.enclosure.profile)} by asb, unverified`];
			return ["success", sandboxed(shown.enclosure.profile)];
		case "starting":
			return ["warning", `[sandbox starting] ${printable(shown.progress ?? "")}`.trim()];
		case "off":
			return ["error", "[NOT SANDBOXED: tools run on the host]"];
		case "unavailable":
			return ["error", "[sandbox unavailable: tools are blocked]"];
	}
}

/** Other extensions add their skills after the session has started. */
async function withLateSkills(pi: ExtensionAPI, session: Session): Promise<State> {
	const state = await session.state();
	if (state.kind !== "on" || state.box.used) return state;
	return readablePaths(pi, session.workspace).every((path) => state.readable.includes(path)) ? state : session.restart();
}

async function describe(state: State): Promise<string> {
	switch (state.kind) {
		case "on":
			return [
				// If the sandbox has just ended, each tool says so.
				(await state.box.call<string>("tools.instructions").catch(() => "")).trim(),
				workspaceModes[state.box.mode],
				"The user changes the policy with /paddock. If a task cannot be done inside, bash can ask them to run one command on the host.",
			].join("\n");
		case "enclosed":
			return describeEnclosure(state.enclosure);
		case "off":
			return "The user has turned the sandbox off. Your tools act on their machine, with their files, keys and network.";
		case "unavailable":
			return `The sandbox for your tools is unavailable, so they are blocked. Tell the user why: ${state.reason}`;
	}
}

const workspaceModes = {
	direct: "The workspace is the user's own checkout.",
	git: "The workspace is a private clone. The user takes your changes with /paddock apply.",
	none: "The workspace starts empty, and is thrown away when the sandbox stops.",
};
