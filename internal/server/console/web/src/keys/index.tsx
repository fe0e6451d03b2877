import { useState } from "preact/hooks";
import { type ApiKey, can, getAll, me, useLoad } from "../api/index.ts";
import { Needs, NoSuchPage, ShownOnce } from "../forms/parts.tsx";
import { type AreaProps, href, route, setQuery } from "../shell/router.ts";
import { Badge, Button, Checkbox, type Column, Load, Page, Table, Time, Visible } from "../ui/index.ts";
import { CreateKey, type NewKey, roleLabel } from "./create.tsx";
import { RevokeKey } from "./revoke.tsx";

export function Keys({ rest }: AreaProps) {
	return (
		<Needs least="admin" title="Keys">
			{rest.length > 0 ? <NoSuchPage /> : <KeyList />}
		</Needs>
	);
}

function KeyList() {
	const keys = useLoad((signal) => getAll<ApiKey>("/v1/paddock/keys", {}, signal), []);
	const worker = route.value.query.get("worker");
	const [creating, setCreating] = useState(worker !== null);
	const [made, setMade] = useState<NewKey[]>([]);
	const [revoking, setRevoking] = useState<ApiKey>();
	const withRevoked = route.value.query.has("revoked");
	function action(key: ApiKey) {
		if (key.revoked_at)
			return (
				<span class="muted">
					Revoked <Time at={key.revoked_at} />
				</span>
			);
		if (key.role === "operator" && !can("operator")) return <span class="muted">Only an operator revokes it</span>;
		return (
			<Button small aria-label={`Revoke ${key.name || key.hint}`} onClick={() => setRevoking(key)}>
				Revoke
			</Button>
		);
	}
	const columns: Column<ApiKey>[] = [
		{
			title: "Name",
			cell: (key) => (
				<span class="row">
					{key.name && !key.revoked_at ? (
						<strong>
							<Visible text={key.name} />
						</strong>
					) : (
						<span class="muted">
							<Visible text={key.name || "Unnamed"} />
						</span>
					)}
					{key.id === me.value?.id && <Badge tone="accent">You</Badge>}
				</span>
			),
		},
		{ title: "Key", cell: (key) => <span class="mono">{key.hint}…</span> },
		{
			title: "Role",
			cell: (key) => (key.environment_id ? <a href={href("environments", key.environment_id)}>Worker</a> : roleLabel(key.role)),
		},
		{ title: "Created", minor: true, cell: (key) => <Time at={key.created_at} /> },
		{ title: "Actions", bare: true, end: true, cell: action },
	];
	const create = (
		<Button variant="primary" icon="plus" onClick={() => setCreating(true)}>
			New key
		</Button>
	);
	return (
		<Page title="Keys" description={`Who can use the workspace ${me.value?.workspace}, in the API and in this console.`} actions={create}>
			{made.map((key) => (
				<ShownOnce
					key={key.id}
					title={key.name ? `The key for ${key.name}` : "The new key"}
					secret={key.key}
					onDone={() => setMade(made.filter((other) => other !== key))}
				/>
			))}
			<Checkbox label="Show revoked" checked={withRevoked} onChange={(on) => setQuery({ revoked: on ? "1" : null })} />
			<Load from={keys}>
				{(all) => (
					<Table label="Keys" columns={columns} rows={all.filter((key) => withRevoked || !key.revoked_at)} rowKey={(key) => key.id} />
				)}
			</Load>
			{creating && (
				<CreateKey
					worker={worker}
					onMade={(key) => {
						setMade([key, ...made]);
						keys.reload();
					}}
					onClose={() => {
						setCreating(false);
						setQuery({ worker: null });
					}}
				/>
			)}
			{revoking && <RevokeKey target={revoking} all={keys.data ?? []} onDone={keys.reload} onClose={() => setRevoking(undefined)} />}
		</Page>
	);
}
