import { batch, computed, signal } from "@preact/signals";
import type { History } from "./history.ts";

/** At most this many rows are in the document, however many there are. */
const mostRows = 120;
const step = 30;
// In pixels: how near the reader comes to the last row before more are added, and how near to the end counts as there.
const margin = 600;
const nearEnd = 32;
const atEnd = 1.5;

/** Chooses the rows that are in the document, and keeps what the reader sees in its place as those change. */
export class Viewport {
	/** The first row, while the reader has scrolled away from the end. */
	private readonly top = signal<number | undefined>(undefined);
	readonly following = computed(() => this.top.value === undefined);
	readonly from = computed(() => Math.max(this.history.first.value, this.top.value ?? this.history.end.value - mostRows + step));
	readonly to = computed(() => Math.min(this.history.end.value, this.from.value + mostRows));
	/** Where the rows ended when the reader left the end. */
	readonly left = signal(0);

	/** The first and the last row that can be seen. */
	private readonly seenFrom = signal(0);
	private readonly seenTo = signal(0);

	private element: HTMLElement | undefined;
	private anchor: { row: number; offset: number } | undefined;
	private scrollTop = 0;
	// Rows are added only on the side that the reader moves to, or two sides could take them from each other for ever.
	private direction = 0;
	private readonly history: History;
	private readonly loadEarlier: () => void;

	constructor(history: History, loadEarlier: () => void) {
		this.history = history;
		this.loadEarlier = loadEarlier;
	}

	/** Takes the element that scrolls, whose only child holds the rows. It returns what lets go of it. */
	attach(element: HTMLElement) {
		this.element = element;
		this.scrollTop = element.scrollTop;
		const sizes = new ResizeObserver(() => this.settle());
		sizes.observe(element);
		if (element.firstElementChild) sizes.observe(element.firstElementChild);
		const scrolled = () => this.settle();
		element.addEventListener("scroll", scrolled, { passive: true });
		return () => {
			sizes.disconnect();
			element.removeEventListener("scroll", scrolled);
			this.element = undefined;
		};
	}

	shows(row: number) {
		return row >= this.seenFrom.value && (this.following.value || row <= this.seenTo.value);
	}

	toEnd() {
		this.scrollTop = this.element?.scrollTop ?? 0;
		this.top.value = undefined;
		this.settle();
	}

	toRow(row: number) {
		batch(() => {
			this.hold();
			this.top.value = Math.max(this.history.first.peek(), row - step);
		});
		this.anchor = { row, offset: 48 };
		this.direction = 0;
		this.settle();
	}

	/** Stops following the end, as when the reader unfolds something in order to read it. */
	hold() {
		if (!this.following.peek() || !this.element) return;
		this.left.value = this.history.end.peek();
		this.top.value = this.from.peek();
		this.direction = 0;
		this.mark(this.element);
	}

	/** Runs after each scroll, and after each change of the rows or of their sizes, before that is painted. */
	settle() {
		const { element, anchor } = this;
		if (!element) return;
		const moved = element.scrollTop - this.scrollTop;
		// A browser also moves up when what it shows has shrunk, but then it is at the end.
		if (moved > 0 || (moved < 0 && gapBelow(element) >= atEnd)) {
			if (anchor) anchor.offset -= moved;
			if (moved < 0) this.hold();
			this.direction = moved;
		}
		const row = this.anchor && element.querySelector(`[data-row="${this.anchor.row}"]`);
		if (this.following.peek()) element.scrollTop = element.scrollHeight;
		else if (row && this.anchor) {
			const drift = offsetOf(row, element) - this.anchor.offset;
			if (Math.abs(drift) >= 1) element.scrollTop += drift;
		}
		this.scrollTop = element.scrollTop;
		const drawn = element.querySelector("[data-row]");
		if (drawn && numberOf(drawn) !== this.from.peek()) return; // it is called again when the right rows are there
		this.mark(element);
		this.extend(element);
	}

	/** Takes the first row in view as the one to keep still. */
	private mark(element: HTMLElement) {
		const { top, bottom } = element.getBoundingClientRect();
		const rows = [...element.querySelectorAll("[data-row]")];
		const first = rows.find((row) => row.getBoundingClientRect().bottom > top) ?? rows.at(-1);
		const last = rows.findLast((row) => row.getBoundingClientRect().top < bottom);
		this.anchor = first && { row: numberOf(first), offset: offsetOf(first, element) };
		this.seenFrom.value = numberOf(first);
		this.seenTo.value = numberOf(last);
	}

	private extend(element: HTMLElement) {
		const [first, end] = [this.history.first.peek(), this.history.end.peek()];
		const [from, to] = [this.from.peek(), this.to.peek()];
		const [above, below] = [element.scrollTop, gapBelow(element)];
		if (above < margin && from === first) this.loadEarlier();
		if (this.following.peek()) return;
		if (to === end && below < (this.direction > 0 ? nearEnd : atEnd)) this.top.value = undefined;
		else if (this.direction <= 0 && above < margin && from > first) this.top.value = Math.max(first, from - step);
		else if (this.direction > 0 && below < margin && to < end) this.top.value = from + step;
	}
}

const numberOf = (row?: Element) => Number(row?.getAttribute("data-row") ?? 0);
const gapBelow = (element: HTMLElement) => element.scrollHeight - element.scrollTop - element.clientHeight;
const offsetOf = (row: Element, within: Element) => row.getBoundingClientRect().top - within.getBoundingClientRect().top;
