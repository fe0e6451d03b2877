// A frame can take the keyboard with focus(), and would then get what a person is typing elsewhere.

export class FocusGuard {
	readonly #frame: HTMLIFrameElement;
	readonly #watching = new AbortController();
	readonly #timer: ReturnType<typeof setInterval>;
	/** The field that had the focus last, unless a person has since moved that. */
	#field?: HTMLElement;

	/** `suspect` is called when the frame has got the focus from a field, other than by Tab. `settle` should follow. */
	constructor(frame: HTMLIFrameElement, suspect: () => void) {
		this.#frame = frame;
		const options = { capture: true, signal: this.#watching.signal };
		const note = (event?: Event) => {
			const active = document.activeElement;
			const tabbing = event instanceof KeyboardEvent && event.key === "Tab";
			this.#field = !tabbing && active instanceof HTMLElement && active.matches("input, textarea") ? active : undefined;
		};
		const check = () => this.#field && document.activeElement === frame && suspect();
		note();
		for (const type of ["focusin", "keydown", "pointerup"]) addEventListener(type, note, options);
		addEventListener("blur", () => setTimeout(check), options);
		this.#timer = setInterval(check, 500); // a window in the background gets no event
	}

	/** Gives the focus back, and reports that, unless a person has lately clicked in the frame. */
	settle(clicked: boolean): boolean {
		const field = this.#field;
		if (!field || document.activeElement !== this.#frame) return false;
		if (clicked) this.#field = undefined;
		else field.focus();
		return !clicked;
	}

	end(): void {
		this.#watching.abort();
		clearInterval(this.#timer);
	}
}
