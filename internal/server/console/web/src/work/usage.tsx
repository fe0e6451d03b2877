import { useState } from "preact/hooks";
import { useGet } from "../api/index.ts";
import { Button, Card, Empty, formatCount, Load, Notice, plural, Table } from "../ui/index.ts";
import { Plot } from "./plot.tsx";
import { formatCost, formatMoment, type Interval, kinds, type Series, tokensOf } from "./series.ts";
import { apiOf, type Props, useFresh } from "./shared.tsx";

function per(seconds: number): string {
	const [size, unit] = (
		[
			[86_400, "day"],
			[3600, "hour"],
			[60, "minute"],
		] as const
	).find(([least]) => seconds >= least) ?? [1, "second"];
	return seconds === size ? unit : plural(seconds / size, unit);
}

export function Usage({ session }: Props) {
	const [range, setRange] = useState<{ "created_at[gte]": string; "created_at[lt]": string }>();
	const [hidden, setHidden] = useState<string[]>([]);
	const usage = useGet<Series>(apiOf(session, "usage"), range);
	useFresh(usage, session, 3000);
	return (
		<Load from={usage}>
			{(series) => {
				const { data, total, interval_seconds: seconds } = series;
				if (tokensOf(total) === 0) {
					return (
						<Empty icon="chart" title="No tokens used yet">
							Once the model has answered a message, its tokens and their cost are plotted here.
						</Empty>
					);
				}
				const untimed = range ? 0 : tokensOf(total) - data.reduce((n, one) => n + tokensOf(one), 0);
				const zoom = ({ starts_at }: Interval) =>
					setRange({ "created_at[gte]": starts_at, "created_at[lt]": new Date(Date.parse(starts_at) + seconds * 1000).toISOString() });
				const toggle = (key: string) => setHidden(hidden.includes(key) ? hidden.filter((other) => other !== key) : [...hidden, key]);
				return (
					<>
						<dl class="work-totals">
							<div>
								<dt class="muted small">Cost at list prices</dt>
								<dd>{total.cost_usd === null ? "Unknown" : formatCost(total.cost_usd)}</dd>
							</div>
							{kinds.map((kind) => (
								<div key={kind.key}>
									<dt class="muted small">{kind.name}</dt>
									<dd title={total[kind.key].toLocaleString("en")}>
										{formatCount(total[kind.key])} <span class="muted small work-unit">tokens</span>
									</dd>
								</div>
							))}
						</dl>
						{total.cost_usd === null && (
							<Notice>A model that it has used has no price. The operator can set one in the server's catalog.</Notice>
						)}
						{untimed > 0 && <Notice>{plural(untimed, "token")} from before the server kept their times are only in the totals.</Notice>}
						{data.length > 0 && (
							<Card
								title={`Usage per ${per(seconds)}`}
								actions={
									<>
										{kinds.map((kind) => (
											<Button
												key={kind.key}
												small
												variant="ghost"
												class="work-legend"
												aria-pressed={!hidden.includes(kind.key)}
												onClick={() => toggle(kind.key)}
											>
												<span class={`work-swatch ${kind.class}`} />
												{kind.name}
											</Button>
										))}
										{range && (
											<Button small onClick={() => setRange(undefined)}>
												Whole session
											</Button>
										)}
									</>
								}
							>
								<Plot series={series} shown={kinds.filter((kind) => !hidden.includes(kind.key))} zoom={seconds > 1 ? zoom : undefined} />
							</Card>
						)}
						{data.length > 0 && <Figures series={series} />}
						<p class="muted small">This counts every request to a model: the session's, its threads' and the reviewer's.</p>
					</>
				);
			}}
		</Load>
	);
}

function Figures({ series }: { series: Series }) {
	return (
		<details class="work-more">
			<summary>The same as a table</summary>
			<Table<Interval>
				label="Usage over time"
				rows={series.data}
				rowKey={(one) => one.starts_at}
				columns={[
					{ title: "From", cell: (one) => formatMoment(Date.parse(one.starts_at), series.interval_seconds, true) },
					{ title: "Requests", end: true, cell: (one) => one.requests },
					...kinds.map((kind) => ({ title: kind.name, end: true, cell: (one: Interval) => one[kind.key].toLocaleString("en") })),
					{ title: "Cost", end: true, cell: (one) => formatCost(one.cost_usd) },
				]}
			/>
		</details>
	);
}
