import { useState } from "preact/hooks";
import { CodeBlock, Segmented } from "../ui/index.ts";

const stored = (
	<>
		It asks for the provider's key, which the running server has at once. Add the server's <code>--data</code> or <code>--config</code>, if
		it has one.
	</>
);

const providers = [
	{ value: "anthropic", label: "Anthropic", command: "paddockd auth set anthropic", note: stored },
	{ value: "openai", label: "OpenAI", command: "paddockd auth set openai", note: stored },
	{ value: "openrouter", label: "OpenRouter", command: "paddockd auth set openrouter", note: stored },
	{
		value: "ollama",
		label: "Ollama",
		command: "OLLAMA_BASE_URL=http://127.0.0.1:11434/v1 paddockd serve",
		note: "Stop the server first. Ollama must be running, with a model that can call tools.",
	},
];

/** What to do while the server has no model. Whoever shows it goes on asking. */
export function ModelHelp() {
	const [chosen, choose] = useState("anthropic");
	const provider = providers.find(({ value }) => value === chosen);
	return (
		<div class="models-help stack">
			<p>The server has no model that it can use. Choose a provider, and run this on the server's machine:</p>
			<Segmented label="Provider" options={providers} value={chosen} onChange={choose} />
			<div class="stack tight">
				<CodeBlock text={provider?.command ?? ""} />
				<p class="muted small">{provider?.note}</p>
				<p class="muted small">
					Done that already? <code>paddockd auth status</code> says where each key comes from, and <code>models.allow</code> in the
					configuration must let its models through.
				</p>
			</div>
			<p class="models-waiting muted small" role="status">
				<span class="spinner" />
				This page goes on as soon as there is a model.
			</p>
		</div>
	);
}
