import type { ModelRegistry } from "@earendil-works/pi-coding-agent";
import type { Model } from "./types.ts";

export type Credentials = Record<string, { value: string; prefix?: string }>;

/** What a child needs to use one model. Only `credentials` holds a secret. */
export interface Access {
	url: string;
	credentials: Credentials;
	/** The child's models.json and auth.json. */
	files(placeholders: Record<string, string>): Record<string, string>;
}

/** The APIs that send their credential in a header, unchanged, to the model's base URL. */
const plainApis = [
	"anthropic-messages",
	"azure-openai-responses",
	"google-generative-ai",
	"google-interactions",
	"mistral-conversations",
	"openai-codex-responses",
	"openai-completions",
	"openai-responses",
	"pi-messages",
];

/** Any other header that the user has configured is taken for a secret. */
const publicHeader = /^(accept|content-type|user-agent|http-referer|x-title|anthropic-(beta|version)|openai-beta)$/i;

const publicVariables = [
	"AZURE_OPENAI_API_VERSION",
	"AZURE_OPENAI_DEPLOYMENT_NAME_MAP",
	"CLOUDFLARE_ACCOUNT_ID",
	"CLOUDFLARE_GATEWAY_ID",
	"PI_CACHE_RETENTION",
];

/** Resolves a model's credentials on the host, renewing a login if that is due. */
export async function accessTo(model: Model, registry: ModelRegistry): Promise<Access> {
	const refuse = (why: string) => new Error(`a subagent cannot use ${model.provider}/${model.id}: ${why}\ngive it another model`);
	const obstacle = obstacleTo(model, registry);
	if (obstacle) throw refuse(obstacle);
	const auth = await registry.getApiKeyAndHeaders(model);
	if (!auth.ok) throw refuse(auth.error);
	const variable = (name: string) => auth.env?.[name] ?? process.env[name];
	const url = auth.baseUrl ?? azureUrl(model, variable) ?? model.baseUrl;

	const credentials: Credentials = auth.apiKey ? { key: { value: auth.apiKey, prefix: prefixOf(auth.apiKey, model) } } : {};
	const headers: Record<string, { text: string; secret?: string }> = {};
	let key = auth.apiKey ? "key" : undefined;
	for (const [name, text] of Object.entries({ ...model.headers, ...auth.headers })) {
		if (typeof text !== "string") continue;
		if (!text.trim() || publicHeader.test(name) || model.headers?.[name] === text) {
			headers[name] = { text };
			continue;
		}
		// Without its scheme, so that the token is masked wherever it is repeated.
		const [, scheme = "", value = text] = /^((?:Bearer|Basic|Token) +)(\S.*)$/i.exec(text) ?? [];
		const secret = value === auth.apiKey ? "key" : name.toLowerCase();
		credentials[secret] ??= { value };
		headers[name] = { text: scheme, secret };
		if (/^(cf-aig-)?authorization$/i.test(name)) key ??= secret;
	}
	// pi wants a key, and only these send it in the very header that the login uses.
	if (!auth.apiKey && key && !model.api.startsWith("openai-") && key !== "cf-aig-authorization") {
		throw refuse("its login is a header that pi cannot be given in a file");
	}

	function files(placeholders: Record<string, string>): Record<string, string> {
		const sent = Object.entries(headers).map(([name, { text, secret }]) => [name, literal(text + (secret ? placeholders[secret] : ""))]);
		const { provider, type: _type, rank: _rank, label: _label, ...definition } = model;
		const apiKey = (key && placeholders[key]) || "unused";
		const env = Object.fromEntries(publicVariables.flatMap((name) => (variable(name) ? [[name, variable(name)]] : [])));
		const models = [{ ...definition, baseUrl: url, headers: Object.fromEntries(sent) }];
		return {
			"models.json": JSON.stringify({ providers: { [provider]: { baseUrl: url, apiKey, models } } }),
			"auth.json": JSON.stringify({ [provider]: { type: "api_key", key: apiKey, env } }),
		};
	}
	return { url, credentials, files };
}

function obstacleTo({ provider, api }: Model, registry: ModelRegistry): string | undefined {
	if (api === "bedrock-converse-stream" || api === "google-vertex") {
		return "its requests are signed, or sent with a token, by a cloud SDK that would need the real credential in the sandbox";
	}
	const registered = registry.getRegisteredProviderConfig(provider);
	// pi's own llama.cpp provider is registered as code, and only finds the models.
	const code =
		(registered?.streamSimple && registered.api === api) || (registry.getRegisteredNativeProvider(provider) && provider !== "llama.cpp");
	return code || !plainApis.includes(api) ? "an extension's code makes its requests, and a subagent loads no other extension" : undefined;
}

function azureUrl(model: Model, variable: (name: string) => string | undefined): string | undefined {
	if (!model.api.startsWith("azure-") && !model.provider.startsWith("azure")) return undefined;
	const resource = variable("AZURE_OPENAI_RESOURCE_NAME");
	return variable("AZURE_OPENAI_BASE_URL")?.trim() || (resource ? `https://${resource}.openai.azure.com/openai/v1` : undefined);
}

/** Keeps in the placeholder what pi reads from a login's token, and no more. */
function prefixOf(token: string, model: Model): string | undefined {
	if (token.startsWith("sk-ant-oat")) return "sk-ant-oat01-";
	if (model.api !== "openai-codex-responses") return undefined;
	const claim = "https://api.openai.com/auth";
	try {
		const account: unknown = JSON.parse(Buffer.from(token.split(".")[1] ?? "", "base64url").toString())[claim].chatgpt_account_id;
		return `paddock.${btoa(JSON.stringify({ [claim]: { chatgpt_account_id: account } }))}.`;
	} catch {
		throw new Error(`the login for ${model.provider} names no ChatGPT account\nlog in again with /login`);
	}
}

/** pi would expand a variable in a header's value, or run it as a command. */
function literal(value: string): string {
	return value.replaceAll("$", "$$$$").replace(/^!/, "$$!");
}
