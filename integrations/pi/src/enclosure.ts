import { existsSync } from "node:fs";

/** A sandbox that pi itself runs in. */
export interface Enclosure {
	by: "Paddock" | "asb";
	profile: string;
	/** Lines for the system prompt. */
	facts: string[];
}

/** Only root could put this on a host. */
const guestBinary = "/run/paddock/paddock";

export function findEnclosure(env = process.env): Enclosure | undefined {
	// The variable alone may have come from a project's .envrc, and would leave the tools unconfined.
	if (env.PADDOCK_SANDBOX === "1" && existsSync(guestBinary)) {
		return { by: "Paddock", profile: env.PADDOCK_PROFILE ?? "", facts: paddockFacts(parse(env.PADDOCK_POLICY_JSON)) };
	}
	if (env.ASB_SANDBOX === "1") return { by: "asb", profile: env.ASB_PROFILE ?? "", facts: asbFacts(parse(env.ASB_PROFILE_JSON), env) };
	return undefined;
}

const onDenial =
	"When the sandbox denies something, do not retry it or look for a way round. Tell the user what was denied: only they can allow it.";

/** For the system prompt. */
export function describeEnclosure({ by, facts }: Enclosure): string {
	return [`You and your tools run inside a sandbox made by ${by}.`, onDenial, ...facts].join("\n");
}

/** pi's own bash would ignore the request, and run the command inside. */
export function refuseHostRun(tool: string, input: Record<string, unknown>): string | undefined {
	if (tool !== "bash" || !input.run_on_host) return undefined;
	return "Running on the host is refused: you are in a sandbox as a whole, as every subagent is. Say what you need in your answer.";
}

const networkModes: Record<string, string> = {
	none: "There is no network, apart from the sandbox's own localhost.",
	allowlist: "Only hosts that are listed as allowed can be reached.",
	ask: "A host that is not listed as allowed needs the user's approval, and is denied if nobody can be asked.",
	open: "The public internet can be reached.",
};

function paddockFacts(policy: unknown): string[] {
	const mode = String(at(policy, "network.mode"));
	const secrets = items(policy, "secrets").map((secret) => `$${at(secret, "env")} (for ${items(secret, "hosts").join(" ")})`);
	return [
		networkModes[mode] ?? "The policy could not be read from $PADDOCK_POLICY_JSON.",
		...lists(policy, mode === "none" ? {} : { "Allowed hosts": "network.allow", "Allowed requests": "network.rules" }),
		...lists(policy, { "Denied hosts": "network.deny", "The user's ports on localhost": "network.host_ports" }),
		...list("Placeholders that become real secrets on the way out", secrets),
		...lists(policy, { Writable: "files.write", "Protected from writing": "files.readonly", Hidden: "files.hide", Readable: "files.read" }),
		"The home directory and /tmp are the sandbox's own. The user's other files are not there. $PADDOCK_POLICY_JSON has more detail.",
	];
}

/** asb describes its sandbox with the settings of srt. */
function asbFacts(settings: unknown, env: NodeJS.ProcessEnv): string[] {
	return [
		settings === undefined
			? "The policy could not be read from $ASB_PROFILE_JSON."
			: "Only allowed hosts can be reached. Files are readable unless listed otherwise, and writable only where listed.",
		...lists(settings, {
			"Allowed hosts": "network.allowedDomains",
			"Denied hosts": "network.deniedDomains",
			Writable: "filesystem.allowWrite",
			"Protected from writing": "filesystem.denyWrite",
			"Not readable": "filesystem.denyRead",
			"Readable all the same": "filesystem.allowRead",
		}),
		...(env.ASB_SECRETS_FILE ? [`The user has shared the secrets in ${env.ASB_SECRETS_FILE}. Use them without printing them.`] : []),
		...(env.ASB_AWS_PROFILE ? [`The environment holds credentials of the AWS profile ${env.ASB_AWS_PROFILE}.`] : []),
	];
}

function parse(json: string | undefined): unknown {
	try {
		return JSON.parse(json ?? "");
	} catch {
		return undefined;
	}
}

function at(value: unknown, path: string): unknown {
	return path.split(".").reduce((inner, key) => (inner as Record<string, unknown> | null | undefined)?.[key], value);
}

function items(value: unknown, path: string): unknown[] {
	const found = at(value, path);
	return Array.isArray(found) ? found : [];
}

function lists(value: unknown, paths: Record<string, string>): string[] {
	return Object.entries(paths).flatMap(([title, path]) => list(title, items(value, path)));
}

function list(title: string, all: unknown[]): string[] {
	const most = 25;
	const shown = all.length > most ? [...all.slice(0, most), `and ${all.length - most} more`] : all;
	return all.length > 0 ? [`${title}: ${shown.join(", ")}`] : [];
}
