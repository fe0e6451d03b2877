import { readFileSync } from "node:fs";
import { join } from "node:path";
import { getAgentDir } from "@earendil-works/pi-coding-agent";
import { type Static, type TObject, Type } from "typebox";
import { Value } from "typebox/value";
import { fromUser } from "./paths.ts";
import { messageOf } from "./text.ts";

const names = Type.Array(Type.String({ minLength: 1 }), { description: "a list of strings" });
const name = Type.String({ minLength: 1, description: "a string" });
const flag = Type.Boolean({ description: "true or false" });
const count = Type.Integer({ minimum: 1, description: "a whole number from 1" });

const subagentSchema = Type.Object(
	{
		provider: Type.Union([Type.Literal("builtin"), Type.Literal("pi-subagents"), Type.Literal("off")], {
			description: '"builtin", "pi-subagents" or "off"',
		}),
		enforce: flag,
		maxActive: count,
		maxDepth: count,
	},
	{ description: "an object" },
);

const schema = Type.Object({
	binary: Type.Optional(name),
	profiles: names,
	policy: names,
	workspace: Type.Optional(name),
	backend: Type.Optional(name),
	image: Type.Optional(name),
	hostTools: names,
	checkpoint: flag,
	subagents: subagentSchema,
});

export type Settings = Static<typeof schema>;

export function defaultSettings(): Settings {
	return {
		profiles: [],
		policy: [],
		hostTools: [],
		checkpoint: false,
		subagents: { provider: "builtin", enforce: false, maxActive: 4, maxDepth: 3 },
	};
}

/** Only the user has settings. A project's would let a checkout widen its own sandbox. */
export function settingsPath(): string {
	return join(getAgentDir(), "paddock.json");
}

/** Throws for a file that is there and cannot be used. */
export function loadSettings(path = settingsPath()): Settings {
	const settings = defaultSettings();
	try {
		overlay(settings, JSON.parse(decode(readFileSync(path))), schema, "");
		if (settings.subagents.enforce && settings.subagents.provider !== "pi-subagents") {
			throw new Error('subagents.enforce needs subagents.provider to be "pi-subagents"');
		}
	} catch (error) {
		if ((error as NodeJS.ErrnoException).code !== "ENOENT") {
			throw new Error(`cannot use ${path}: ${messageOf(error)}\ncorrect it, and run /reload`);
		}
	}
	const base = getAgentDir();
	settings.policy = settings.policy.map((file) => fromUser(file, base));
	if (settings.binary) settings.binary = fromUser(settings.binary, base);
	return settings;
}

function decode(bytes: Buffer): string {
	const encoding = { fffe: "utf-16le", feff: "utf-16be" }[bytes.subarray(0, 2).toString("hex")] ?? "utf-8";
	return new TextDecoder(encoding, { fatal: true }).decode(bytes);
}

function overlay(into: Record<string, unknown>, given: unknown, shape: TObject, prefix: string): void {
	if (typeof given !== "object" || given === null || Array.isArray(given)) {
		throw new Error(`${prefix.slice(0, -1) || "it"} must be an object`);
	}
	for (const [key, value] of Object.entries(given)) {
		const field = Object.hasOwn(shape.properties, key) ? shape.properties[key] : undefined;
		if (!field) {
			throw new Error(`unknown key ${JSON.stringify(prefix + key)}; the keys are ${Object.keys(shape.properties).join(", ")}`);
		}
		if (Type.IsObject(field)) {
			overlay(into[key] as Record<string, unknown>, value, field, `${prefix}${key}.`);
		} else if (Value.Check(field, value)) {
			into[key] = value;
		} else {
			throw new Error(`${prefix}${key} must be ${(field as { description?: string }).description}`);
		}
	}
}
