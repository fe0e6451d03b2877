import { Badge, Time, Visible } from "../ui/index.ts";
import type { Credential } from "./model.ts";

export function Address({ url = "" }: { url?: string }) {
	return (
		<span class="mono vaults-address">
			<Visible text={url} />
		</span>
	);
}

export function Words({ words }: { words: string[] }) {
	return (
		<span class="row vaults-words">
			{words.map((word) => (
				<code key={word}>
					<Visible text={word} />
				</code>
			))}
		</span>
	);
}

export function Status({ credential: { archived_at, auth } }: { credential: Credential }) {
	if (archived_at) return <Badge>Archived</Badge>;
	if (auth.refresh) return <Badge tone="ok">Renews itself</Badge>;
	if (!auth.expires_at) return <Badge tone="ok">Active</Badge>;
	if (Date.parse(auth.expires_at) < Date.now()) return <Badge tone="danger">Expired</Badge>;
	return (
		<Badge tone="warn">
			Expires <Time at={auth.expires_at} />
		</Badge>
	);
}

/** Where a credential's secret goes. */
export function Reach({ credential: { auth } }: { credential: Credential }) {
	if (!auth.networking) return <Address url={auth.mcp_server_url} />;
	return auth.networking.allowed_hosts ? <Address url={auth.networking.allowed_hosts.join(", ")} /> : <Badge tone="warn">Any host</Badge>;
}

export function metadataOf({ metadata }: Pick<Credential, "metadata">) {
	const pairs = Object.entries(metadata).map(([name, value]) => `${name}=${value}`);
	return pairs.length > 0 && <Words words={pairs} />;
}

/** What a person is about to lose. */
export function Name({ text }: { text: string }) {
	return (
		<strong class="vaults-address">
			<Visible text={text} />
		</strong>
	);
}
