package wire

import "time"

// Skill is a named series of versions.
type Skill struct {
	ID              string      `json:"id"`
	Type            string      `json:"type"`
	DisplayName     string      `json:"display_name"`
	LatestVersionID string      `json:"latest_version_id"`
	Source          SkillSource `json:"source"`
	CreatedAt       time.Time   `json:"created_at"`
	UpdatedAt       time.Time   `json:"updated_at"`
}

// SkillSource is always custom here.
type SkillSource struct {
	Type string `json:"type"`
}

// SkillVersion is one upload of a skill's files.
type SkillVersion struct {
	ID          string    `json:"id"`
	Type        string    `json:"type"`
	SkillID     string    `json:"skill_id"`
	Name        string    `json:"name"`
	Description string    `json:"description"`
	CreatedAt   time.Time `json:"created_at"`
}

// SkillVersionUpload describes the form of a new version.
type SkillVersionUpload struct {
	Files [][]byte `json:"files"`
}

// SkillUpload describes the form of a new skill.
type SkillUpload struct {
	SkillVersionUpload
	DisplayName string `json:"display_name"`
}
