import assert from "node:assert/strict";
import { test } from "node:test";
import { setImmediate } from "node:timers/promises";
import { Queue } from "../src/subagents/queue.ts";
import { seeded } from "./random.ts";

test("the places always belong to the earliest who have not left", async () => {
	for (let seed = 1; seed <= 100; seed++) {
		const random = seeded(seed);
		const limit = 1 + random(4);
		const queue = new Queue<number>(() => limit);
		let order: number[] = [];
		const pending = new Set<number>();
		for (let step = 0; step < 60; step++) {
			const holder = random(8);
			if (random(5) < 3) {
				if (!order.includes(holder)) order.push(holder);
				pending.add(holder);
				void queue.enter(holder).then(() => pending.delete(holder));
			} else {
				order = order.filter((other) => other !== holder);
				queue.leave(holder);
			}
			await setImmediate();
			const holders = [0, 1, 2, 3, 4, 5, 6, 7].filter((each) => queue.holds(each));
			assert.deepEqual(holders, order.slice(0, limit).sort(), `seed ${seed}`);
			assert.deepEqual([...pending], order.slice(limit), `seed ${seed}`);
		}
	}
});

test("a lower limit lets those who work finish", () => {
	let limit = 2;
	const queue = new Queue<string>(() => limit);
	for (const holder of ["a", "b", "c"]) void queue.enter(holder);
	limit = 1;
	queue.leave("a");
	assert.deepEqual([queue.holds("b"), queue.holds("c")], [true, false]);
	queue.leave("b");
	assert.ok(queue.holds("c"));
});
