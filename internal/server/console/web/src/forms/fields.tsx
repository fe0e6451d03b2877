import type { ComponentChildren, ComponentProps } from "preact";
import { useId, useState } from "preact/hooks";
import { SelectField, TextField } from "../ui/index.ts";
import { At } from "./form.tsx";
import { type Json, same } from "./json.ts";

export function TextAt({ path, ...field }: { path: string } & ComponentProps<typeof TextField>) {
	return <At path={path}>{(error) => <TextField {...field} error={error} />}</At>;
}

/** A value that is not among the options is added to them, so that it is neither hidden nor lost. */
export function SelectAt({ path, options, ...field }: { path: string } & ComponentProps<typeof SelectField>) {
	const all = options.some(({ value }) => value === field.value)
		? options
		: [{ value: field.value, label: field.value || "Choose…" }, ...options];
	return <At path={path}>{(error) => <SelectField {...field} options={all} error={error} />}</At>;
}

interface LinesProps<T> extends Omit<ComponentProps<typeof TextField>, "value" | "onChange"> {
	path: string;
	value: T;
	lines(value: T): string[];
	read(lines: string[]): T;
	onChange(value: T): void;
}

/** Something that is typed as one entry on each line. A value that would not survive that cannot be edited here. */
export function LinesAt<T extends Json>({ value, lines, read, onChange, hint, ...field }: LinesProps<T>) {
	const from = (text: string) => read(text.split(/\r\n?|\n/).filter((line) => line.trim() !== ""));
	const [typed, setTyped] = useState("");
	const text = same(from(typed), value) ? typed : lines(value).join("\n");
	const fits = same(from(text), value);
	return (
		<TextAt
			rows={3}
			mono
			{...field}
			value={text}
			disabled={!fits}
			hint={fits ? hint : "This does not fit on lines. Change it as JSON."}
			onChange={(next) => {
				setTyped(next);
				onChange(from(next));
			}}
		/>
	);
}

export const asList = { lines: (list: string[]) => list, read: (lines: string[]) => lines };

interface ChoicesProps {
	label: string;
	value: string;
	options: { value: string; label: string; hint: ComponentChildren }[];
	onChange(value: string): void;
}

/** One of a few choices, each of which needs explaining. */
export function Choices({ label, value, options, onChange }: ChoicesProps) {
	const name = useId();
	return (
		<div class="forms-choices" role="radiogroup" aria-label={label}>
			{options.map((option) => (
				<label key={option.value} class="checkbox">
					<input type="radio" name={name} checked={option.value === value} onChange={() => onChange(option.value)} />
					<span>
						<strong>{option.label}</strong>
						<span class="field-hint">{option.hint}</span>
					</span>
				</label>
			))}
		</div>
	);
}
