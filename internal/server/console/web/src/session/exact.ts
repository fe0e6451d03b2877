// JSON whose numbers keep their digits, since a person may approve them. Some browsers that we serve lack JSON.rawJSON.

// A number passes through JSON as a string with this start, which no text can guess.
const mark = `digits-${crypto.getRandomValues(new Uint32Array(4)).join("-")}:`;
const marked = new RegExp(`"${mark}([^"]*)"`, "g");

/** A number that a double would change. */
class Digits {
	private readonly marked: string;

	constructor(marked: string) {
		this.marked = marked;
	}

	toJSON() {
		return this.marked;
	}
}

/** JSON.parse, for showExactly. */
export function parseExactly<T>(text: string): T {
	if (!/[:,[]\s*-?(?:[\d.]{16}|[\d.]+[eE])/.test(text)) return JSON.parse(text);
	let inString = false;
	const kept = text.replace(/\\.|"|-?\d[\d.eE+-]*/g, (token) => {
		if (token === '"') inString = !inString;
		return inString || token === '"' || String(Number(token)) === token ? token : `"${mark}${token}"`;
	});
	const whole = JSON.parse(kept);
	// A reviver would run out of stack on what is deeply nested, and the transcript would never load.
	for (const left = [whole]; left.length > 0; ) {
		const parent = left.pop();
		for (const [name, value] of Object.entries(parent)) {
			if (typeof value === "string" && value.startsWith(mark)) parent[name] = new Digits(value);
			else if (typeof value === "object" && value !== null) left.push(value);
		}
	}
	return whole;
}

/** Indented JSON, with each number as parseExactly has read it. */
export const showExactly = (value: unknown): string => JSON.stringify(value, null, 2).replace(marked, "$1");
