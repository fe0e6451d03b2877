import assert from "node:assert/strict";
import { test } from "node:test";
import { printable, splitWords } from "../src/text.ts";
import { forPi } from "../src/tools/results.ts";

test("what a terminal would obey or hide is spelled out", () => {
	assert.equal(printable("a\x1b[2J\r\x9b\u202e\u200b\tb\né"), "a\\u{1b}[2J\\u{d}\\u{9b}\\u{202e}\\u{200b}\tb\né");
});

test("quotes group words, and nothing expands", () => {
	assert.deepEqual(splitWords(`  "a b"c 'it"s' $HOME * ""`), ["a bc", 'it"s', "$HOME", "*", ""]);
	assert.throws(() => splitWords("it's"), /quote is not closed/);
});

test("a fix names pi's commands", () => {
	assert.equal(
		forPi("allow it with --network allowlist --allow a.test, or the profile: -p node; not --frob x"),
		"allow it with /paddock set network.mode allowlist and /paddock allow a.test, or the profile: /paddock set extends node; not --frob x",
	);
});
