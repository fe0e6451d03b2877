// An MCP App as its authors would write one, on the protocol's own SDK. apps.test.ts bundles it.
import { App, applyDocumentTheme, applyHostStyleVariables, type McpUiHostContext } from "@modelcontextprotocol/ext-apps/app-with-deps";

const app = new App({ name: "forecast", version: "1" });
const element = (id: string) => document.getElementById(id) as HTMLElement;

function adopt({ theme, styles, containerDimensions }: McpUiHostContext): void {
	if (theme) applyDocumentTheme(theme);
	if (styles?.variables) applyHostStyleVariables(styles.variables);
	if (containerDimensions && "width" in containerDimensions) document.body.dataset.width = String(containerDimensions.width);
}

app.onhostcontextchanged = adopt;
app.ontoolinput = (input) => {
	element("city").textContent = `Forecast for ${input.arguments?.city}`;
};
app.ontoolresult = (result) => {
	for (const degrees of (result.structuredContent as { degrees: number[] }).degrees) {
		const bar = element("days").appendChild(document.createElement("div"));
		bar.textContent = `${degrees}°`;
		bar.style.height = `${degrees * 8}px`;
	}
};
app.onteardown = async () => {
	await app.callServerTool({ name: "refresh", arguments: { leaving: true } }).catch(() => {});
	return {};
};

const actions: Record<string, () => Promise<unknown>> = {
	Refresh: async () => (await app.callServerTool({ name: "refresh", arguments: { days: 5 } })).structuredContent,
	Book: async () => (await app.callServerTool({ name: "guarded", arguments: { room: "sea view\u202e" } })).content,
	Source: () => app.openLink({ url: element("city").dataset.source ?? "" }),
	Ask: () => app.sendMessage({ role: "user", content: [{ type: "text", text: "Which day is best for a walk?" }] }),
	Read: async () => (await app.readServerResource({ uri: "ui://board/forecast" })).contents[0]?.mimeType,
};
for (const [name, act] of Object.entries(actions)) {
	const button = element("actions").appendChild(document.createElement("button"));
	button.textContent = name;
	button.onclick = async () => {
		element("said").textContent = `${name}: ${JSON.stringify(await act().catch(String))}`;
	};
}

await app.connect();
adopt(app.getHostContext() ?? {});
