const thinkingLevels = ["off", "minimal", "low", "medium", "high", "xhigh", "max"];

interface Named {
	provider: string;
	id: string;
}

/** A model, and how hard it thinks. With no level, pi's default holds. */
export interface Choice<M extends Named> {
	model: M;
	thinking: string | undefined;
}

export function fullName(model: Named): string {
	return `${model.provider}/${model.id}`;
}

/**
 * Finds the model that `wanted` names. Unlike pi's `--model`, it never guesses:
 * a near miss would send the work, and the bill, somewhere that nobody chose.
 */
export function chooseModel<M extends Named>(
	wanted: string | undefined,
	parent: Choice<M> | undefined,
	available: readonly M[],
): Choice<M> {
	if (wanted === undefined) {
		if (!parent) throw new Error("No model is selected. Name one in `model`, as provider/model.");
		return parent;
	}
	const thinking = thinkingLevels.find((level) => wanted.endsWith(`:${level}`));
	const name = thinking ? wanted.slice(0, -thinking.length - 1) : wanted;
	return { model: find(name, parent?.model.provider, available), thinking };
}

function find<M extends Named>(name: string, current: string | undefined, available: readonly M[]): M {
	const exact = available.find((model) => fullName(model) === name);
	if (exact) return exact;

	// An id may hold a slash, but what begins with a provider's name means that provider.
	const named = available.filter((model) => name.startsWith(`${model.provider}/`));
	const matches = available.filter((model) => model.id === name);
	if (named.length > 0 || matches.length === 0) {
		const nearby = available.filter((model) => model.provider === current);
		const hints = new Set([...matches, ...named, ...nearby, ...available].map(fullName));
		throw new Error(`The model "${name}" is not available. ${offer([...hints])}`);
	}

	const chosen = matches.find((model) => model.provider === current) ?? (matches.length === 1 ? matches[0] : undefined);
	if (chosen) return chosen;
	const providers = matches.map((model) => model.provider).join(", ");
	throw new Error(`The model "${name}" is offered by several providers: ${providers}. Name one, as provider/${name}.`);
}

function offer(names: string[]): string {
	const shown = 20;
	if (names.length === 0) return "No provider has credentials.";
	const more = names.length > shown ? `, and ${names.length - shown} more` : "";
	return `Leave \`model\` out to use your own, or name one of: ${names.slice(0, shown).join(", ")}${more}.`;
}
