import { useState } from "preact/hooks";
import { asList, LinesAt, SelectAt, TextAt } from "../forms/fields.tsx";
import { At } from "../forms/form.tsx";
import { type Doc, docOf, docsOf, replaced, textOf, textsOf, without } from "../forms/json.ts";
import { Button, Card } from "../ui/index.ts";
import { Item } from "./item.tsx";
import { mcpToolset, ruleIn, withRule } from "./rules.ts";
import { DefaultRule, RuleSelect } from "./tools.tsx";
import type { PartProps } from "./types.ts";

const kinds = [
	{ value: "url", label: "At a URL" },
	{ value: "stdio", label: "A program in the sandbox" },
];

const asVariables = {
	lines: (env: Doc) => Object.entries(env).map(([name, value]) => `${name}=${textOf(value)}`),
	read: (lines: string[]): Doc => Object.fromEntries(lines.map((line) => [line.split("=", 1)[0], line.split("=").slice(1).join("=")])),
};

/** The index in tools of each server's toolset, or -1. Servers with one name, as while it is typed, take theirs in order. */
function pairing(servers: Doc[], tools: Doc[]): number[] {
	const places: number[] = [];
	for (const server of servers) {
		places.push(tools.findIndex((set, i) => set.type === mcpToolset && set.mcp_server_name === server.name && !places.includes(i)));
	}
	return places;
}

/** The API keeps a server's rules among the tools, under its name. Here they are one thing. */
export function Servers({ draft, change }: PartProps) {
	const [servers, tools] = [docsOf(draft.mcp_servers), docsOf(draft.tools)];
	const places = pairing(servers, tools);
	const entries = servers.map((server, i) => ({ server, set: tools[places[i] ?? -1] ?? { type: mcpToolset } }));
	/** The toolsets follow in their servers' order, so that no server can get another's rules. */
	const put = (next: typeof entries) =>
		change({
			mcp_servers: next.map(({ server }) => server),
			tools: [...tools.filter((_, i) => !places.includes(i)), ...next.map(({ server, set }) => ({ ...set, mcp_server_name: server.name }))],
		});
	const add = (
		<Button small icon="plus" onClick={() => put([...entries, { server: { type: "url", name: "", url: "" }, set: { type: mcpToolset } }])}>
			Add a server
		</Button>
	);
	return (
		<Card title="MCP servers" actions={add}>
			<At path="mcp_servers">
				<p class="muted">They offer more tools. A server's credential belongs in a vault, and not here.</p>
				{entries.map(({ server, set }, i) => (
					<Item key={i} path={`mcp_servers[${i}]`} title={`Server ${i + 1}`} onRemove={() => put(without(entries, i))}>
						<Server
							at={`mcp_servers[${i}]`}
							server={server}
							change={(fields) => put(replaced(entries, i, { server: { ...server, ...fields }, set }))}
						/>
						<ServerRules at={`tools[${places[i]}]`} set={set} onChange={(set) => put(replaced(entries, i, { server, set }))} />
					</Item>
				))}
			</At>
		</Card>
	);
}

function Server({ at, server, change }: { at: string; server: Doc; change(fields: Doc): void }) {
	// What the other type has, in case the person goes back to it.
	const [other, setOther] = useState<Doc>({});
	function setType(type: string) {
		const { url, command, args, env } = server;
		setOther({ url, command, args, env });
		change({
			type,
			...(type === "url" ? { url: other.url, command: undefined, args: undefined, env: undefined } : { ...other, url: undefined }),
		});
	}
	return (
		<>
			<div class="forms-pair">
				<TextAt path={`${at}.name`} label="Server name" mono value={textOf(server.name)} onChange={(name) => change({ name })} />
				<SelectAt path={`${at}.type`} label="Where it runs" value={textOf(server.type)} options={kinds} onChange={setType} />
			</div>
			{server.type === "stdio" ? (
				<>
					<TextAt path={`${at}.command`} label="Program" mono value={textOf(server.command)} onChange={(command) => change({ command })} />
					<div class="forms-pair">
						<LinesAt
							{...asList}
							path={`${at}.args`}
							label="Arguments"
							optional
							hint="One on each line"
							value={textsOf(server.args)}
							onChange={(args) => change({ args })}
						/>
						<LinesAt
							{...asVariables}
							path={`${at}.env`}
							label="Variables"
							optional
							hint="NAME=value. Every key of this workspace can read them."
							value={docOf(server.env)}
							onChange={(env) => change({ env })}
						/>
					</div>
				</>
			) : (
				<TextAt
					path={`${at}.url`}
					label="URL"
					type="url"
					mono
					placeholder="https://mcp.example.com/mcp"
					value={textOf(server.url)}
					onChange={(url) => change({ url })}
				/>
			)}
		</>
	);
}

function ServerRules({ at, set, onChange }: { at: string; set: Doc; onChange(set: Doc): void }) {
	const configs = docsOf(set.configs);
	const put = (configs: Doc[]) => onChange({ ...set, configs });
	return (
		<At path={at}>
			<div class="agents-rules">
				<DefaultRule set={set} label="Default for its tools" onChange={onChange}>
					<strong>Its tools</strong>
				</DefaultRule>
				{configs.map((config, i) => (
					<At key={i} path={`${at}.configs[${i}]`}>
						<div class="agents-rule">
							<div class="agents-exception">
								<input
									class="input mono"
									aria-label={`Tool ${i + 1}`}
									placeholder="The tool's name"
									value={textOf(config.name)}
									onInput={(event) => put(replaced(configs, i, { ...config, name: event.currentTarget.value }))}
								/>
								<Button
									small
									variant="ghost"
									icon="close"
									label={`Remove the rule for tool ${i + 1}`}
									onClick={() => put(without(configs, i))}
								/>
							</div>
							<RuleSelect
								label={`Rule for tool ${i + 1}`}
								rule={ruleIn(set, config)}
								onChange={(rule) => put(replaced(configs, i, withRule(config, rule)))}
							/>
						</div>
					</At>
				))}
			</div>
			<div class="row">
				<Button small icon="plus" onClick={() => put([...configs, withRule({ name: "" }, "always_ask")])}>
					Add a rule for one tool
				</Button>
			</div>
		</At>
	);
}
