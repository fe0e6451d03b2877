import { useState } from "preact/hooks";
import { Button, type Column, Table, Time, Visible } from "../ui/index.ts";
import type { Use } from "./types.ts";

export const sentence = (text: string) => text && `${text.charAt(0).toUpperCase()}${text.slice(1)}.`;

export function Target({ use }: { use: Use }) {
	return use.target ? (
		<span class="mono activity-target">
			<Visible text={use.target} />
		</span>
	) : (
		<span>Other hosts, too many to list</span>
	);
}

export const tallyColumns: Column<Use>[] = [
	{ title: "Times", end: true, cell: (use) => <span class="number">{use.count.toLocaleString("en")}</span> },
	{ title: "Last", end: true, cell: (use) => <Time at={use.last_at} /> },
];

const step = 50;

/** A table that starts with its first rows. */
export function Rows<T>(props: { label: string; columns: Column<T>[]; rows: T[]; rowKey(row: T): string; first?: number }) {
	const [shown, setShown] = useState(props.first ?? step);
	const hidden = props.rows.length - shown;
	return (
		<div class="activity-rows stack">
			<Table {...props} rows={props.rows.slice(0, shown)} />
			{hidden > 0 && (
				<div class="row">
					<Button small onClick={() => setShown(shown + 4 * step)}>
						Show more
					</Button>
					<span class="muted small">{hidden.toLocaleString("en")} not shown</span>
				</div>
			)}
		</div>
	);
}
