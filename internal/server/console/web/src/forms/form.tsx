import "./forms.css";
import { type ComponentChildren, createContext } from "preact";
import { useContext, useEffect, useId, useLayoutEffect, useRef, useState } from "preact/hooks";
import { messageOf, useAction } from "../api/index.ts";
import { Button, Dialog, ErrorNotice } from "../ui/index.ts";

interface Problem {
	path: string;
	message: string;
}

const Shown = createContext<Problem | undefined>(undefined);

/** The server starts a refusal with a field's path. This gives it to the field that is nearest to that path. */
function placed(message: string, paths: string[]): Problem | undefined {
	const [, named, words = ""] = /^([\w.[\]-]+): (.*)$/s.exec(message) ?? [];
	const holds = (path: string) => named === path || named?.startsWith(`${path}.`) || named?.startsWith(`${path}[`);
	const [path] = paths.filter(holds).sort((a, b) => b.length - a.length);
	if (!path || !named) return undefined;
	const inner = named
		.slice(path.length)
		.replace(/^\./, "")
		.replace(/^\[(\d+)\]$/, (_, index) => `Entry ${Number(index) + 1}`);
	return {
		path,
		message: inner ? `${inner}: ${words}` : words.replace(/^[a-z]+(?= )/, (word) => word.charAt(0).toUpperCase() + word.slice(1)),
	};
}

interface FormProps {
	id?: string;
	error: unknown;
	onSubmit(): void;
	/** Its buttons. An error that names no field stands above them. */
	footer?: ComponentChildren;
	children: ComponentChildren;
}

/** Shows an error by the At that it names, and moves the focus there. */
export function Form({ id, error, onSubmit, footer, children }: FormProps) {
	const form = useRef<HTMLFormElement>(null);
	const [problem, setProblem] = useState<Problem>();
	const places = () => [...(form.current?.querySelectorAll<HTMLElement>("[data-at]") ?? [])];
	useLayoutEffect(() => {
		const paths = places().map((place) => place.dataset.at ?? "");
		setProblem(error ? placed(messageOf(error), paths) : undefined);
	}, [error]);
	// Not a layout effect: the field shows its error only after this has rendered.
	useEffect(() => {
		const place = places().find((place) => place.dataset.at === problem?.path);
		place?.querySelector<HTMLElement>(":is(input, select, textarea, button):enabled:not([hidden])")?.focus({ preventScroll: true });
		place?.querySelector(".field-error")?.scrollIntoView({ block: "center" });
	}, [problem]);
	const general = !problem && <ErrorNotice error={error} />;
	return (
		<form
			id={id}
			ref={form}
			class="stack"
			noValidate
			onSubmit={(event) => {
				event.preventDefault();
				onSubmit();
			}}
		>
			<Shown.Provider value={problem}>{children}</Shown.Provider>
			{footer ? (
				<div class="forms-foot stack tight">
					{general}
					<div class="row">{footer}</div>
				</div>
			) : (
				general
			)}
		</form>
	);
}

/** Marks the place of a path in the request. A function is given the error, and anything else has it put above. */
export function At({ path, children }: { path: string; children: ComponentChildren | ((error?: string) => ComponentChildren) }) {
	const problem = useContext(Shown);
	const error = problem?.path === path ? problem.message : undefined;
	const own = typeof children === "function";
	return (
		<div data-at={path} class="forms-at stack">
			{error && !own && (
				<p class="field-error" role="alert">
					{error}
				</p>
			)}
			{own ? (children as (error?: string) => ComponentChildren)(error) : children}
		</div>
	);
}

interface FieldsDialogProps {
	title: string;
	submit: string;
	onSubmit(): Promise<unknown>;
	onClose(): void;
	children: ComponentChildren;
}

/** A FormDialog whose errors go to its fields. */
export function FieldsDialog({ title, submit, onSubmit, onClose, children }: FieldsDialogProps) {
	const id = useId();
	const action = useAction(() => onSubmit().then(onClose));
	const footer = (
		<>
			<Button onClick={onClose}>Cancel</Button>
			<Button type="submit" form={id} variant="primary" busy={action.busy}>
				{submit}
			</Button>
		</>
	);
	return (
		<Dialog title={title} onClose={onClose} footer={footer}>
			<Form id={id} error={action.error} onSubmit={action.run}>
				{children}
			</Form>
		</Dialog>
	);
}
