import type { Theme } from "@earendil-works/pi-coding-agent";
import { type Component, Text, truncateToWidth } from "@earendil-works/pi-tui";
import { printable } from "../text.ts";
import type { Fields } from "./request.ts";
import type { Subagent } from "./subagent.ts";

const collapsedLines = 5;
const widgetLines = 6;
// A line is measured again in every frame.
const widest = 500;

export interface View {
	expanded: boolean;
	keyHint(key: "app.tools.expand", description: string): string;
}

/** `args` may be incomplete, or of any type, while the model is still writing them. */
export function renderCall(args: Fields, theme: Theme, view: View): Component {
	const words = (...values: unknown[]) => printable(values.filter((value) => typeof value === "string" && value).join(" "));
	const options = words(
		args.model,
		args.workspace === "git" && "git",
		args.background === true && "background",
		args.apply === true && "apply",
	);
	const title = [
		theme.fg("toolTitle", theme.bold("subagent")),
		words(args.action),
		theme.fg("accent", words(args.name, ...(Array.isArray(args.names) ? args.names : []))),
		theme.fg("muted", options),
	].join(" ");
	const task = words(args.task, args.message).trim();
	if (!task) return cut([title]);
	return view.expanded
		? new Text(`${title}\n${theme.fg("dim", task)}`, 0, 0)
		: cut([title, theme.fg("dim", task.slice(0, widest).replace(/\s+/g, " "))]);
}

/** A result or a piece of news: its first lines, or all of it. */
export function renderText(text: string, theme: Theme, view: View): Component {
	const lines = printable(text).replaceAll("\t", "   ").split("\n");
	if (view.expanded) return new Text(lines.map((line) => theme.fg("toolOutput", line)).join("\n"), 0, 0);
	const shown = lines.slice(0, collapsedLines).map((line) => theme.fg("toolOutput", line.slice(0, widest)));
	const hidden = lines.length - shown.length;
	if (hidden > 0) shown.push(`${theme.fg("muted", `… ${hidden} more lines,`)} ${view.keyHint("app.tools.expand", "to expand")}`);
	return cut(shown);
}

/** The lines of the widget. There are none if nothing is under way. */
export function widget(all: Subagent[]): string[] {
	const unfinished = all.filter((child) => child.unfinished);
	if (unfinished.length === 0) return [];
	const started = unfinished.filter((child) => child.state !== "queued");
	const counts = ["working", "waiting", "queued"].flatMap((state) => {
		const count = unfinished.filter((child) => child.state === state).length;
		return count > 0 ? [`${count} ${state}`] : [];
	});
	const lines = started.slice(0, widgetLines).map((child) => {
		const doing = child.state === "waiting" ? "waits for its subagents" : child.activity.slice(0, 50) || "working";
		return printable(`  ${child.path}: ${doing}`);
	});
	return [`subagents: ${counts.join(", ")}`, ...lines];
}

function cut(lines: string[]): Component {
	return { render: (width) => lines.map((line) => truncateToWidth(line, width)), invalidate() {} };
}
