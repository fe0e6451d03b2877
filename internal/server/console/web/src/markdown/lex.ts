import { Lexer, type Token, Tokenizer } from "marked";

class Bounded extends Tokenizer {
	/** Short rows are filled up, so a few kilobytes could make millions of cells. A table with more cells than characters stays text. */
	override table(source: string) {
		const raw = this.rules.block.table.exec(source)?.[0] ?? "";
		const lines = raw.trimEnd().split("\n");
		const columns = lines[1]?.match(/-+/g)?.length ?? 0;
		return columns * (lines.length - 1) > raw.length ? undefined : super.table(source);
	}
}

function lex(text: string): Token[] {
	try {
		return new Lexer({ gfm: true, breaks: true, tokenizer: new Bounded() }).lex(text);
	} catch {
		return [literal(text)]; // it is nested too deeply for the stack
	}
}

const literal = (raw: string): Token => ({ type: "html", block: true, pre: false, raw, text: raw });

/** Splits a text that may grow at its end, without reading again the blocks that more text cannot change. */
export class GrowingText {
	private settled: Token[] = [];
	private source = "";

	lex(whole: string): Token[] {
		const text = whole.replace(/\r\n?/g, "\n");
		// A link's definition counts anywhere in the text.
		if (!text.startsWith(this.source) || /^ {0,3}\[[^\]\n]+\]:/m.test(text)) [this.settled, this.source] = [[], ""];
		const fresh = lex(text.slice(this.source.length));
		const all = [...this.settled, ...fresh];
		// The last block may yet turn out to be part of the one before it, with a blank line in between.
		for (const token of fresh.slice(0, -3)) {
			if (!text.startsWith(token.raw, this.source.length)) break;
			this.settled.push(token);
			this.source += token.raw;
		}
		return all;
	}
}

const named: Record<string, string> = {
	amp: "&",
	lt: "<",
	gt: ">",
	quot: '"',
	apos: "'",
	nbsp: "\u00a0",
	copy: "©",
	times: "×",
	ndash: "–",
	mdash: "—",
	hellip: "…",
	larr: "←",
	rarr: "→",
};

/** Knows numbers and the common names. The browser's own table can be reached only by parsing HTML. */
export const decodeEntities = (text: string): string =>
	text.replace(/&(?:#(\d{1,7}|x[\da-f]{1,6})|([a-z]+));/gi, (whole, number?: string, name = "") => {
		if (!number) return (Object.hasOwn(named, name) && named[name]) || whole;
		const code = Number(`0${number}`);
		return code > 0 && code <= 0x10ffff ? String.fromCodePoint(code) : whole;
	});
