// The routes of an app. What it may read and call is for the server to decide.
import { get, path, post } from "../api/index.ts";

export type Fields = Record<string, unknown>;

/** What a tool's result says of its app. */
export interface AppMark {
	resource_uri: string;
	error?: string;
}

export interface App {
	id: string;
	session_id: string;
	mcp_server_name: string;
	resource_uri: string;
	tool: { name: string };
	input: Fields;
	result: Fields;
}

export interface AppResource {
	uri: string;
	mime_type: string;
	text: string;
	domains: string[];
	permissions: string[];
}

export interface AppCall {
	id: string;
	mcp_server_name: string;
	name: string;
	input: Fields;
	status: "refused" | "asking" | "denied" | "started" | "done" | "failed";
	reason?: string;
	created_at: string;
	result?: Fields;
}

type Address = Pick<App, "id" | "session_id">;

const address = (app: Address) => path`/v1/paddock/sessions/${app.session_id}/apps/${app.id}`;

export const getApp = (app: Address, signal: AbortSignal) => get<App>(address(app), {}, signal);

export const readResource = (app: Address, uri: string, signal: AbortSignal) =>
	get<AppResource>(`${address(app)}/resource`, { uri }, signal);

export const callTool = (app: App, name: string, input: unknown) => post<AppCall>(`${address(app)}/calls`, { name, input });

export const answerCall = (app: App, call: AppCall, allow: boolean) =>
	post<AppCall>(address(app) + path`/calls/${call.id}`, { result: allow ? "allow" : "deny" });
