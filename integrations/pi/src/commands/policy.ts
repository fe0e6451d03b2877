import type { ExtensionCommandContext } from "@earendil-works/pi-coding-agent";
import type { Session } from "../session.ts";
import { settingsPath } from "../settings.ts";
import { splitWords } from "../text.ts";
import { type Action, takesNothing, UsageError } from "./action.ts";
import { beforeSwitch, restart } from "./life.ts";

interface Changed {
	running: boolean;
	changes: { key: string; name?: string; value: string; removed: boolean; waits: boolean }[];
	ended_connections: number;
	notes: string[];
}

/** Runs paddock set for each edit. What needs a restart gets one, so that it holds when the user reads of it. */
async function change(session: Session, ctx: ExtensionCommandContext, edits: string[][]): Promise<string> {
	const before = await session.state();
	if (before.kind === "off") throw new Error("the sandbox is off, so no rule would hold\nturn it on with /paddock on");
	if (before.kind === "unavailable" && session.stuck) throw new Error(before.reason);
	const said: string[] = [];
	let waits = false;
	try {
		for (const edit of edits) {
			const result = JSON.parse((await session.cli.run(["set", session.name, "--json", ...edit])).stdout.toString()) as Changed;
			waits ||= result.changes.some((changed) => changed.waits);
			said.push(...result.changes.map(describe), ...result.notes.filter((note) => !note.includes("\nrun paddock restart ")));
			if (result.ended_connections > 0) said.push(`open connections that this ended: ${result.ended_connections}`);
		}
	} finally {
		await session.rememberOverrides();
		if (waits) {
			await beforeSwitch(session, ctx);
			said.push(await restart(session, "the sandbox has restarted for this; its processes and /tmp are gone"));
		}
	}
	return said.filter(Boolean).join("\n") || "nothing was set";
}

function describe({ key, name, value, removed }: Changed["changes"][number]): string {
	const shown = key === "env.set" ? name : name ? `${name}=${value}` : value;
	return `${removed ? "unset" : "set"} ${key} ${shown}`;
}

/** Takes overrides back. This is also the way out when one of them stops the start. */
async function takeBack(
	session: Session,
	ctx: ExtensionCommandContext,
	edit: string[],
	keep: (override: { key: string; value: string }) => boolean,
): Promise<string> {
	if ((await session.state()).kind !== "unavailable") return change(session, ctx, [edit]);
	session.choose({ overrides: session.choices.overrides.filter(keep) });
	// The sandbox may have no record, or not that override.
	await session.cli.run(["set", session.name, ...edit]).catch(() => {});
	return restart(session, "the sandbox is on");
}

/** The value is the rest of the line, so that a TOML table or a path needs no quotes. */
function keyAndValue(rest: string): [string, string] {
	const [, key, value = ""] = /^(\S+)\s*(.*)$/s.exec(rest) ?? [];
	if (!key) throw new UsageError();
	return [key, /^(["'])((?:(?!\1).)*)\1$/s.exec(value)?.[2] ?? value];
}

function eachHost(key: string, about: string): Action {
	return {
		usage: "HOST...",
		about,
		async run(session, rest, ctx) {
			const hosts = splitWords(rest.replaceAll(",", " "));
			if (hosts.length === 0) throw new UsageError();
			return change(
				session,
				ctx,
				hosts.map((host) => ["--", key, host]),
			);
		},
	};
}

export const policyActions: Record<string, Action> = {
	config: {
		usage: "",
		about: "Show the settings, and each rule with its origin",
		async run(session, rest) {
			takesNothing(rest);
			const settings = `${settingsPath()}: ${JSON.stringify(session.settings)}`;
			const on = (await session.state()).kind === "on";
			const saved = `saved in this session: ${JSON.stringify(session.choices)}`;
			return [settings, on ? await session.cli.text(["policy", "show", session.name]) : saved].join("\n");
		},
	},
	set: {
		usage: "KEY VALUE",
		about: "Override a key of the policy for this session",
		run(session, rest, ctx) {
			const [key, value] = keyAndValue(rest);
			if (!value) throw new UsageError();
			return change(session, ctx, [["--", key, value]]);
		},
	},
	unset: {
		usage: "KEY [VALUE]",
		about: "Take back an override",
		run(session, rest, ctx) {
			const [key, value] = keyAndValue(rest);
			const keep = (override: { key: string; value: string }) => override.key !== key || (value !== "" && override.value !== value);
			return takeBack(session, ctx, ["--unset", "--", key, ...(value ? [value] : [])], keep);
		},
	},
	reset: {
		usage: "",
		about: "Take back every override",
		run(session, rest, ctx) {
			takesNothing(rest);
			return takeBack(session, ctx, ["--reset"], () => false);
		},
	},
	allow: eachHost("network.allow", "Allow hosts, at once"),
	deny: eachHost("network.deny", "Deny hosts, whatever allows them, and end their connections"),
	seal: {
		usage: "",
		about: "Cut the network off",
		async run(session, rest, ctx) {
			takesNothing(rest);
			const said = await change(session, ctx, [["network.mode", "none"]]);
			return `${said}\nports and sockets that the policy names stay; open it again with /paddock unset network.mode`;
		},
	},
	mount: {
		usage: "PATH [AT] [--write]",
		about: "Show a path of the host's, at its own place or another",
		run(session, rest, ctx) {
			const words = splitWords(rest);
			const write = words.includes("--write");
			const [from, at, ...extra] = words.filter((word) => word !== "--write");
			if (!from || extra.length > 0 || [from, at].some((word) => word?.startsWith("--"))) throw new UsageError();
			if (!at) return change(session, ctx, [["--", write ? "files.write" : "files.read", from]]);
			return change(session, ctx, [["mounts", `{ from = ${JSON.stringify(from)}, at = ${JSON.stringify(at)}, write = ${write} }`]]);
		},
	},
};
