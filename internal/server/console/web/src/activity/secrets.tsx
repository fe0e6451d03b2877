import { getAll, path } from "../api/index.ts";
import type { SessionProps } from "../session/slots.ts";
import { href } from "../shell/router.ts";
import { Badge, Empty, LinkButton, Load, type Tone, Visible } from "../ui/index.ts";
import { useLive } from "./live.ts";
import { Rows, sentence, Target, tallyColumns } from "./parts.tsx";
import { latestFirst, type SecretUse } from "./types.ts";

const results: Record<SecretUse["result"], [string, Tone]> = {
	sent: ["Sent", "ok"],
	withheld: ["Withheld", "danger"],
	failed: ["Failed", "warn"],
};

const kinds: Record<string, string> = {
	sandbox: "Variable",
	mcp: "Token for an MCP server",
	repository: "Token for a repository",
};

export function Secrets({ store }: SessionProps) {
	const address = path`/v1/paddock/sessions/${store.id}/secrets`;
	const loaded = useLive(store, (signal) => getAll<SecretUse>(address, { limit: 1000 }, signal), 2000);
	const hasVaults = store.session.value.vault_ids.length > 0;
	return (
		<Load from={loaded}>
			{(uses) =>
				uses.length > 0 ? (
					<Uses uses={uses} />
				) : (
					<Empty icon="key" title="No secret has been used" action={<LinkButton href={href("vaults")}>Open the vaults</LinkButton>}>
						{hasVaults
							? "Each request that carries one of this session's credentials will be counted here. Values are never shown."
							: "This session has no vault. To give an agent a credential that it cannot read, choose a vault when you start a session."}
					</Empty>
				)
			}
		</Load>
	);
}

function Uses({ uses }: { uses: SecretUse[] }) {
	return (
		<>
			<p class="muted">
				The sandbox holds only placeholders. The server puts a value into a request that goes to one of that secret's hosts.
			</p>
			<Rows<SecretUse>
				label="Uses of secrets"
				rows={[...uses].sort(latestFirst)}
				rowKey={(use) => [use.name, use.source, use.target, use.result].join(" ")}
				columns={[
					{
						title: "Secret",
						cell: (use) => (
							<>
								<span class="mono activity-target">
									<Visible text={use.name} />
								</span>
								<div class="muted small">{kinds[use.source]}</div>
							</>
						),
					},
					{ title: "Host", cell: (use) => <Target use={use} /> },
					{
						title: "Result",
						cell: (use) => (
							<div class="activity-grounds">
								<Badge tone={results[use.result][1]}>{results[use.result][0]}</Badge>
								{use.reason && (
									<div class="muted small">
										<Visible text={sentence(use.reason)} />
									</div>
								)}
							</div>
						),
					},
					...tallyColumns,
				]}
			/>
			<p class="muted small">
				Requests to a host that has neither a credential nor request rules are not read. A placeholder that goes there stays one, and is not
				counted.
			</p>
		</>
	);
}
