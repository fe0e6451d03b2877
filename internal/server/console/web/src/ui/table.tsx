import type { ComponentChildren } from "preact";
import type { Paged } from "../api/hooks.ts";
import { Button } from "./button.tsx";
import { classes } from "./format.ts";

export interface Column<T> {
	title: string;
	cell(row: T): ComponentChildren;
	/** For numbers and buttons. */
	end?: boolean;
	/** Its title is only read aloud, and on a phone its cells have no label. */
	bare?: boolean;
	/** Its cells need no label on a phone. */
	bareOnPhone?: boolean;
	/** It is left out on a phone. */
	minor?: boolean;
}

interface TableProps<T> {
	label: string;
	columns: Column<T>[];
	rows: readonly T[];
	rowKey(row: T): string;
	/** Makes the first cell a link that covers its row. */
	href?(row: T): string;
	rowClass?(row: T): string | undefined;
}

/** On a phone each row becomes a card, under its first cell. */
export function Table<T>({ label, columns, rows, rowKey, href, rowClass }: TableProps<T>) {
	const classOf = (column: Column<T>) => classes(column.end && "end", column.minor && "minor");
	return (
		<div class="table">
			<table aria-label={label}>
				<thead>
					<tr>
						{columns.map((column) => (
							<th key={column.title} scope="col" class={classOf(column)}>
								<span class={column.bare ? "sr-only" : undefined}>{column.title}</span>
							</th>
						))}
					</tr>
				</thead>
				<tbody>
					{rows.map((row) => (
						<tr key={rowKey(row)} class={rowClass?.(row)}>
							{columns.map((column, i) => (
								<td
									key={column.title}
									class={classOf(column)}
									data-label={i && !column.bare && !column.bareOnPhone ? column.title : undefined}
								>
									{i === 0 && href ? (
										<a class="row-link" href={href(row)}>
											{column.cell(row)}
										</a>
									) : (
										column.cell(row)
									)}
								</td>
							))}
						</tr>
					))}
				</tbody>
			</table>
		</div>
	);
}

export function Pager({ of }: { of: Pick<Paged<unknown>, "number" | "next" | "previous"> }) {
	if (!of.next && !of.previous) return null;
	return (
		<nav class="pager" aria-label="Pages">
			<span class="muted">Page {of.number}</span>
			<Button small disabled={!of.previous} onClick={of.previous}>
				Previous
			</Button>
			<Button small disabled={!of.next} onClick={of.next}>
				Next
			</Button>
		</nav>
	);
}
