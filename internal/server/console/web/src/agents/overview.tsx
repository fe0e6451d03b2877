import { getAll, useLoad, withQuery } from "../api/index.ts";
import { type Doc, docOf, docsOf, textOf, textsOf } from "../forms/json.ts";
import { href } from "../shell/router.ts";
import type { Skill } from "../skills/types.ts";
import { Badge, Card, Facts, Id, Time, type Tone, Visible } from "../ui/index.ts";
import { builtinTools, builtinToolset, configOf, defaultRule, mcpToolset, ruleIn, ruleLabel } from "./rules.ts";
import { type Agent, runtimeLabel } from "./types.ts";

const tones: Record<string, Tone> = { always_allow: "ok", always_ask: "warn", auto: "info" };

export function Overview({ agent }: { agent: Agent }) {
	const tools = docsOf(agent.tools);
	const builtin = tools.find((set) => set.type === builtinToolset);
	const custom = tools.filter((tool) => tool.type === "custom");
	const fallbacks = docsOf(agent.fallbacks);
	const multiagent = docOf(agent.multiagent);
	const roster = docsOf(multiagent.agents ?? docOf(multiagent.subagents).predefined_agents);
	const metadata = Object.entries(docOf(agent.metadata));
	return (
		<div class="agents-overview">
			<div class="stack">
				<Card title="System prompt">
					{agent.system ? (
						<p class="agents-prompt">
							<Visible text={agent.system} />
						</p>
					) : (
						<p class="muted">It has none.</p>
					)}
				</Card>
				<Card title="Tools">
					{tools.length === 0 && <p class="muted">It has none, so it can only talk.</p>}
					{builtin && (
						<Rules title="Built-in" rules={Object.keys(builtinTools).map((name) => [name, ruleIn(builtin, configOf(builtin, name))])} />
					)}
					{docsOf(agent.mcp_servers).map((server) => {
						const set = tools.find((set) => set.type === mcpToolset && set.mcp_server_name === server.name) ?? {};
						const named = docsOf(set.configs).map((config): Rule => [textOf(config.name), ruleIn(set, config)]);
						return (
							<Rules
								key={server.name}
								title={`MCP server ${textOf(server.name)}`}
								about={textOf(server.url) || [textOf(server.command), ...textsOf(server.args)].join(" ")}
								rules={[...named, [named.length > 0 ? "(all others)" : "(all)", defaultRule(set)]]}
							/>
						);
					})}
					{custom.length > 0 && <Rules title="Custom" rules={custom.map((tool) => [textOf(tool.name), "Run by your program"])} />}
				</Card>
			</div>
			<Card title="Details">
				<Facts
					items={[
						["Model", <code key="model">{agent.model.id}</code>],
						["Effort", agent.model.effort?.type],
						["Runtime", runtimeLabel(agent.runtime.type)],
						["Command", agent.runtime.command && <code>{agent.runtime.command.join(" ")}</code>],
						["Project settings", agent.runtime.project_settings && "Loaded from the repository"],
						["Fallbacks", fallbacks.length > 0 && fallbacks.map(fallbackLine)],
						["Skills", docsOf(agent.skills).length > 0 && <SkillLinks used={docsOf(agent.skills)} />],
						["Subagents", agent.multiagent && (roster.length > 0 ? roster.map(rosterLine) : "See the JSON")],
						["Metadata", metadata.length > 0 && metadata.map(([key, value]) => <div key={key}>{`${key}: ${textOf(value)}`}</div>)],
						[
							"Sessions",
							<a key="sessions" href={withQuery(href("sessions"), { agent: agent.id })}>
								See them
							</a>,
						],
						["Created", <Time key="created" at={agent.created_at} />],
						["Changed", <Time key="changed" at={agent.updated_at} />],
						["ID", <Id key="id" value={agent.id} />],
					]}
				/>
			</Card>
		</div>
	);
}

const fallbackLine = (entry: Doc, i: number) => (
	<div key={i}>
		<code>{textOf(docOf(entry.model).id)}</code>
		<div class="muted small">{runtimeLabel(textOf(docOf(entry.runtime).type))}</div>
	</div>
);

const rosterLine = (entry: Doc) => (
	<div key={entry.id} class="truncate">
		<a href={href("agents", textOf(entry.id))}>{textOf(entry.id)}</a>
	</div>
);

type Rule = [tool: string, rule: string];

/** The tools, grouped by their rule. */
function Rules({ title, about, rules }: { title: string; about?: string; rules: Rule[] }) {
	return (
		<div class="stack tight">
			<div class="agents-set">
				<h3>{title}</h3>
				{about && <span class="mono muted">{about}</span>}
			</div>
			{[...new Set(rules.map(([, rule]) => rule))].map((rule) => (
				<div key={rule} class="agents-group">
					<Badge tone={tones[rule]}>{ruleLabel(rule)}</Badge>
					<span class="mono">{rules.flatMap(([name, own]) => (own === rule ? name : [])).join(", ")}</span>
				</div>
			))}
		</div>
	);
}

function SkillLinks({ used }: { used: Doc[] }) {
	const skills = useLoad((signal) => getAll<Skill>("/v1/skills", {}, signal), []).data;
	return (
		<>
			{used.map((entry) => {
				const id = textOf(entry.skill_id);
				const skill = skills?.find((skill) => skill.id === id);
				return (
					<div key={id}>
						{skills && !skill ? <Badge tone="danger">Deleted</Badge> : <a href={href("skills", id)}>{skill?.display_name ?? id}</a>}{" "}
						<span class="muted">{entry.version === "latest" ? "latest" : "pinned"}</span>
					</div>
				);
			})}
		</>
	);
}
