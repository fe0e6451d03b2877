import { closeSync, openSync } from "node:fs";
import { connect, type Socket } from "node:net";
import { basename, dirname } from "node:path";

const mostRequest = 16 << 20;

/** One call of the control API. Some methods go on sending lines after their result. */
export interface Stream<Result, Line> {
	result: Result;
	/** Ends when the connection does, however that happens. */
	lines: AsyncIterable<Line>;
	send(line: unknown): void;
	/** Closes this side only. */
	end(): void;
	close(): void;
}

export async function open<Result, Line = never>(socket: string, method: string, params?: unknown): Promise<Stream<Result, Line>> {
	const request = Buffer.from(`${JSON.stringify({ version: 1, method, params })}\n`);
	if (request.length > mostRequest) {
		throw new Error(`that is more than the ${mostRequest >> 20} MiB that one call to the sandbox can carry\ndo it in parts, or with bash`);
	}
	const connection = await dial(socket);
	connection.write(request);
	const lines = readLines(connection);
	const reply = (await lines.next()).value as { result: Result; error?: string } | undefined;
	if (!reply || reply.error) {
		connection.destroy();
		throw new Error(reply?.error ?? "the sandbox has stopped answering\nstart it again with /paddock on");
	}
	return {
		result: reply.result,
		lines: lines as AsyncIterable<Line>,
		send: (line) => connection.write(`${JSON.stringify(line)}\n`),
		end: () => connection.end(),
		close: () => connection.destroy(),
	};
}

export async function call<Result>(socket: string, method: string, params?: unknown): Promise<Result> {
	const stream = await open<Result>(socket, method, params);
	stream.close();
	return stream.result;
}

async function dial(path: string): Promise<Socket> {
	let dir: number | undefined;
	try {
		// A socket's address holds only about 100 bytes.
		if (Buffer.byteLength(path) >= 100 && process.platform === "linux") dir = openSync(dirname(path), "r");
		const address = dir === undefined ? path : `/proc/self/fd/${dir}/${basename(path)}`;
		return await new Promise((resolve, reject) => {
			const connection = connect(address, () => resolve(connection)).on("error", reject);
		});
	} catch (cause) {
		throw new Error(`the sandbox is not running (${(cause as NodeJS.ErrnoException).code})\nstart it again with /paddock on`);
	} finally {
		if (dir !== undefined) closeSync(dir);
	}
}

async function* readLines(connection: Socket): AsyncGenerator<unknown, undefined> {
	let partial = "";
	try {
		for await (const chunk of connection.setEncoding("utf8") as AsyncIterable<string>) {
			const [first, ...rest] = chunk.split("\n");
			const lines = [partial + first, ...rest];
			partial = lines.pop() ?? "";
			for (const line of lines) yield JSON.parse(line);
		}
	} catch {
		// A broken connection is one that has ended, and each caller knows what that means.
	}
}
