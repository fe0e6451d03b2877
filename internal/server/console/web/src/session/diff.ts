export interface DiffLine {
	mark: " " | "-" | "+";
	text: string;
}

// Past this many pairs of lines, all that lies between the common start and the common end counts as changed.
const mostPairs = 250_000;

/** Every line of both texts, each marked as kept, removed or added. */
export function diffLines(before: string, after: string): DiffLine[] {
	const a = before === "" ? [] : before.split("\n");
	const b = after === "" ? [] : after.split("\n");
	if (a.at(-1) === "" && b.at(-1) === "") {
		a.pop();
		b.pop();
	}
	let head = 0;
	while (head < a.length && head < b.length && a[head] === b[head]) head++;
	let tail = 0;
	while (tail < Math.min(a.length, b.length) - head && a.at(-1 - tail) === b.at(-1 - tail)) tail++;
	return [
		...marked(" ", a.slice(0, head)),
		...align(a.slice(head, a.length - tail), b.slice(head, b.length - tail)),
		...marked(" ", a.slice(a.length - tail)),
	];
}

const marked = (mark: DiffLine["mark"], lines: string[]) => lines.map((text) => ({ mark, text }));

/** Keeps the longest run of lines that both have in the same order. */
function align(a: string[], b: string[]): DiffLine[] {
	if (a.length * b.length > mostPairs) return [...marked("-", a), ...marked("+", b)];
	const width = b.length + 1;
	const table = new Uint16Array((a.length + 1) * width);
	const common = (i: number, j: number) => table[i * width + j] ?? 0;
	for (let i = a.length - 1; i >= 0; i--) {
		for (let j = b.length - 1; j >= 0; j--) {
			table[i * width + j] = a[i] === b[j] ? common(i + 1, j + 1) + 1 : Math.max(common(i + 1, j), common(i, j + 1));
		}
	}
	const lines: DiffLine[] = [];
	let [i, j] = [0, 0];
	while (i < a.length && j < b.length) {
		if (a[i] === b[j]) {
			lines.push({ mark: " ", text: a[i++] ?? "" });
			j++;
		} else if (common(i + 1, j) >= common(i, j + 1)) lines.push({ mark: "-", text: a[i++] ?? "" });
		else lines.push({ mark: "+", text: b[j++] ?? "" });
	}
	return [...lines, ...marked("-", a.slice(i)), ...marked("+", b.slice(j))];
}
