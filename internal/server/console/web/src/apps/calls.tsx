import { path, usePaged } from "../api/index.ts";
import { Badge, Dialog, Empty, Load, Pager, Table, Time, type Tone, Visible } from "../ui/index.ts";
import type { AppCall } from "./api.ts";

const looks: Record<AppCall["status"], [string, Tone]> = {
	refused: ["Refused", "danger"],
	asking: ["Not answered", "warn"],
	denied: ["Declined", "neutral"],
	started: ["Started", "info"],
	done: ["Done", "ok"],
	failed: ["Failed", "danger"],
};

/** The server's record of what the session's apps have called. */
export function CallsDialog({ session, onClose }: { session: string; onClose(): void }) {
	const calls = usePaged<AppCall>(path`/v1/paddock/sessions/${session}/app_calls`, { limit: 10 });
	return (
		<Dialog title="Calls by this session's apps" wide onClose={onClose}>
			<Load from={calls}>
				{(rows) =>
					rows.length === 0 ? (
						<Empty title="No calls yet">Each tool that an app calls, or is refused, is listed here.</Empty>
					) : (
						<Table
							label="Calls"
							rows={rows}
							rowKey={(call) => call.id}
							columns={[
								{ title: "Tool", cell: (call) => <CallSummary call={call} /> },
								{ title: "Status", cell: (call) => <Badge tone={looks[call.status][1]}>{looks[call.status][0]}</Badge> },
								{ title: "When", cell: (call) => <Time at={call.created_at} /> },
							]}
						/>
					)
				}
			</Load>
			<Pager of={calls} />
		</Dialog>
	);
}

function CallSummary({ call }: { call: AppCall }) {
	const input = JSON.stringify(call.input);
	return (
		<div class="apps-summary">
			<div class="mono">
				<Visible text={`${call.mcp_server_name}: ${call.name}`} />
			</div>
			<div class="mono muted small">
				<Visible text={input.length > 300 ? `${input.slice(0, 300)}…` : input} />
			</div>
			{call.reason && <div class="muted small">{call.reason}</div>}
		</div>
	);
}
