import { Card, classes, Facts, formatBytes, formatDuration, Notice } from "../ui/index.ts";
import { dollars, type Workspace } from "./types.ts";

const modes: Record<string, string> = {
	open: "The public internet",
	allowlist: "Only the hosts that the operator has listed",
	none: "None",
};
const count = (n: number) => n.toLocaleString("en");

export function Overview({ workspace: { ceiling, limits, usage } }: { workspace: Workspace }) {
	const limit = (value: number | null, format: (n: number) => string) =>
		value === null ? <span class="muted">No limit</span> : format(value);
	const hosts = (list: string[] = []) =>
		list.length > 0 && (
			<div class="forms-chips">
				{list.map((host) => (
					<code key={host}>{host}</code>
				))}
			</div>
		);
	return (
		<>
			{limits.spending_cap_usd !== null && usage.month_usd >= limits.spending_cap_usd && (
				<Notice tone="warn">
					The spending cap is reached, so no session can ask a model. It starts anew each month, and the operator can raise{" "}
					<code>spending_cap_usd</code>.
				</Notice>
			)}
			<div class="workspace-meters">
				<Meter label="Spent this month" used={usage.month_usd} most={limits.spending_cap_usd} format={dollars} />
				<Meter label="Sessions at work" used={usage.busy_sessions} most={limits.concurrency} format={count} />
				<Meter label="Sessions kept" used={usage.sessions} most={limits.sessions} format={count} />
				<Meter label="Files and skills" used={usage.storage_bytes} most={limits.storage_bytes} format={formatBytes} />
			</div>
			<Spending days={usage.days} />
			<Card title="Ceiling">
				<p class="muted">The most that each session's sandbox may do. An environment can only narrow it.</p>
				<Facts
					items={[
						["Network", modes[ceiling.network_mode] ?? ceiling.network_mode],
						["Allowed hosts", hosts(ceiling.hosts?.allow)],
						["Denied hosts", hosts(ceiling.hosts?.deny)],
						["Back end", ceiling.backend],
						[
							"Memory",
							ceiling.backend === "vm" && ceiling.memory_bytes === null ? "The VM's own" : limit(ceiling.memory_bytes, formatBytes),
						],
						["Disk", limit(ceiling.disk_bytes, formatBytes)],
						["Processes", limit(ceiling.processes, count)],
						["CPUs", limit(ceiling.cpus, count)],
						["Time", limit(ceiling.time_seconds, formatDuration)],
					]}
				/>
			</Card>
		</>
	);
}

function Meter({ label, used, most, format }: { label: string; used: number; most: number | null; format(n: number): string }) {
	const share = most === null ? 0 : used >= most ? 1 : used / most;
	return (
		<section class="card workspace-meter" aria-label={label}>
			<span class="muted">{label}</span>
			<p>
				<strong>{format(used)}</strong> <span class="muted">{most === null ? "with no cap" : `of ${format(most)}`}</span>
			</p>
			{most !== null && (
				<div class={classes("workspace-bar", share >= 0.9 && "full")}>
					<div style={{ width: `${share * 100}%` }} />
				</div>
			)}
		</section>
	);
}

const dayName = new Intl.DateTimeFormat(undefined, { day: "numeric", month: "short", timeZone: "UTC" });

function Spending({ days }: { days: Workspace["usage"]["days"] }) {
	const most = Math.max(...days.map(({ usd }) => usd));
	const named = days.map(({ day, usd }) => ({ name: dayName.format(new Date(day)), usd }));
	const spent = named.filter(({ usd }) => usd > 0).map(({ name, usd }) => `${name}: ${dollars(usd)}`);
	return (
		<Card title="Spending by day" actions={most > 0 && <span class="muted small">The highest is {dollars(most)}</span>}>
			{most === 0 ? (
				<p class="muted">Nothing has been spent in the last {days.length} days. A model with no price counts as free.</p>
			) : (
				<div class="stack tight">
					<div class="workspace-days" role="img" aria-label={spent.join(", ")}>
						{named.map(({ name, usd }) => (
							<div key={name} title={`${name}: ${dollars(usd)}`}>
								<div class={classes(usd > 0 && "spent")} style={{ height: `${(usd / most) * 100}%` }} />
							</div>
						))}
					</div>
					<div class="row spread muted small">
						<span>{named[0]?.name}</span>
						<span>Today, in UTC</span>
					</div>
				</div>
			)}
		</Card>
	);
}
