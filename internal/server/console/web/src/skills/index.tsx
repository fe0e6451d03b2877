import { useState } from "preact/hooks";
import { can, usePaged } from "../api/index.ts";
import { NoSuchPage } from "../forms/parts.tsx";
import { type AreaProps, href, navigate } from "../shell/router.ts";
import { Button, type Column, Empty, Load, Page, Pager, Table, Time } from "../ui/index.ts";
import { SkillPage } from "./detail.tsx";
import type { Skill } from "./types.ts";
import { UploadSkill } from "./upload.tsx";

export function Skills({ rest: [id, view] }: AreaProps) {
	if (view) return <NoSuchPage />;
	return id ? <SkillPage key={id} id={id} /> : <SkillList />;
}

const columns: Column<Skill>[] = [
	{ title: "Name", cell: (skill) => skill.display_name },
	{ title: "ID", minor: true, cell: (skill) => <span class="mono muted">{skill.id}</span> },
	{ title: "Changed", cell: (skill) => <Time at={skill.updated_at} /> },
];

function SkillList() {
	const skills = usePaged<Skill>("/v1/skills");
	const [uploading, setUploading] = useState(false);
	const upload = can("member") && (
		<Button variant="primary" icon="upload" onClick={() => setUploading(true)}>
			Upload a skill
		</Button>
	);
	return (
		<Page title="Skills" description="Folders of instructions and scripts, which an agent reads when they apply." actions={upload}>
			<Load from={skills}>
				{(rows) =>
					rows.length === 0 ? (
						<Empty icon="skill" title="No skills yet">
							{upload ? "Upload a folder with a SKILL.md in it, and then add it to an agent." : "A member or an admin can upload one."}
						</Empty>
					) : (
						<Table label="Skills" columns={columns} rows={rows} rowKey={(skill) => skill.id} href={(skill) => href("skills", skill.id)} />
					)
				}
			</Load>
			<Pager of={skills} />
			{uploading && <UploadSkill onDone={(id) => navigate(href("skills", id))} onClose={() => setUploading(false)} />}
		</Page>
	);
}
