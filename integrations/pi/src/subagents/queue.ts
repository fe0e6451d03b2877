interface Turn {
	granted: Promise<void>;
	grant(): void;
}

/** Lets a limited number of holders work at once, in the order in which they asked. */
export class Queue<Holder> {
	readonly #limit: () => number;
	readonly #active = new Set<Holder>();
	readonly #line = new Map<Holder, Turn>();

	/** `limit` is asked each time, because a setting can change it. */
	constructor(limit: () => number) {
		this.#limit = limit;
	}

	/** Resolves when `holder` has a place, or has left the line. Asking twice keeps its position. */
	enter(holder: Holder): Promise<void> {
		if (this.#active.has(holder)) return Promise.resolve();
		let turn = this.#line.get(holder);
		if (!turn) {
			let grant = () => {};
			const granted = new Promise<void>((resolve) => {
				grant = resolve;
			});
			turn = { granted, grant };
			this.#line.set(holder, turn);
			this.#admit();
		}
		return turn.granted;
	}

	/** Gives up a place, or a position in the line. */
	leave(holder: Holder): void {
		this.#active.delete(holder);
		this.#line.get(holder)?.grant();
		this.#line.delete(holder);
		this.#admit();
	}

	holds(holder: Holder): boolean {
		return this.#active.has(holder);
	}

	#admit(): void {
		for (const [holder, turn] of this.#line) {
			if (this.#active.size >= this.#limit()) return;
			this.#line.delete(holder);
			this.#active.add(holder);
			turn.grant();
		}
	}
}
