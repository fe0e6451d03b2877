import { signal } from "@preact/signals";
import { Icon } from "./icon.tsx";

interface Toast {
	id: number;
	text: string;
	tone: "ok" | "danger";
}

const shown = signal<Toast[]>([]);
let count = 0;

function dismiss(id: number) {
	shown.value = shown.value.filter((other) => other.id !== id);
}

/** Says briefly what has happened. An error that has a place in a form belongs there. */
export function toast(text: string, tone: Toast["tone"] = "ok"): void {
	const id = ++count;
	shown.value = [...shown.value.slice(-2), { id, text, tone }];
	setTimeout(() => dismiss(id), tone === "ok" ? 4000 : 12_000);
}

export function Toasts() {
	return (
		<div class="toasts" aria-live="polite">
			{shown.value.map(({ id, text, tone }) => (
				<div key={id} class={`toast tone-${tone}`}>
					<Icon name={tone === "ok" ? "check" : "alert"} />
					<span>{text}</span>
					<button type="button" class="button ghost small square" aria-label="Dismiss" onClick={() => dismiss(id)}>
						<Icon name="close" />
					</button>
				</div>
			))}
		</div>
	);
}
