// The host's side of MCP Apps, for one app in one frame.
import { effect, signal } from "@preact/signals";
import { can, messageOf, path, post } from "../api/index.ts";
import { type App, type AppCall, type AppResource, answerCall, callTool, type Fields, readResource } from "./api.ts";
import { Channel, codes, fieldsOf, type Listener, Refusal } from "./channel.ts";
import { leastHeight, look, mostHeight, room, surroundings } from "./context.ts";
import { FocusGuard } from "./focus.ts";

const protocolVersion = "2026-01-26";
const mostQuestions = 4;
const mostLink = 2000;
const mostMessage = 8000;
const teardownTime = 1000;

export type Wish = { kind: "call"; call: AppCall } | { kind: "link"; url: URL } | { kind: "message"; text: string };

/** What an app may do only with a person's consent. */
export type Question = Wish & { number: number; answer(allow: boolean): void };

export class Host implements Listener {
	readonly frame = document.createElement("iframe");
	/** Only the first is shown. */
	readonly questions = signal<Question[]>([]);
	/** What the app has asked for, within bounds. */
	readonly height = signal<number | undefined>(undefined);
	/** Why the app's last call or message has not gone through. */
	readonly trouble = signal("");

	readonly #app: App;
	readonly #resource: AppResource;
	readonly #ended: (fault?: string) => void;
	readonly #channel: Channel;
	readonly #focus: FocusGuard;
	readonly #watches: (() => void)[];
	#ready = false;
	#leaving = false;
	#asked = 0;
	#toldWidth = 0;

	/** `ended` is called when the app has asked to be closed, or has been for a fault. */
	constructor(app: App, resource: AppResource, ended: (fault?: string) => void) {
		this.#app = app;
		this.#resource = resource;
		this.#ended = ended;
		this.frame.title = `App of the MCP server ${app.mcp_server_name}`;
		this.frame.sandbox.add("allow-scripts", "allow-forms");
		this.frame.src = "/console/app-frame";
		this.#channel = new Channel(this.frame, this);
		// Of the pages around an app, only the proxy can tell a click in it from one elsewhere.
		this.#focus = new FocusGuard(this.frame, () => this.#channel.notify("ui/notifications/sandbox-focused", {}));
		const sizes = new ResizeObserver(() => this.#tellWidth());
		sizes.observe(this.frame);
		this.#watches = [() => sizes.disconnect(), effect(() => this.#tellLook()), () => this.#focus.end()];
	}

	/** Lets the app say its last words, out of sight, and then removes its frame. */
	async leave(): Promise<void> {
		if (this.#leaving) return;
		this.#leaving = true;
		for (const question of this.questions.peek()) question.answer(false);
		// Any other way to move a frame loads it anew.
		const body = document.body as HTMLElement & { moveBefore?(node: Node, before: null): void };
		if (this.#ready && this.frame.isConnected && body.moveBefore) {
			this.frame.hidden = true;
			body.moveBefore(this.frame, null);
		}
		if (this.#ready) {
			await Promise.race([this.#channel.askLast("ui/resource-teardown"), new Promise((resolve) => setTimeout(resolve, teardownTime))]);
		}
		this.#remove();
	}

	#remove(): void {
		this.#leaving = true;
		this.#channel.close();
		this.frame.remove();
		for (const end of this.#watches) end();
	}

	#stop(fault: string): void {
		const seen = !this.#leaving;
		this.#remove();
		if (seen) this.#ended(fault);
	}

	#tellLook(): void {
		const now = look();
		// A frame whose scheme differs from its page's gets a background of its own.
		this.#channel.notify("ui/notifications/sandbox-theme", { theme: now.theme });
		if (this.#ready) this.#channel.notify("ui/notifications/host-context-changed", now);
	}

	#tellWidth(): void {
		if (!this.#ready || this.#leaving || this.#toldWidth === this.frame.clientWidth) return;
		this.#toldWidth = this.frame.clientWidth;
		this.#channel.notify("ui/notifications/host-context-changed", room(this.frame));
	}

	flood(): void {
		this.#stop("it sent too many messages");
	}

	notification(method: string, params: Fields): void {
		switch (method) {
			case "ui/notifications/sandbox-proxy-ready":
				this.#ready = false;
				this.#tellLook();
				this.#channel.notify("ui/notifications/sandbox-resource-ready", { html: this.#resource.text });
				break;
			case "ui/notifications/sandbox-left":
				this.#stop("it tried to go to another page");
				break;
			case "ui/notifications/sandbox-focused":
				if (this.#focus.settle(params.clicked === true)) this.#stop("it took the keyboard while you were typing elsewhere");
				break;
			case "ui/notifications/initialized":
				if (this.#ready) break;
				this.#ready = true;
				this.#channel.notify("ui/notifications/tool-input", { arguments: this.#app.input });
				this.#channel.notify("ui/notifications/tool-result", { content: [], ...this.#app.result });
				this.#tellLook();
				break;
			case "ui/notifications/size-changed":
				if (typeof params.height === "number") this.height.value = Math.min(mostHeight(), Math.max(leastHeight, Math.ceil(params.height)));
				break;
			case "ui/notifications/request-teardown":
				if (!this.#leaving) this.#ended();
				break;
		}
	}

	async request(method: string, params: Fields, signal: AbortSignal): Promise<object> {
		switch (method) {
			case "ui/initialize":
				return this.#introduce();
			case "ping":
				return {};
			case "ui/request-display-mode":
				return { mode: "inline" };
			case "resources/list":
				return { resources: [{ uri: this.#resource.uri, name: this.#app.tool.name, mimeType: this.#resource.mime_type }] };
			case "resources/read": {
				const { uri, mime_type, text } = await readResource(this.#app, textOf(params, "uri"), signal);
				return { contents: [{ uri, mimeType: mime_type, text }] };
			}
			case "tools/call":
				return this.#noting(this.#call(textOf(params, "name"), params.arguments, signal));
			case "ui/open-link":
				return this.#openLink(linkOf(textOf(params, "url")), signal);
			case "ui/message":
				return this.#noting(this.#say(messageIn(params), signal));
		}
		throw new Refusal("This host has no such method.", codes.noMethod);
	}

	#introduce(): object {
		return {
			protocolVersion,
			hostInfo: { name: "paddock", version: "1" },
			hostCapabilities: {
				openLinks: {},
				serverResources: {},
				sandbox: { csp: {}, permissions: {} },
				...(can("member") && { serverTools: {}, message: { text: {} } }),
			},
			hostContext: { toolInfo: { id: this.#app.id, tool: this.#app.tool }, ...look(), ...room(this.frame), ...surroundings() },
		};
	}

	/** An app may keep quiet about a refusal, so the person is told too. */
	async #noting(work: Promise<object>): Promise<object> {
		try {
			const result = await work;
			this.trouble.value = "";
			return result;
		} catch (error) {
			this.trouble.value = messageOf(error);
			throw error;
		}
	}

	async #call(name: string, input: unknown, signal: AbortSignal): Promise<object> {
		if (!can("member")) throw new Refusal("a read-only key cannot call tools; sign in with a member's");
		let call = await callTool(this.#app, name, input);
		if (call.status === "asking") call = await answerCall(this.#app, call, await this.#consent({ kind: "call", call }, signal));
		if (call.status === "denied") return { isError: true, content: [{ type: "text", text: "The user has not allowed this call." }] };
		if (!call.result) throw new Refusal(call.reason ?? "the call has no result");
		return { content: [], ...call.result };
	}

	async #openLink(url: URL, signal: AbortSignal): Promise<object> {
		if (!(await this.#consent({ kind: "link", url }, signal))) return { isError: true };
		window.open(url, "_blank", "noopener,noreferrer");
		return {};
	}

	async #say(text: string, signal: AbortSignal): Promise<object> {
		if (!can("member")) throw new Refusal("a read-only key cannot send messages; sign in with a member's");
		if (!(await this.#consent({ kind: "message", text }, signal))) return { isError: true };
		await post(path`/v1/sessions/${this.#app.session_id}/events`, {
			events: [{ type: "user.message", content: [{ type: "text", text }] }],
		});
		return {};
	}

	async #consent(wish: Wish, signal: AbortSignal): Promise<boolean> {
		if (this.#leaving || signal.aborted || this.questions.peek().length >= mostQuestions) return false;
		return new Promise((resolve) => {
			const number = ++this.#asked;
			const answer = (allow: boolean) => {
				this.questions.value = this.questions.peek().filter((other) => other.number !== number);
				resolve(allow);
			};
			signal.addEventListener("abort", () => answer(false));
			this.questions.value = [...this.questions.peek(), { ...wish, number, answer }];
		});
	}
}

function textOf(params: Fields, name: string): string {
	const value = params[name];
	if (typeof value !== "string" || !value) throw new Refusal(`${name} must be a string.`, codes.badParams);
	return value;
}

/** A name and a password can make an address read as another's. */
function linkOf(text: string): URL {
	const url = URL.canParse(text) ? new URL(text) : undefined;
	if (!url || !["https:", "http:", "mailto:"].includes(url.protocol) || url.username || url.password || url.href.length > mostLink) {
		throw new Refusal(`A link must be http, https or mailto, without credentials, and of at most ${mostLink} characters.`, codes.badParams);
	}
	if (url.origin === location.origin) throw new Refusal("A link may not lead to the host.", codes.badParams);
	return url;
}

function messageIn(params: Fields): string {
	const blocks = [params.content].flat().map(fieldsOf);
	const text = blocks.every((block) => block.type === "text") ? blocks.map((block) => textOf(block, "text")).join("\n\n") : "";
	if (params.role !== "user" || !text.trim() || text.length > mostMessage) {
		throw new Refusal(`A message must have the role user, and only text, of at most ${mostMessage} characters.`, codes.badParams);
	}
	return text;
}
