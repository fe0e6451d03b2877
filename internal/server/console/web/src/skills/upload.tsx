import "./skills.css";
import { useState } from "preact/hooks";
import { path, post } from "../api/index.ts";
import { TextAt } from "../forms/fields.tsx";
import { At, FieldsDialog } from "../forms/form.tsx";
import { PickButton } from "../forms/parts.tsx";
import { formatBytes, plural, toast, Visible } from "../ui/index.ts";

const mostFiles = 1000;
const mostBytes = 30 << 20;
const mostListed = 100;

const pathOf = (file: File) => file.webkitRelativePath || file.name;
/** What lies in a folder unseen. A repository's history and .env may hold secrets. */
const stray = /\/(\.git|\.DS_Store|\.env(\.[^/]*)?|__pycache__)(\/|$)/;

/** Makes a skill, or a version of the one that it is given. */
export function UploadSkill({ skill, onDone, onClose }: { skill?: string; onDone(id: string): void; onClose(): void }) {
	const [picked, setPicked] = useState<File[]>([]);
	const [name, setName] = useState("");
	const files = picked.filter((file) => !stray.test(pathOf(file))).sort((a, b) => pathOf(a).localeCompare(pathOf(b)));
	const size = files.reduce((sum, file) => sum + file.size, 0);
	const leftOut = [...new Set(picked.flatMap((file) => stray.exec(pathOf(file))?.[1] ?? []))];
	async function upload() {
		if (files.length === 0) throw new Error("files: choose a folder or an archive first.");
		// A browser may show the server's early refusal of a large body as a lost connection.
		if (files.length > mostFiles || size > mostBytes)
			throw new Error(`files: a skill may have at most ${plural(mostFiles, "file")} and ${formatBytes(mostBytes)}.`);
		const form = new FormData();
		if (name) form.append("display_name", name);
		for (const file of files) form.append("files[]", file, pathOf(file));
		const { id } = await post<{ id: string }>(skill ? path`/v1/skills/${skill}/versions` : "/v1/skills", form);
		toast(skill ? "The version is uploaded." : "The skill is uploaded.");
		onDone(id);
	}
	const pick = (chosen: File[]) => chosen.length > 0 && setPicked(chosen);
	return (
		<FieldsDialog title={skill ? "Upload a new version" : "Upload a skill"} submit="Upload" onSubmit={upload} onClose={onClose}>
			<p class="muted">
				It needs a <code>SKILL.md</code> that starts with a <code>name</code> and a <code>description</code>, in YAML between two lines of{" "}
				<code>---</code>.
			</p>
			<At path="files">
				<div class="row">
					<PickButton icon="folder" folder onPick={pick}>
						Choose a folder
					</PickButton>
					<PickButton icon="archive" accept=".zip,.skill,.md" onPick={pick}>
						Choose a zip archive
					</PickButton>
				</div>
				{picked.length > 0 && (
					<div class="stack tight">
						{/* biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls */}
						<ul class="skills-files mono" aria-label="Chosen files" tabIndex={0}>
							{files.slice(0, mostListed).map((file) => (
								<li key={pathOf(file)}>
									<Visible text={pathOf(file)} />
								</li>
							))}
							{files.length > mostListed && <li>and {files.length - mostListed} more</li>}
						</ul>
						<p class="muted small">
							{plural(files.length, "file")}, {formatBytes(size)}. {leftOut.length > 0 && `Left out: ${leftOut.sort().join(", ")}`}
						</p>
					</div>
				)}
			</At>
			{!skill && (
				<TextAt path="display_name" label="Display name" optional hint="By default, the name in SKILL.md" value={name} onChange={setName} />
			)}
		</FieldsDialog>
	);
}
