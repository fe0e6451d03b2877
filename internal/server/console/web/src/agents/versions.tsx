import { can, path, useGet, usePaged, withQuery } from "../api/index.ts";
import { type Doc, editable } from "../forms/json.ts";
import { href } from "../shell/router.ts";
import { Card, LinkButton, Load, Pager, Time, Visible } from "../ui/index.ts";
import { changes } from "./diff.ts";
import { builtinToolset } from "./rules.ts";
import { type Agent, fieldLabel } from "./types.ts";

export function Versions({ latest }: { latest: Agent }) {
	const versions = usePaged<Agent>(path`/v1/agents/${latest.id}/versions`, { limit: 10 });
	const mayRestore = can("member") && !latest.archived_at;
	return (
		<>
			<Load from={versions}>
				{(page) =>
					page.map((agent, i) => {
						const before = page[i + 1];
						const actions = (
							<>
								<span class="muted small">
									<Time at={agent.updated_at} />
								</span>
								<LinkButton small href={withQuery(href("agents", agent.id), { version: agent.version })}>
									View
								</LinkButton>
								{mayRestore && agent.version < latest.version && (
									<LinkButton small href={withQuery(href("agents", agent.id, "edit"), { from: agent.version })}>
										Restore…
									</LinkButton>
								)}
							</>
						);
						return (
							<Card key={agent.version} title={`Version ${agent.version}`} actions={actions}>
								{agent.version === 1 ? (
									<p class="muted">The agent was created.</p>
								) : before ? (
									<Changes from={editable(before)} to={editable(agent)} />
								) : (
									<LastOnPage agent={agent} />
								)}
							</Card>
						);
					})
				}
			</Load>
			<Pager of={versions} />
		</>
	);
}

function LastOnPage({ agent }: { agent: Agent }) {
	const before = useGet<Agent>(path`/v1/agents/${agent.id}`, { version: agent.version - 1 });
	return <Load from={before}>{(data) => <Changes from={editable(data)} to={editable(agent)} />}</Load>;
}

const signs = { added: "+", removed: "−", same: "", skipped: "" };

export function Changes({ from, to }: { from: Doc; to: Doc }) {
	return (
		<>
			{changes(from, to).map(({ field, lines }) => (
				<div key={field} class="stack tight">
					<h3>{fieldLabel(field)}</h3>
					<div class="agents-diff mono">
						{lines.map(({ kind, text }, i) => {
							const Text = kind === "added" ? "ins" : kind === "removed" ? "del" : "span";
							return (
								<div key={i} class={kind}>
									<span>{signs[kind]}</span>
									<Text>
										<Visible text={field === "tools" ? text.replace(builtinToolset, "built-in") : text} />
									</Text>
								</div>
							);
						})}
					</div>
				</div>
			))}
		</>
	);
}
