import assert from "node:assert/strict";
import { isUtf8 } from "node:buffer";
import { test } from "node:test";
import { asUtf8 } from "../src/tools/bytes.ts";
import { seeded } from "./random.ts";

test("any bytes come back from being edited as text", () => {
	const random = seeded(7);
	const pieces = ["a", "\r\n", "é", "€", "😀", "\ufeff", "\ufffd"].map((text) => Buffer.from(text));
	for (let round = 0; round < 2000; round++) {
		const piece = () => pieces[random(pieces.length + 3)]?.subarray(0, 1 + random(6)) ?? Buffer.of(random(256));
		const side = () => Buffer.concat(Array.from({ length: random(8) }, piece));
		const [before, after] = [side(), side()];
		const { valid, restore } = asUtf8(Buffer.concat([before, Buffer.from("<old>"), after]), "file");
		assert.ok(isUtf8(valid));
		assert.deepEqual(restore(valid.toString().replace("<old>", "néw")), Buffer.concat([before, Buffer.from("néw"), after]));
	}
});

test("a file that already has a borrowed character is edited only if it is UTF-8", () => {
	const text = Buffer.from("\u{10feff}");
	assert.deepEqual(asUtf8(text, "file").restore("\u{10feff}"), text);
	assert.throws(() => asUtf8(Buffer.concat([text, Buffer.of(0xff)]), "file"), /would damage it/);
});
