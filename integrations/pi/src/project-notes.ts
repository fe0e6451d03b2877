import { constants } from "node:fs";
import { open } from "node:fs/promises";
import { homedir } from "node:os";
import { dirname } from "node:path";
import { getAgentDir } from "@earendil-works/pi-coding-agent";
import { real, within } from "./paths.ts";
import type { Session, State } from "./session.ts";
import { readWhole } from "./tools/bytes.ts";

interface Note {
	path: string;
	content: string;
}

/**
 * pi reads AGENTS.md on the host and follows links. So an earlier sandbox could have made it
 * a link to any file of the user's, for the model to read.
 */
export class ProjectNotes {
	readonly #session: Session;
	readonly #known = new Map<string, Note | undefined>();

	constructor(session: Session) {
		this.#session = session;
	}

	/** Returns the notes as read without following a link on the host. */
	async vouchFor(notes: Note[], state: State): Promise<Note[]> {
		if (state.kind === "off" || state.kind === "enclosed") return notes;
		const sound: Note[] = [];
		for (const note of notes) {
			// A directory above the workspace may have been another session's.
			const dir = real(dirname(note.path));
			const usersOwn = dir === real(getAgentDir()) || within(real(homedir()), dir);
			const read = usersOwn && !within(dir, this.#session.workspace) ? note : await this.#reread(note, state);
			if (read) sound.push(read);
		}
		return sound;
	}

	async #reread(note: Note, state: State): Promise<Note | undefined> {
		const key = `${note.path}\0${note.content}`;
		if (this.#known.has(key)) return this.#known.get(key);
		const bytes = await readPlain(note.path).catch(() =>
			state.kind === "on" ? readWhole(state.box, note.path).catch(() => {}) : undefined,
		);
		const read = bytes ? { path: note.path, content: new TextDecoder().decode(bytes) } : undefined;
		if (state.kind !== "on") return read;
		if (!read) {
			const fix = "if you made that link, show its target with /paddock mount PATH, and run /reload";
			this.#session.tell(
				`${note.path} is left out of the prompt, because it leads to a file that the sandbox cannot read\n${fix}`,
				"warning",
			);
		}
		this.#known.set(key, read);
		return read;
	}
}

async function readPlain(path: string): Promise<Buffer> {
	const file = await open(path, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
	try {
		return await file.readFile();
	} finally {
		await file.close();
	}
}
