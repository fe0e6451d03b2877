import { useState } from "preact/hooks";
import { can, del, path, post, useGet, usePoll, withQuery } from "../api/index.ts";
import { href, navigate } from "../shell/router.ts";
import { Badge, Button, Card, CodeBlock, Facts, FormDialog, Id, LinkButton, Load, Page, Time, toast, Visible } from "../ui/index.ts";
import { type Environment, type Networking, placeLabels } from "./types.ts";

export function EnvironmentPage({ id }: { id: string }) {
	const address = path`/v1/environments/${id}`;
	const loaded = useGet<Environment>(address);
	const [asking, setAsking] = useState<"archive" | "delete">();
	const environment = loaded.data;
	const actions = environment && can("member") && (
		<>
			<Button icon="trash" label="Delete" onClick={() => setAsking("delete")} />
			{!environment.archived_at && (
				<>
					<Button icon="archive" label="Archive" onClick={() => setAsking("archive")} />
					<LinkButton icon="edit" href={href("environments", id, "edit")}>
						Edit
					</LinkButton>
				</>
			)}
		</>
	);
	async function archive() {
		loaded.set(await post<Environment>(`${address}/archive`));
		toast("The environment is archived.");
	}
	async function remove() {
		await del(address);
		toast("The environment is deleted.");
		navigate(href("environments"), { replace: true });
	}
	const name = (
		<strong>
			<Visible text={environment?.name ?? ""} />
		</strong>
	);
	return (
		<Page
			title={environment?.name ?? "Environment"}
			description={environment?.description}
			badge={environment?.archived_at && <Badge tone="warn">Archived</Badge>}
			actions={actions}
			back={{ href: href("environments"), label: "Environments" }}
		>
			<Load from={loaded}>
				{({ config, metadata, created_at, updated_at }) => (
					<>
						{config.networking ? <Network network={config.networking} /> : <Workers id={id} />}
						<Card title="Details">
							<Facts
								items={[
									["Runs", placeLabels[config.type]],
									[
										"Metadata",
										Object.keys(metadata).length > 0 &&
											Object.entries(metadata).map(([key, value]) => <div key={key}>{`${key}: ${value}`}</div>),
									],
									["Created", <Time key="created" at={created_at} />],
									["Changed", <Time key="changed" at={updated_at} />],
									["ID", <Id key="id" value={id} />],
								]}
							/>
						</Card>
					</>
				)}
			</Load>
			{asking === "archive" && (
				<FormDialog title="Archive this environment?" submit="Archive" danger onSubmit={archive} onClose={() => setAsking(undefined)}>
					<p>{name} can then neither be changed nor get a new session. Those that it has go on. This cannot be undone.</p>
				</FormDialog>
			)}
			{asking === "delete" && (
				<FormDialog title="Delete this environment?" submit="Delete" danger onSubmit={remove} onClose={() => setAsking(undefined)}>
					<p>The sessions in {name} can then take no more turns. This cannot be undone. To let them go on, archive it instead.</p>
				</FormDialog>
			)}
		</Page>
	);
}

function Network({ network }: { network: Networking }) {
	const verdict = (allowed?: boolean) => (allowed ? <Badge tone="ok">Allowed</Badge> : other);
	const other = network.ask_unlisted ? <Badge tone="warn">A person is asked</Badge> : <Badge>Denied</Badge>;
	const hosts = network.allowed_hosts ?? [];
	const listed = (
		<div class="forms-chips">
			{hosts.map((host) => (
				<code key={host}>{host}</code>
			))}
		</div>
	);
	return (
		<Card title="Network">
			{network.type === "unrestricted" ? (
				<p>Unrestricted: sessions reach all that the workspace's ceiling allows.</p>
			) : (
				<>
					<Facts
						items={[
							["Allowed hosts", hosts.length > 0 ? listed : "None"],
							["Package registries", verdict(network.allow_package_managers)],
							["The agent's MCP servers", verdict(network.allow_mcp_servers)],
							["Any other host", other],
						]}
					/>
					<p class="muted small">A connection also needs the consent of the workspace's ceiling, which the server's operator sets.</p>
				</>
			)}
		</Card>
	);
}

interface Queue {
	depth: number;
	pending: number;
	oldest_queued_at: string | null;
	workers_polling: number;
}

function Workers({ id }: { id: string }) {
	const queue = useGet<Queue>(path`/v1/environments/${id}/work/stats`);
	usePoll(queue, 5000);
	const makeKey = can("admin") && (
		<LinkButton small icon="key" href={withQuery(href("keys"), { worker: id })}>
			Create a worker's key
		</LinkButton>
	);
	return (
		<Card title="Workers" actions={makeKey}>
			<Load from={queue}>
				{({ depth, pending, oldest_queued_at, workers_polling }) => (
					<Facts
						items={[
							["Asking for work", workers_polling || <Badge tone="warn">None in the last 30 s</Badge>],
							["Sessions waiting", depth + pending],
							["The first came", oldest_queued_at && <Time at={oldest_queued_at} />],
						]}
					/>
				)}
			</Load>
			<p class="muted">
				Put a worker's key{makeKey ? "" : ", which an admin makes,"} in <code>ANTHROPIC_ENVIRONMENT_KEY</code>, and run this on your
				machine. Its network is closed unless you add <code>--allow HOST</code>.
			</p>
			<CodeBlock text={`paddockd worker --base-url ${location.origin} --environment ${id}`} />
		</Card>
	);
}
