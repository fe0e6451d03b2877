import { signal } from "@preact/signals";

const now = signal(Date.now());
setInterval(() => {
	now.value = Date.now();
}, 15_000);

const exact = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });
const day = new Intl.DateTimeFormat(undefined, { dateStyle: "medium" });

function relative(date: Date, from: number): string {
	const minutes = Math.floor(Math.abs(from - date.getTime()) / 60_000);
	if (minutes < 1) return "just now";
	if (minutes >= 14 * 1440) return day.format(date);
	const span = minutes < 60 ? `${minutes} min` : minutes < 1440 ? `${Math.floor(minutes / 60)} h` : `${Math.floor(minutes / 1440)} d`;
	return date.getTime() < from ? `${span} ago` : `in ${span}`;
}

/** "5 min ago", which keeps up, with the exact time as its tooltip. */
export function Time({ at }: { at: string }) {
	const date = new Date(at);
	if (Number.isNaN(date.getTime())) return null;
	return (
		<time dateTime={at} title={exact.format(date)}>
			{relative(date, Math.max(now.value, Date.now()))}
		</time>
	);
}

// What only looks like a space counts too: to a shell, a # after it starts no comment. U+2800 is Braille's blank.
const unseen = /((?![\n\t ])[\p{Cc}\p{Cf}\p{Cs}\p{Z}\u2800\p{Default_Ignorable_Code_Point}])/u;

/** Text that a person approves: control, invisible and bidirectional characters are shown by their numbers. */
export function Visible({ text }: { text: string }) {
	const code = (character: string) => (character.codePointAt(0) ?? 0).toString(16).toUpperCase().padStart(4, "0");
	return <>{text.split(unseen).map((part, i) => (i % 2 ? <span class="unseen">U+{code(part)}</span> : part))}</>;
}

const rightToLeft = /([\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc\u{10800}-\u{10fff}\u{1e800}-\u{1efff}]+)/u;

/** Visible, for what a program reads. Words that run right to left would swap places, and turn round the punctuation between them. */
export function InOrder({ text }: { text: string }) {
	return (
		<>
			{text.split(rightToLeft).map((part, i) =>
				i % 2 ? (
					<bdi>
						<Visible text={part} />
					</bdi>
				) : (
					<Visible text={part} />
				),
			)}
		</>
	);
}
