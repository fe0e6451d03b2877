const newline = 10;

/** Returns a function that takes chunks and calls `online` with each whole line. A line of over `limit` bytes is dropped. */
export function lineSplitter(limit: number, online: (line: string) => void): (chunk: Buffer) => void {
	// One growing buffer, since a list of chunks would cost far more than its bytes when they come one by one.
	let held = Buffer.alloc(0);
	let size = 0;

	function hold(part: Buffer): void {
		const start = size;
		size += part.length;
		if (size > limit) return;
		if (size > held.length) held = Buffer.concat([held], Math.min(limit, 2 * size));
		part.copy(held, start);
	}

	return (chunk) => {
		let start = 0;
		for (let end = chunk.indexOf(newline); end >= 0; end = chunk.indexOf(newline, start)) {
			hold(chunk.subarray(start, end));
			const line = size > limit ? "" : held.toString("utf8", 0, size);
			held = Buffer.alloc(0);
			size = 0;
			start = end + 1;
			if (line) online(line);
		}
		hold(chunk.subarray(start));
	};
}
