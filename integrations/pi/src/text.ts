/** Controls, and the invisible characters that reorder or hide text. Newlines and tabs are not among them. */
const unprintable = /(?![\n\t])[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu;

/** Makes text from a model or a sandbox safe for a terminal, with nothing in it hidden. */
export function printable(text: string): string {
	return text.replace(unprintable, (found) => `\\u{${found.codePointAt(0)?.toString(16)}}`);
}

export function messageOf(error: unknown): string {
	return error instanceof Error ? error.message : String(error);
}

/** Splits a command's arguments at blanks. Quotes group, and nothing expands. */
export function splitWords(line: string): string[] {
	if (/["']/.test(line.replace(/"[^"]*"|'[^']*'/g, ""))) {
		throw new Error("a quote is not closed\nput a word that holds one kind of quote inside the other kind");
	}
	return (line.match(/(?:"[^"]*"|'[^']*'|[^\s"'])+/g) ?? []).map((word) => word.replace(/"([^"]*)"|'([^']*)'/g, "$1$2"));
}
