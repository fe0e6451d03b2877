import { useMemo, useState } from "preact/hooks";
import { useGet } from "../api/index.ts";
import { Badge, Button, Empty, Icon, Load, Notice, plural, type Tone } from "../ui/index.ts";
import { fileHref, Refresh } from "./files.tsx";
import { apiOf, OnServer, type Props, Scroller, Shown, Standing, useChange, useFresh, type Workspace } from "./shared.tsx";

interface Change {
	path: string;
	status: "added" | "modified" | "removed" | "ignored" | "unchanged";
	kind?: string;
	old_kind?: string;
	lines_added: number | null;
	lines_removed: number | null;
	no_diff?: keyof typeof noDiff;
}

interface Survey {
	data: Change[];
	total: number;
	gaps: { path: string; reason: keyof typeof gaps }[];
}

const noDiff = {
	binary: "It is not text, so there is no diff.",
	too_large: "It is too large to compare line by line.",
	not_a_file: "It is a pipe, a socket or a device, and has no content.",
	unreadable: "Its permissions do not let it be read.",
};

const gaps = {
	no_baseline: "how it was cloned has not been kept",
	too_large: "it is too large or too deep",
	unreadable: "it cannot be read",
};

const tones: Record<Change["status"], Tone> = {
	added: "ok",
	modified: "info",
	removed: "danger",
	ignored: "neutral",
	unchanged: "neutral",
};

/** How many rows, and lines of one diff, are shown at a time. */
const rowStep = 200;
const lineStep = 1000;

const short = (at: string) => at.replace(/^\/workspace\//, "");

export function Changes({ session }: Props) {
	return (
		<OnServer session={session} what="changes">
			{(workspace) => <Compared session={session} workspace={workspace} />}
		</OnServer>
	);
}

function Compared({ session, workspace }: Props & { workspace: Workspace }) {
	const survey = useGet<Survey>(apiOf(session, "workspace/changes"));
	useFresh(survey, session, 10_000);
	const [filter, setFilter] = useState("");
	const [most, setMost] = useState(rowStep);
	return (
		<Load from={survey}>
			{(found) => {
				if (found.total === 0 && found.gaps.length === 0) {
					return (
						<Empty icon="branch" title="Nothing has changed" action={<Refresh of={survey} />}>
							What the agent adds, changes or removes in its workspace and its repositories is listed here, committed or not.
						</Empty>
					);
				}
				const changes = found.data.filter((change) => change.status !== "ignored");
				const matching = changes.filter((change) => change.path.toLowerCase().includes(filter.toLowerCase()));
				return (
					<>
						<div class="work-bar">
							<Summary changes={changes} />
							<div class="row">
								{(changes.length > 8 || filter) && (
									<input
										class="input work-filter"
										type="search"
										aria-label="Filter by path"
										placeholder="Filter by path"
										value={filter}
										onInput={(event) => setFilter(event.currentTarget.value)}
									/>
								)}
								<Refresh of={survey} />
							</div>
						</div>
						<Shortfall survey={found} />
						{filter && matching.length === 0 && <p class="muted">No changed path has that in it. Clear the filter to see them all.</p>}
						{matching.length > 0 && (
							<div class="work-list">
								{matching.slice(0, most).map((change, i) => (
									<Changed key={change.path} session={session} change={change} early={i < 8 && changes.length <= 30} />
								))}
							</div>
						)}
						{matching.length > most && (
							<div>
								<Button onClick={() => setMost(most + rowStep)}>Show more of the {matching.length.toLocaleString("en")}</Button>
							</div>
						)}
						<Ignored session={session} all={found.data.filter((change) => change.status === "ignored")} />
						<Standing session={session} workspace={workspace}>
							Compared with when the session began, whatever has been committed since.
						</Standing>
					</>
				);
			}}
		</Load>
	);
}

function Summary({ changes }: { changes: Change[] }) {
	const sum = (of: (change: Change) => number | null) => changes.reduce((n, change) => n + (of(change) ?? 0), 0);
	const counts = ["added", "modified", "removed"].flatMap((status) => {
		const n = sum((change) => Number(change.status === status));
		return n ? [`${n.toLocaleString("en")} ${status}`] : [];
	});
	const counted = changes.every((change) => change.lines_added !== null || change.no_diff);
	return (
		<div class="row work-summary">
			<h2>{plural(changes.length, "file")} changed</h2>
			<span class="muted">{counts.join(", ")}</span>
			{counted && <Counts added={sum((change) => change.lines_added)} removed={sum((change) => change.lines_removed)} />}
		</div>
	);
}

function Counts({ added, removed }: { added: number | null; removed: number | null }) {
	return (
		<span class="work-counts mono number">
			{added ? <span class="work-plus">+{added.toLocaleString("en")}</span> : null}
			{removed ? <span class="work-minus">−{removed.toLocaleString("en")}</span> : null}
			{added || removed ? <span class="sr-only">lines</span> : null}
		</span>
	);
}

function Shortfall({ survey }: { survey: Survey }) {
	const left = survey.total - survey.data.length;
	if (left === 0 && survey.gaps.length === 0) return null;
	return (
		<Notice tone="warn">
			<p>
				This list is not complete. {left > 0 && `It has no room for ${plural(left, "more path")}. `}The Files tab shows what is there now.
			</p>
			{survey.gaps.map((gap) => (
				<p key={gap.path}>
					<span class="mono">{gap.path}</span> was not compared in full: {gaps[gap.reason]}.
				</p>
			))}
		</Notice>
	);
}

function Ignored({ session, all }: Props & { all: Change[] }) {
	if (all.length === 0) return null;
	return (
		<details class="work-more">
			<summary>{plural(all.length, "new path")} that git would ignore</summary>
			<ul class="mono">
				{all.map((change) => (
					<li key={change.path}>
						<a href={fileHref(session, change.path)}>{short(change.path) + (change.kind === "directory" ? "/" : "")}</a>
					</li>
				))}
			</ul>
		</details>
	);
}

function Changed({ session, change, early }: Props & { change: Change; early: boolean }) {
	const [open, setOpen] = useState(
		early && change.kind !== "link" && !change.no_diff && (change.lines_added ?? 1e9) + (change.lines_removed ?? 0) <= 150,
	);
	const name = short(change.path);
	const slash = name.lastIndexOf("/") + 1;
	return (
		<details class="work-change" open={open} onToggle={(event) => setOpen(event.currentTarget.open)}>
			<summary>
				<Icon name="chevron-right" size={14} />
				<span class="mono work-name">
					<span class="muted">{name.slice(0, slash)}</span>
					{name.slice(slash)}
				</span>
				{change.no_diff && <span class="muted small">{change.no_diff.replaceAll("_", " ")}</span>}
				<Counts added={change.lines_added} removed={change.lines_removed} />
				<Badge tone={tones[change.status]}>{change.status}</Badge>
			</summary>
			{open && <Diff session={session} change={change} />}
		</details>
	);
}

function Diff({ session, change }: Props & { change: Change }) {
	const diff = useGet<Change & { diff: string; truncated: boolean }>(apiOf(session, "workspace/diff"), { path: change.path });
	useChange(change, diff.reload);
	const [most, setMost] = useState(lineStep);
	const text = diff.data?.diff ?? "";
	const lines = useMemo(() => parse(text), [text]);
	const rows = useMemo(() => lines.slice(0, most).map(drawLine), [lines, most]);
	return (
		<Load from={diff}>
			{(found) => (
				<>
					{lines.length > 0 && (
						<Scroller class="work-diff mono" label={`The diff of ${short(change.path)}`}>
							<div>{rows}</div>
						</Scroller>
					)}
					<div class="work-foot row small">
						{lines.length > most && (
							<Button small onClick={() => setMost(most + lineStep)}>
								Show more lines
							</Button>
						)}
						<span class="muted">
							{found.kind && found.old_kind && found.kind !== found.old_kind && `It has gone from ${found.old_kind} to ${found.kind}. `}
							{(found.kind ?? found.old_kind) === "link" && "It is a link, and the text is where it leads. "}
							{found.no_diff
								? noDiff[found.no_diff]
								: !text &&
									(found.status === "modified"
										? "Its text is the same."
										: found.status === "unchanged"
											? "It is as it was again."
											: "It is empty.")}
							{found.truncated && lines.length <= most && "The rest of the diff is too long to show."}
						</span>
						{found.status !== "removed" && <a href={fileHref(session, change.path)}>Open the file</a>}
					</div>
				</>
			)}
		</Load>
	);
}

interface Line {
	sign: string;
	text: string;
	before?: number;
	after?: number;
}

function parse(hunks: string): Line[] {
	let before = 0;
	let after = 0;
	return (hunks.match(/[^\n]+/g) ?? []).map((line) => {
		const head = /^@@ -(\d+)(?:,\d+)? \+(\d+)/.exec(line);
		if (head) [before, after] = [Number(head[1]), Number(head[2])];
		const sign = line.charAt(0);
		if (head || sign === "\\") return { sign: "", text: line };
		return {
			sign,
			text: line.slice(1).replace(/\r$/, "␍"),
			before: sign === "+" ? undefined : before++,
			after: sign === "-" ? undefined : after++,
		};
	});
}

function drawLine(line: Line, i: number) {
	return (
		<div key={i} class={{ "+": "work-added", "-": "work-removed", "": "work-hunk" }[line.sign]}>
			<span aria-hidden="true">{line.before}</span>
			<span aria-hidden="true">{line.after}</span>
			<span>{line.sign}</span>
			<span>
				<Shown text={line.text} most={20} />
			</span>
		</div>
	);
}
