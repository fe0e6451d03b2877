import { CodeBlock, Notice } from "../ui/index.ts";

interface Refusal {
	status_code: number;
	body: string;
}

export interface Validation {
	status: "valid" | "invalid" | "unknown";
	mcp_probe: { http_response: Refusal | null } | null;
	refresh: { status: "succeeded" | "failed" | "connect_error" | "no_refresh_token"; http_response: Refusal | null } | null;
}

export function Verdict({ of: { status, mcp_probe, refresh } }: { of: Validation }) {
	if (status === "valid") {
		return (
			<Notice tone="ok">
				<strong>It works.</strong> The server has listed its tools{refresh && ", after the token was renewed"}.
			</Notice>
		);
	}
	const renewing = refresh?.status === "failed" || refresh?.status === "connect_error";
	const refusal = renewing ? refresh.http_response : mcp_probe?.http_response;
	const who = renewing ? "The token could not be renewed: its provider" : "The MCP server";
	return (
		<Notice tone={status === "invalid" ? "danger" : "warn"}>
			<div class="stack tight">
				<p>
					<strong>{status === "invalid" ? "It is refused." : "It could not be checked."}</strong> {who}{" "}
					{refusal ? `answered ${refusal.status_code}.` : "gave no usable answer."}{" "}
					{status === "invalid"
						? "Reconnect to sign in again."
						: "Check that it is running, and that the operator's policy allows its host."}
				</p>
				{refusal?.body.trim() && <CodeBlock text={refusal.body.trim()} />}
			</div>
		</Notice>
	);
}
