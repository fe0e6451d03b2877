import type { ComponentChildren } from "preact";
import { At } from "../forms/form.tsx";
import { Button } from "../ui/index.ts";

interface ItemProps {
	path: string;
	title: string;
	actions?: ComponentChildren;
	onRemove(): void;
	children: ComponentChildren;
}

/** One entry of a list in the form. */
export function Item({ path, title, actions, onRemove, children }: ItemProps) {
	return (
		<fieldset class="agents-item stack" aria-label={title}>
			<div class="row spread">
				<h3>{title}</h3>
				<div class="row">
					{actions}
					<Button small variant="ghost" icon="trash" label={`Remove ${title}`} onClick={onRemove} />
				</div>
			</div>
			<At path={path}>{children}</At>
		</fieldset>
	);
}
