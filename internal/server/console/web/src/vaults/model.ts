import { ApiError, path } from "../api/index.ts";
import { href } from "../shell/router.ts";

export interface Vault {
	id: string;
	display_name: string;
	metadata: Record<string, string>;
	created_at: string;
	updated_at: string;
	archived_at: string | null;
}

export type Kind = "static_bearer" | "mcp_oauth" | "environment_variable";

export interface Auth {
	type: Kind;
	mcp_server_url?: string;
	expires_at?: string;
	refresh?: { client_id: string; token_endpoint: string; token_endpoint_auth: { type: string }; scope: string | null };
	secret_name?: string;
	networking?: { type: "limited" | "unrestricted"; allowed_hosts?: string[] };
}

export interface Credential extends Omit<Vault, "display_name"> {
	vault_id: string;
	display_name: string | null;
	auth: Auth;
}

export const kinds: Record<Kind, string> = { static_bearer: "Bearer token", environment_variable: "Variable", mcp_oauth: "OAuth" };

export const vaultPath = (id: string) => path`/v1/vaults/${id}`;
export const credentialPath = (c: Pick<Credential, "id" | "vault_id">) => path`/v1/vaults/${c.vault_id}/credentials/${c.id}`;
export const credentialHref = (c: Credential) => href("vaults", c.vault_id, "credentials", c.id);

/** The host of an http(s) address, as the browser reads it. Anything else has none. */
export function hostOf(address = ""): string {
	try {
		const { protocol, host } = new URL(address);
		return protocol === "https:" || protocol === "http:" ? host : "";
	} catch {
		return "";
	}
}

export const nameOf = (c: Credential): string => c.display_name ?? c.auth.secret_name ?? (hostOf(c.auth.mcp_server_url) || c.id);

/** The forms' labels, by the last part of the API's name for the field. */
export const labels = {
	display_name: "Name",
	mcp_server_url: "MCP server URL",
	token: "Token",
	access_token: "Access token",
	expires_at: "Expires",
	refresh_token: "Refresh token",
	token_endpoint: "Token endpoint",
	client_id: "Client ID",
	client_secret: "Client secret",
	resource: "Resource",
	scope: "Scopes",
	secret_name: "Variable name",
	secret_value: "Value",
	allowed_hosts: "Hosts",
};

/** The field that a refusal starts with, if any, and the rest of it. */
export function splitRefusal(message: string): { field: string; line: number; text: string } {
	const [, field = "", index, text = message] = /^(?:[a-z_]+\.)*([a-z_]+)(?:\[(\d+)\])?: (.*)$/s.exec(message) ?? [];
	return { field, line: index ? Number(index) + 1 : 0, text };
}

export const sentence = (text: string): string => `${text.replace(/^(?!https?:)./, (first) => first.toUpperCase())}.`;

/** Throws a refusal again, in the words of the form. */
export function reword(error: unknown): never {
	if (!(error instanceof ApiError)) throw error;
	const { field, line, text } = splitRefusal(error.message);
	if (!field) throw error;
	const label = (labels as Record<string, string>)[field];
	throw new ApiError(error.status, label ? `${label}${line ? `, entry ${line}` : ""}: ${text}.` : `${text}.`, error.requestId);
}
