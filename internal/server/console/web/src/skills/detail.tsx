import { useState } from "preact/hooks";
import type { Agent } from "../agents/types.ts";
import { can, del, getAll, type Loaded, path, useGet, useLoad, usePaged } from "../api/index.ts";
import { docsOf } from "../forms/json.ts";
import { DownloadButton, Named } from "../forms/parts.tsx";
import { href, navigate } from "../shell/router.ts";
import {
	Badge,
	Button,
	Card,
	type Column,
	Facts,
	FormDialog,
	Id,
	Load,
	Notice,
	Page,
	Pager,
	Table,
	Time,
	toast,
	Visible,
} from "../ui/index.ts";
import { type Skill, type SkillVersion, versionLabel } from "./types.ts";
import { UploadSkill } from "./upload.tsx";

export function SkillPage({ id }: { id: string }) {
	const address = path`/v1/skills/${id}`;
	const skill = useGet<Skill>(address);
	const versions = usePaged<SkillVersion>(`${address}/versions`);
	const agents = useLoad((signal) => getAll<Agent>("/v1/agents", {}, signal), []);
	const [asking, setAsking] = useState<"upload" | "delete" | SkillVersion>();
	const close = () => setAsking(undefined);
	const reload = () => [skill, versions].forEach((loaded) => void loaded.reload());
	const users = (version?: string) =>
		agents.data?.filter((agent) => docsOf(agent.skills).some((used) => used.skill_id === id && (!version || used.version === version)));
	const versionAt = (version: SkillVersion) => path`/v1/skills/${id}/versions/${version.id}`;
	const only = versions.number === 1 && versions.data?.length === 1;
	const columns: Column<SkillVersion>[] = [
		{
			title: "Version",
			cell: (v) => (
				<Named
					name={versionLabel(v)}
					about={v.description}
					badge={v.id === skill.data?.latest_version_id && <Badge tone="accent">Latest</Badge>}
				/>
			),
		},
		{ title: "Folder", cell: (v) => <span class="mono">{v.name}</span> },
		{
			title: "Actions",
			bare: true,
			end: true,
			cell: (v) => (
				<div class="row">
					<DownloadButton address={`${versionAt(v)}/content`} filename={`${v.name}.zip`} label={`Download ${versionLabel(v)}`} />
					{can("member") && !only && (
						<Button small variant="ghost" icon="trash" label={`Delete ${versionLabel(v)}`} onClick={() => setAsking(v)} />
					)}
				</div>
			),
		},
	];
	const actions = skill.data && can("member") && (
		<>
			<Button icon="trash" label="Delete the skill" onClick={() => setAsking("delete")} />
			<Button variant="primary" icon="upload" onClick={() => setAsking("upload")}>
				Upload a new version
			</Button>
		</>
	);
	async function remove() {
		await del(address);
		toast("The skill is deleted.");
		navigate(href("skills"), { replace: true });
	}
	return (
		<Page
			title={skill.data?.display_name ?? "Skill"}
			description={versions.data?.find((version) => version.id === skill.data?.latest_version_id)?.description}
			actions={actions}
			back={{ href: href("skills"), label: "Skills" }}
		>
			<Load from={skill}>
				{({ created_at }) => (
					<>
						<Card>
							<Facts
								items={[
									["Used by", users()?.length === 0 ? "No agent yet. Add it in an agent's form." : <AgentLinks agents={users() ?? []} />],
									["Created", <Time key="created" at={created_at} />],
									["ID", <Id key="id" value={id} />],
								]}
							/>
						</Card>
						<Load from={versions}>
							{(rows) => <Table label="Versions" columns={columns} rows={rows} rowKey={(version) => version.id} />}
						</Load>
						<Pager of={versions} />
					</>
				)}
			</Load>
			{asking === "upload" && <UploadSkill skill={id} onDone={reload} onClose={close} />}
			{asking === "delete" && (
				<FormDialog title="Delete this skill?" submit="Delete" danger onSubmit={remove} onClose={close}>
					<p>
						<strong>
							<Visible text={skill.data?.display_name ?? ""} />
						</strong>{" "}
						and all of its versions are deleted for good. Sessions that have it keep their copy.
					</p>
					<Stranded from={agents} agents={users()} />
				</FormDialog>
			)}
			{typeof asking === "object" && (
				<FormDialog
					title="Delete this version?"
					submit="Delete"
					danger
					onSubmit={() => del(versionAt(asking)).then(reload)}
					onClose={close}
				>
					<p>The version of {versionLabel(asking)} is deleted for good. Sessions that have it keep their copy.</p>
					<Stranded from={agents} agents={users(asking.id)} />
				</FormDialog>
			)}
		</Page>
	);
}

function AgentLinks({ agents }: { agents: Agent[] }) {
	return (
		<>
			{agents.flatMap((agent, i) => [
				i > 0 && ", ",
				<a key={agent.id} href={href("agents", agent.id)}>
					{agent.name}
				</a>,
			])}
		</>
	);
}

function Stranded({ from, agents }: { from: Loaded<Agent[]>; agents?: Agent[] }) {
	const warning = agents?.length ? (
		<Notice tone="warn">
			These agents use it, and can start no session until you change them: <AgentLinks agents={agents} />
		</Notice>
	) : null;
	return <Load from={from}>{() => warning}</Load>;
}
