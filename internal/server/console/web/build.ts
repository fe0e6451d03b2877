// Builds ../dist, or the directory that is named. The same sources and lockfile give the same bytes.
import { copyFileSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { build } from "esbuild";

const out = resolve(process.argv[2] ?? join(import.meta.dirname, "../dist"));
process.chdir(import.meta.dirname);

const { metafile, outputFiles } = await build({
	absWorkingDir: import.meta.dirname,
	entryPoints: { console: "./src/main.tsx" },
	outdir: out,
	write: false,
	bundle: true,
	minify: true,
	format: "esm",
	target: ["chrome116", "firefox124", "safari17.4"],
	preserveSymlinks: true,
	legalComments: "none",
	banner: { js: "/* The licences of the libraries in this file are in licenses.txt, beside it. */" },
	metafile: true,
	logLevel: "warning",
});

/** The licence of each library that has code in the bundle. */
function licences(): string {
	const libraries = Object.keys(metafile.inputs).flatMap((path) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(path) ?? []);
	const texts = [...new Set(libraries)].sort().map((dir) => {
		const { name, version } = JSON.parse(readFileSync(join(dir, "package.json"), "utf8")) as { name: string; version: string };
		const file = readdirSync(dir).find((entry) => /^licen[cs]e/i.test(entry));
		if (!file) throw new Error(`${name} is bundled, but has no licence file`);
		return `${name} ${version}\n\n${readFileSync(join(dir, file), "utf8").trim()}\n`;
	});
	return ["Paddock's console contains these libraries.\n", ...texts].join(`\n${"-".repeat(80)}\n\n`);
}

mkdirSync(out, { recursive: true });
for (const file of outputFiles) writeFileSync(file.path, file.contents);
for (const name of readdirSync("static")) copyFileSync(join("static", name), join(out, name));
writeFileSync(join(out, "licenses.txt"), licences());
