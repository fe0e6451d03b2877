import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { getAgentDir, getPackageDir } from "@earendil-works/pi-coding-agent";
import { packageDir, real, sourceDir } from "../paths.ts";

export const ownExtension = join(sourceDir, "paddock.ts");

/** The command that starts this very pi. */
export function piCommand(): [string, ...string[]] {
	if (process.versions.bun) return [process.execPath];
	const { bin } = JSON.parse(readFileSync(join(getPackageDir(), "package.json"), "utf8")) as { bin: { pi: string } };
	return [process.execPath, real(join(getPackageDir(), bin.pi))];
}

/** Where pi keeps the fd and ripgrep that it has downloaded, if it has. */
export function toolsDir(): string | undefined {
	return [real(join(getAgentDir(), "bin"))].find(existsSync);
}

/** The host's files that make up a child's pi. A sandbox has the system's libraries already, or its image's. */
export function programPaths(): string[] {
	const { sharedObjects = [] } = (process.report?.getReport() ?? {}) as { sharedObjects?: string[] };
	const libraries = sharedObjects.filter((path) => path.startsWith("/") && !/^\/(usr\/)?lib|\.node$/.test(path) && existsSync(path));
	// Its dependencies may lie beside it.
	const pi = real(getPackageDir()).replace(/(\/node_modules)\/.*/, "$1");
	return [process.execPath, ...libraries, pi, packageDir, toolsDir() ?? []].flat();
}
