import type { ComponentChildren } from "preact";
import { useId, useLayoutEffect, useRef } from "preact/hooks";
import { useAction } from "../api/hooks.ts";
import { Button } from "./button.tsx";
import { classes } from "./format.ts";
import { ErrorNotice } from "./states.tsx";

interface DialogProps {
	title: string;
	onClose(): void;
	wide?: boolean;
	children: ComponentChildren;
}

/** It is open while it is rendered. It holds the focus, and gives it back. */
function Modal({ title, onClose, wide, children }: DialogProps) {
	const id = useId();
	const ref = useRef<HTMLDialogElement>(null);
	useLayoutEffect(() => {
		const [dialog, opener] = [ref.current, document.activeElement];
		dialog?.showModal();
		const first =
			dialog?.querySelector<HTMLElement>("[autofocus]") ?? dialog?.querySelector(".dialog-body :is(input, select, textarea):enabled");
		first?.focus();
		return () => {
			dialog?.close();
			if (opener instanceof HTMLElement) opener.focus();
		};
	}, []);
	return (
		<dialog ref={ref} class={classes("dialog", wide && "wide")} aria-labelledby={id} onClose={() => ref.current && onClose()}>
			<div class="dialog-head">
				<h2 id={id}>{title}</h2>
				<Button variant="ghost" small icon="close" label="Close" onClick={onClose} />
			</div>
			{children}
		</dialog>
	);
}

export function Dialog({ children, footer, ...rest }: DialogProps & { footer?: ComponentChildren }) {
	return (
		<Modal {...rest}>
			<div class="dialog-body stack">{children}</div>
			{footer && <div class="dialog-foot">{footer}</div>}
		</Modal>
	);
}

interface FormDialogProps extends DialogProps {
	/** The words on its button. */
	submit: string;
	danger?: boolean;
	/** What this throws is shown, and nothing that was typed is lost. Otherwise the dialog closes. */
	onSubmit(): Promise<unknown>;
}

/** A form, or with only a sentence in it a confirmation. */
export function FormDialog({ submit, danger, onSubmit, children, ...rest }: FormDialogProps) {
	const action = useAction(async () => {
		await onSubmit();
		rest.onClose();
	});
	return (
		<Modal {...rest}>
			<form
				onSubmit={(event) => {
					event.preventDefault();
					action.run();
				}}
			>
				<div class="dialog-body stack">{children}</div>
				<div class="dialog-foot">
					<ErrorNotice error={action.error} />
					<Button onClick={rest.onClose}>Cancel</Button>
					<Button type="submit" variant={danger ? "danger" : "primary"} busy={action.busy}>
						{submit}
					</Button>
				</div>
			</form>
		</Modal>
	);
}
