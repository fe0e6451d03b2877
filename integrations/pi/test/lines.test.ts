import assert from "node:assert/strict";
import { test } from "node:test";
import { lineSplitter } from "../src/subagents/lines.ts";
import { seeded } from "./random.ts";

test("lines come whole however they are cut, and only those over the limit are lost", () => {
	const letters = ["a", "é", "\u2028", "🐎"];
	for (let seed = 1; seed <= 300; seed++) {
		const random = seeded(seed);
		const lines = Array.from({ length: 10 }, () => Array.from({ length: 1 + random(12) }, () => letters[random(4)]).join(""));
		const bytes = Buffer.from(`${lines.join("\n")}\nunfinished`);
		const got: string[] = [];
		const feed = lineSplitter(16, (line) => got.push(line));
		for (let start = 0; start < bytes.length; ) {
			const end = start + 1 + random(30);
			feed(bytes.subarray(start, end));
			start = end;
		}
		assert.deepEqual(
			got,
			lines.filter((line) => Buffer.byteLength(line) <= 16),
			`seed ${seed}`,
		);
	}
});
