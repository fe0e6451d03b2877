import { getAll, path, useLoad } from "../api/index.ts";
import { SelectAt } from "../forms/fields.tsx";
import { At } from "../forms/form.tsx";
import { type Doc, docsOf, replaced, textOf, without } from "../forms/json.ts";
import { href } from "../shell/router.ts";
import { type Skill, type SkillVersion, versionLabel } from "../skills/types.ts";
import { Button, Card, ErrorNotice } from "../ui/index.ts";
import { Item } from "./item.tsx";
import type { PartProps } from "./types.ts";

export function SkillFields({ draft, change }: PartProps) {
	const skills = useLoad((signal) => getAll<Skill>("/v1/skills", {}, signal), []);
	const used = docsOf(draft.skills);
	const free = skills.data?.find((skill) => !used.some((entry) => entry.skill_id === skill.id));
	const add = free && (
		<Button small icon="plus" onClick={() => change({ skills: [...used, { type: "custom", skill_id: free.id, version: "latest" }] })}>
			Add a skill
		</Button>
	);
	return (
		<Card title="Skills" actions={add}>
			<At path="skills">
				<p class="muted">
					Instructions and scripts that it reads when they apply.{" "}
					{skills.data?.length === 0 && (
						<>
							<a href={href("skills")}>Upload one</a> first. This form keeps your changes meanwhile.
						</>
					)}
				</p>
				<ErrorNotice error={skills.error} />
				{used.map((entry, i) => (
					<Item key={i} path={`skills[${i}]`} title={`Skill ${i + 1}`} onRemove={() => change({ skills: without(used, i) })}>
						<Choice
							at={`skills[${i}]`}
							entry={entry}
							skills={skills.data ?? []}
							change={(fields) => change({ skills: replaced(used, i, { ...entry, ...fields }) })}
						/>
					</Item>
				))}
			</At>
		</Card>
	);
}

function Choice({ at, entry, skills, change }: { at: string; entry: Doc; skills: Skill[]; change(fields: Doc): void }) {
	const id = textOf(entry.skill_id);
	const exists = skills.some((skill) => skill.id === id);
	const versions = useLoad(
		async (signal) => (exists ? getAll<SkillVersion>(path`/v1/skills/${id}/versions`, {}, signal) : []),
		[id, exists],
	);
	return (
		<div class="forms-pair">
			<SelectAt
				path={`${at}.skill_id`}
				label="Skill"
				value={id}
				options={skills.map((skill) => ({ value: skill.id, label: skill.display_name }))}
				onChange={(skill_id) => change({ skill_id, version: "latest" })}
			/>
			<SelectAt
				path={`${at}.version`}
				label="Version"
				value={textOf(entry.version) || "latest"}
				options={[
					{ value: "latest", label: "The latest, when a session starts" },
					...(versions.data ?? []).map((v) => ({ value: v.id, label: versionLabel(v) })),
				]}
				onChange={(version) => change({ version })}
			/>
		</div>
	);
}
