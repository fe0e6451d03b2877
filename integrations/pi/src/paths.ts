import { realpathSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, resolve } from "node:path";
import { fileURLToPath } from "node:url";

export const sourceDir = real(dirname(fileURLToPath(import.meta.url)));
export const packageDir = dirname(sourceDir);

/** A path without links, or as given if it does not exist. */
export function real(path: string): string {
	try {
		return realpathSync(path);
	} catch {
		return path;
	}
}

export function within(path: string, dir: string): boolean {
	return path === dir || path.startsWith(dir.endsWith("/") ? dir : `${dir}/`);
}

/** Resolves a path that the user has written. */
export function fromUser(path: string, base: string): string {
	return resolve(base, path.replace(/^~(?=\/|$)/, homedir));
}

/** A path with each directory above it. A link at any of these decides where it leads. */
export function ancestry(path: string): string[] {
	return dirname(path) === path ? [] : [path, ...ancestry(dirname(path))];
}
