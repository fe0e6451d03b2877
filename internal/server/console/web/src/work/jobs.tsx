import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { useGet, usePaged } from "../api/index.ts";
import { Badge, Button, Empty, formatBytes, formatDuration, Icon, Load, Pager, Time, type Tone } from "../ui/index.ts";
import { apiOf, OnServer, type Props, Scroller, Shown, useChange, useFresh } from "./shared.tsx";

interface Job {
	name: string;
	command: string;
	state: string;
	exit_code: number | null;
	signal?: string;
	limits?: string[];
	started_at: string;
	ended_at: string | null;
}

interface Output extends Job {
	text: string;
	offset: number;
	next_offset: number;
	total_bytes: number;
}

/** The least that the server sends at a time. */
const step = 64 << 10;

function outcome(job: Job): [string, Tone] {
	const known: Record<string, [string, Tone]> = {
		running: ["running", "info"],
		success: ["succeeded", "ok"],
		exit_nonzero: [`exit ${job.exit_code}`, "danger"],
		signal: [job.signal ?? "signal", "danger"],
		timeout: ["timed out", "warn"],
		cancelled: ["killed", "neutral"],
		interrupted: ["interrupted", "warn"],
	};
	return known[job.state] ?? [job.state, "danger"];
}

export function Jobs({ session }: Props) {
	return (
		<OnServer session={session} what="jobs">
			{() => <JobList session={session} />}
		</OnServer>
	);
}

function JobList({ session }: Props) {
	const jobs = usePaged<Job>(apiOf(session, "jobs"));
	useFresh(
		jobs,
		session,
		2000,
		jobs.data?.some((job) => job.state === "running"),
	);
	return (
		<Load from={jobs}>
			{(all) =>
				all.length === 0 ? (
					<Empty icon="terminal" title="No background jobs">
						Ask the agent to run something in the background, such as a server or a long build, and its output shows here. What an outside
						harness runs by itself is only in the transcript.
					</Empty>
				) : (
					<>
						<div class="work-list">
							{all.map((job, i) => (
								<JobRow key={job.name} session={session} job={job} first={i === 0} />
							))}
						</div>
						<Pager of={jobs} />
					</>
				)
			}
		</Load>
	);
}

function JobRow({ session, job, first }: Props & { job: Job; first: boolean }) {
	const [open, setOpen] = useState(first);
	const [words, tone] = outcome(job);
	const running = job.state === "running";
	const end = job.ended_at ? Date.parse(job.ended_at) : running ? Date.now() : undefined;
	return (
		<details class="work-change work-job" open={open} onToggle={(event) => setOpen(event.currentTarget.open)}>
			<summary>
				<Icon name="chevron-right" size={14} />
				<span class="mono truncate work-name">
					<Shown text={job.command} />
				</span>
				<span class="muted small number work-times">
					{job.name} · <Time at={job.started_at} />
					{end !== undefined && ` · ${formatDuration(Math.max(0, end - Date.parse(job.started_at)) / 1000)}`}
				</span>
				<Badge tone={tone} dot={running && "pulse"}>
					{words}
				</Badge>
			</summary>
			{open && <JobOutput session={session} job={job} />}
		</details>
	);
}

/** Drops a terminal's colours, and keeps of a line that was written over only its last state. */
function plain(text: string): string {
	// biome-ignore lint/suspicious/noControlCharactersInRegex: they are what is removed
	const lines = text.replace(/\x1b\[[0-?]*[ -/]*[@-~]/g, "").split("\n");
	return lines.map((line) => line.split("\r").findLast(Boolean) ?? "").join("\n");
}

function JobOutput({ session, job }: Props & { job: Job }) {
	// Without an offset it follows the end.
	const [offset, setOffset] = useState<number>();
	const output = useGet<Output>(apiOf(session, `jobs/${encodeURIComponent(job.name)}`), { offset });
	useChange(job.state === "running" ? job : job.state, () => output.loading || output.reload());
	useChange(job.state, output.reload);
	const text = useRef<HTMLPreElement>(null);
	const height = useRef(0);
	useLayoutEffect(() => {
		const box = text.current?.parentElement;
		if (box && offset === undefined && box.scrollTop + box.clientHeight >= height.current - 8) box.scrollTop = box.scrollHeight;
		height.current = box?.scrollHeight ?? 0;
	}, [output.data]);
	return (
		<Load from={output}>
			{(part) => (
				<>
					<Scroller class="work-output" label={`The output of ${job.name}`}>
						<pre class="muted">
							$ <Shown text={job.command} />
						</pre>
						<pre ref={text}>
							<Shown text={plain(part.text)} />
						</pre>
					</Scroller>
					<div class="work-foot row small">
						<span class="muted">{describe(job, part, offset)}</span>
						{(part.offset > 0 || part.next_offset < part.total_bytes) && (
							<span class="row">
								<Button small onClick={() => setOffset(0)}>
									Start
								</Button>
								<Button
									small
									disabled={part.offset === 0}
									onClick={() => setOffset(Math.max(0, Math.min(offset ?? part.offset, part.offset) - step))}
								>
									Earlier
								</Button>
								<Button small disabled={part.next_offset >= part.total_bytes} onClick={() => setOffset(part.next_offset)}>
									Later
								</Button>
								<Button small onClick={() => setOffset(undefined)}>
									End
								</Button>
							</span>
						)}
					</div>
				</>
			)}
		</Load>
	);
}

const clock = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });

function describe(job: Job, part: Output, asked: number | undefined): string {
	const whole = part.offset === 0 && part.next_offset >= part.total_bytes;
	const total = formatBytes(part.total_bytes);
	return [
		`Started ${clock.format(new Date(job.started_at))}${job.ended_at ? `, ended ${clock.format(new Date(job.ended_at))}` : ""}.`,
		job.state === "interrupted" && "Its sandbox was closed under it.",
		job.limits?.length && `It reached ${job.limits.join(" and ")}.`,
		part.total_bytes === 0 ? "No output." : whole ? `${total} of output.` : `From ${formatBytes(part.offset)} on, of ${total}.`,
		(part.offset > (asked ?? part.offset) || (!part.text && part.total_bytes > 0)) && "Some of the output was not kept.",
	]
		.filter(Boolean)
		.join(" ");
}
