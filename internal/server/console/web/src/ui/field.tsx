import type { ComponentChildren } from "preact";
import { useId } from "preact/hooks";
import { classes } from "./format.ts";

interface Labelled {
	label: string;
	hint?: ComponentChildren;
	error?: string;
	optional?: boolean;
}

interface Control {
	id: string;
	"aria-describedby": string | undefined;
	"aria-invalid": true | undefined;
}

/** Labels any control, which spreads what it is given. */
export function Field({ label, hint, error, optional, children }: Labelled & { children: (control: Control) => ComponentChildren }) {
	const id = useId();
	const note = error || hint;
	return (
		<div class="field">
			<div class="field-label">
				<label for={id}>{label}</label>
				{optional && <span class="muted">Optional</span>}
			</div>
			{children({ id, "aria-describedby": note ? `${id}-note` : undefined, "aria-invalid": error ? true : undefined })}
			{note && (
				<p id={`${id}-note`} class={error ? "field-error" : "field-hint"} role={error ? "alert" : undefined}>
					{note}
				</p>
			)}
		</div>
	);
}

interface Valued extends Labelled {
	value: string;
	onChange(value: string): void;
	required?: boolean;
	disabled?: boolean;
	autofocus?: boolean;
}

interface TextProps extends Valued {
	type?: "text" | "password" | "url" | "number" | "search";
	/** Makes it a text area. */
	rows?: number;
	mono?: boolean;
	placeholder?: string;
	maxLength?: number;
	autocomplete?: string;
	inputMode?: "decimal" | "numeric";
}

export function TextField({ label, hint, error, optional, onChange, type = "text", rows, mono, ...rest }: TextProps) {
	const shared = {
		autocomplete: "off",
		...rest,
		class: classes("input", mono && "mono"),
		spellcheck: !mono,
		onInput: (event: { currentTarget: { value: string } }) => onChange(event.currentTarget.value),
	};
	return (
		<Field label={label} hint={hint} error={error} optional={optional}>
			{(control) => (rows ? <textarea {...control} {...shared} rows={rows} /> : <input {...control} {...shared} type={type as "text"} />)}
		</Field>
	);
}

export interface Choice {
	value: string;
	label: string;
}

export function SelectField({ label, hint, error, optional, onChange, options, ...rest }: Valued & { options: readonly Choice[] }) {
	return (
		<Field label={label} hint={hint} error={error} optional={optional}>
			{(control) => (
				<div class="select">
					<select {...control} {...rest} class="input" onChange={(event) => onChange(event.currentTarget.value)}>
						{options.map((option) => (
							<option key={option.value} value={option.value}>
								{option.label}
							</option>
						))}
					</select>
				</div>
			)}
		</Field>
	);
}

interface CheckboxProps {
	label: ComponentChildren;
	hint?: ComponentChildren;
	checked: boolean;
	disabled?: boolean;
	onChange(checked: boolean): void;
}

export function Checkbox({ label, hint, onChange, ...rest }: CheckboxProps) {
	return (
		<label class="checkbox">
			<input type="checkbox" {...rest} onChange={(event) => onChange(event.currentTarget.checked)} />
			<span>
				{label}
				{hint && <span class="field-hint">{hint}</span>}
			</span>
		</label>
	);
}

/** A few choices side by side, of which one holds. */
export function Segmented(props: { label: string; value: string; options: readonly Choice[]; onChange(value: string): void }) {
	const name = useId();
	return (
		<div class="segmented" role="radiogroup" aria-label={props.label}>
			{props.options.map(({ value, label }) => (
				<label key={value}>
					<input type="radio" name={name} checked={value === props.value} onChange={() => props.onChange(value)} />
					<span>{label}</span>
				</label>
			))}
		</div>
	);
}
