import type { ComponentChildren } from "preact";
import { useMemo, useState } from "preact/hooks";
import { InOrder, plural, Visible } from "../ui/index.ts";
import { Folded } from "./content.tsx";
import { type DiffLine, diffLines } from "./diff.ts";
import type { SessionEvent } from "./events.ts";
import { showExactly } from "./exact.ts";
import type { Scene } from "./rows.tsx";

type Fields = Record<string, unknown>;

const isFields = (value: unknown): value is Fields =>
	typeof value === "object" && value !== null && Object.getPrototypeOf(value) === Object.prototype;
const isText = (value: unknown) => typeof value === "string";

const telling = ["command", "pattern", "file_path", "path", "url", "query", "title", "description", "agent", "name", "task", "action"];

/** What a call is about, in a few words. */
export function gistOf({ input }: SessionEvent): string {
	if (!isFields(input)) return "";
	const paths = Array.isArray(input.changes) ? input.changes.map((change) => change?.path).filter(isText) : [];
	const gist = [...telling.map((name) => input[name]), paths.join(", "), ...Object.values(input)].find(
		(value) => isText(value) && value.trim(),
	);
	return isText(gist) ? gist.trim().slice(0, 200).replace(/\s+/g, " ") : "";
}

interface Props {
	scene: Scene;
	/** For what a person is asked to approve: nothing is folded, and nothing invisible. */
	whole: boolean;
}

/** A call's input. Each field is shown exactly once: by the view that knows it, or else in the list that follows. */
export function Input({ event, ...props }: Props & { event: SessionEvent }) {
	const { input } = event;
	if (!isFields(input)) return input === undefined ? null : <Text {...props} text={showExactly(input)} />;
	// Another's tool may have a built-in one's name, and mean something else by it.
	const [main, used] = event.type === "agent.tool_use" ? known(event.name, input, props) : [null, []];
	const rest = Object.entries(input).filter(([name]) => !used.includes(name));
	if (!main && rest.length === 0) return <p class="muted">No input.</p>;
	if (!props.whole && rest.length > 24) return <Text {...props} text={showExactly(input)} />;
	return (
		<>
			{rest.length > 0 && (
				<dl class="session-fields">
					{rest.map(([name, value]) => (
						<div key={name}>
							<dt>
								<Visible text={props.whole ? name : name.slice(0, 100)} />
							</dt>
							<dd>
								<Text {...props} text={isText(value) && !readsAsJSON(value) ? value : showExactly(value)} />
							</dd>
						</div>
					))}
				</dl>
			)}
			{main}
		</>
	);
}

/** Such a string keeps its quotes, or it could not be told from nothing, a number or a list. */
const readsAsJSON = (text: string) =>
	/^\s|\s$|^$|^(true|false|null|-?[\d.]+([eE][-+]?\d+)?)$|^["[{]/.test(text) && !text.trim().includes("\n");

function known(tool: string | undefined, input: Fields, props: Props): [ComponentChildren, string[]] {
	const { command, old_string, new_string, content, changes } = input;
	if (tool === "bash" && isText(command)) {
		return [
			<div class="session-command">
				<Text {...props} text={command} />
			</div>,
			["command"],
		];
	}
	if (tool === "edit" && isText(old_string) && isText(new_string)) {
		return [<Diff {...props} lines={() => diffLines(old_string, new_string)} />, ["old_string", "new_string"]];
	}
	if (tool === "write" && isText(content) && content) return [<Diff {...props} lines={() => diffLines("", content)} />, ["content"]];
	if (Array.isArray(changes) && changes.length > 0 && changes.length <= 50 && changes.every(isFields)) {
		return [changes.map((change) => <Change {...props} change={change} />), ["changes"]];
	}
	return [null, []];
}

/** One file of a harness's patch: as codex gives it, or as an ACP agent does. */
function Change({ change, ...props }: Props & { change: Fields }) {
	const { diff, old, new: next, ...rest } = change;
	const kind = isFields(rest.kind) ? rest.kind.type : undefined;
	let lines: (() => DiffLine[]) | undefined;
	if (isText(diff) && old === undefined && next === undefined) {
		lines = () => (kind === "add" ? diffLines("", diff) : kind === "delete" ? diffLines(diff, "") : unified(diff));
	} else if (diff === undefined && isText(next) && (old == null || isText(old))) lines = () => diffLines(old ?? "", next);
	return (
		<>
			<Input {...props} event={{ id: "", type: "", processed_at: null, input: lines ? rest : change }} />
			{lines && <Diff {...props} lines={lines} />}
		</>
	);
}

const unified = (diff: string): DiffLine[] =>
	diff
		.replace(/\n$/, "")
		.split("\n")
		.map((line) => (/^[-+ ]/.test(line) ? { mark: line[0] as DiffLine["mark"], text: line.slice(1) } : { mark: " ", text: line }));

function Text({ scene, whole, text }: Props & { text: string }) {
	if (!whole) return <Folded scene={scene} text={text} />;
	return (
		<pre class="session-text">
			<InOrder text={text} />
		</pre>
	);
}

const foldedLines = 24;
const foldedWidth = 2000;
const marks = { "+": ["ins", "added"], "-": ["del", "removed"], " ": ["span", "kept"] } as const;

function Diff({ scene, whole, lines: compute }: Props & { lines(): DiffLine[] }) {
	const lines = useMemo(compute, []);
	const [unfolded, setUnfolded] = useState(false);
	const long = !whole && (lines.length > foldedLines + 4 || lines.some((line) => line.text.length > foldedWidth));
	const cut = long && !unfolded;
	const toggle = () => {
		scene.viewport.hold();
		setUnfolded(!unfolded);
	};
	return (
		<div>
			<pre class="session-diff">
				{(cut ? lines.slice(0, foldedLines) : lines).map(({ mark, text }) => {
					const [Tag, name] = marks[mark];
					return <Tag class={name}>{whole ? <InOrder text={text} /> : cut ? text.slice(0, foldedWidth) : text}</Tag>;
				})}
			</pre>
			{long && (
				<button type="button" class="session-more" aria-expanded={unfolded} onClick={toggle}>
					{unfolded ? "Show less" : `Show all ${plural(lines.length, "line")}`}
				</button>
			)}
		</div>
	);
}
