import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { can, path, post, useGet, withQuery } from "../api/index.ts";
import { href, route } from "../shell/router.ts";
import { Badge, Button, CodeBlock, FormDialog, LinkButton, Load, Notice, Page, Tabs, toast, Visible } from "../ui/index.ts";
import { startAddress } from "./list.tsx";
import { Overview } from "./overview.tsx";
import { printed } from "./text.ts";
import type { Agent } from "./types.ts";
import { Versions } from "./versions.tsx";

export function AgentPage({ id, view }: { id: string; view?: string }) {
	const loaded = useGet<Agent>(path`/v1/agents/${id}`);
	const [archiving, setArchiving] = useState(false);
	const agent = loaded.data;
	const version = route.value.query.get("version");
	const badge = agent && (
		<>
			<Badge>Version {agent.version}</Badge>
			{agent.archived_at && <Badge tone="warn">Archived</Badge>}
		</>
	);
	const actions = agent && can("member") && (
		<>
			<LinkButton icon="copy" label="Duplicate" href={withQuery(href("agents", "new"), { from: id })} />
			{!agent.archived_at && (
				<>
					<Button icon="archive" label="Archive" onClick={() => setArchiving(true)} />
					<LinkButton icon="edit" href={href("agents", id, "edit")}>
						Edit
					</LinkButton>
					<LinkButton variant="primary" icon="play" href={startAddress(agent)}>
						Start a session
					</LinkButton>
				</>
			)}
		</>
	);
	const tabs = [
		{ label: "Overview", href: withQuery(href("agents", id), { version }), current: !view },
		{ label: "Versions", href: href("agents", id, "versions"), current: view === "versions", count: agent?.version },
		{ label: "JSON", href: withQuery(href("agents", id, "json"), { version }), current: view === "json" },
	];
	const show = (shown: Agent) => (view === "json" ? <CodeBlock text={printed(shown)} /> : <Overview agent={shown} />);
	async function archive() {
		loaded.set(await post<Agent>(path`/v1/agents/${id}/archive`));
		toast("The agent is archived.");
	}
	return (
		<Page
			title={agent?.name ?? "Agent"}
			description={agent?.description}
			badge={badge}
			actions={actions}
			back={{ href: href("agents"), label: "Agents" }}
		>
			<Load from={loaded}>
				{(latest) => (
					<>
						<Tabs label="About this agent" tabs={tabs} />
						{view === "versions" ? (
							<Versions latest={latest} />
						) : version && version !== String(latest.version) ? (
							<Earlier id={id} version={version} show={show} />
						) : (
							show(latest)
						)}
					</>
				)}
			</Load>
			{archiving && agent && (
				<FormDialog title="Archive this agent?" submit="Archive" danger onSubmit={archive} onClose={() => setArchiving(false)}>
					<p>
						<strong>
							<Visible text={agent.name} />
						</strong>{" "}
						can then neither be changed nor start a session. Its sessions go on. This cannot be undone, though you can duplicate it.
					</p>
				</FormDialog>
			)}
		</Page>
	);
}

function Earlier({ id, version, show }: { id: string; version: string; show(agent: Agent): ComponentChildren }) {
	const earlier = useGet<Agent>(path`/v1/agents/${id}`, { version });
	return (
		<Load from={earlier}>
			{(agent) => (
				<>
					<Notice>
						This is version {agent.version}. <a href={href("agents", id)}>See the latest</a>
					</Notice>
					{show(agent)}
				</>
			)}
		</Load>
	);
}
