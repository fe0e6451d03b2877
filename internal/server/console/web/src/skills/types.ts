export interface Skill {
	id: string;
	display_name: string;
	latest_version_id: string;
	created_at: string;
	updated_at: string;
}

export interface SkillVersion {
	id: string;
	skill_id: string;
	name: string;
	description: string;
	created_at: string;
}

const moment = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

/** A version has no number. */
export const versionLabel = (version: SkillVersion) => `${moment.format(new Date(version.created_at))} (…${version.id.slice(-6)})`;
