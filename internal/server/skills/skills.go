// Package skills checks uploaded skills, and keeps them with their versions.
package skills

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/paddock/paddock/internal/server/blob"
	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/wire"
)

// Latest stands for a skill's newest version.
const Latest = "latest"

// Custom is the source of every skill here.
const Custom = "custom"

// mostInAgent bounds an agent's skills, each of which is a mount or two.
const mostInAgent = 64

// Version is a version, with its archive.
type Version struct {
	wire.SkillVersion
	Blob string `json:"blob"`
}

// The stored kinds.
var (
	Skills   = store.Kind[wire.Skill]{Name: "skill", Index: func(s *wire.Skill) store.Index { return store.Index{ID: s.ID, Created: s.CreatedAt} }}
	Versions = store.Kind[Version]{Name: "skill_version", Index: func(v *Version) store.Index {
		return store.Index{ID: v.ID, Parent: v.SkillID, Created: v.CreatedAt}
	}}
)

// Find returns a skill's version, by its ID or as Latest, or a 404.
func Find(tx *store.Tx, skillID, id string) (*Version, error) {
	skill, err := Skills.Get(tx, skillID)
	if err != nil {
		return nil, err
	}
	if id == Latest {
		id = skill.LatestVersionID
	}
	version, err := Versions.Get(tx, id)
	if err == nil && version.SkillID != skillID {
		return nil, wire.NotFound(Versions.Name, id)
	}
	return version, err
}

// AddVersion makes a packed draft a skill's latest version, and stores the skill.
func AddVersion(tx *store.Tx, skill *wire.Skill, about About, packed *blob.Draft) (wire.SkillVersion, error) {
	version := wire.SkillVersion{
		ID: wire.NewID("skillver"), Type: "skill_version", SkillID: skill.ID, Name: about.Name, Description: about.Description, CreatedAt: wire.Now(),
	}
	if skill.LatestVersionID != "" {
		if earlier, err := Versions.Get(tx, skill.LatestVersionID); err != nil {
			return version, err
		} else if earlier.Name != about.Name {
			return version, wire.Invalid("files: this skill's name is %q and cannot change, but the upload's is %q", earlier.Name, about.Name)
		}
	}
	if err := packed.Keep(tx); err != nil {
		return version, err
	}
	skill.LatestVersionID, skill.UpdatedAt = version.ID, version.CreatedAt
	return version, errors.Join(Versions.Put(tx, &Version{version, packed.ID}), Skills.Put(tx, skill))
}

// DeleteVersion deletes any version but a skill's only one, and returns its ID.
func DeleteVersion(tx *store.Tx, blobs *blob.Store, skillID, id string) (string, error) {
	version, err := Find(tx, skillID, id)
	if err != nil {
		return "", err
	}
	if err := Versions.Delete(tx, version.ID); err != nil {
		return "", err
	}
	left, _, err := Versions.List(tx, store.Query{Parent: skillID, Limit: 1})
	if err != nil {
		return "", err
	} else if len(left) == 0 {
		return "", wire.Invalid("version: a skill holds at least one version, and this is its last; delete the skill instead")
	}
	skill, err := Skills.Get(tx, skillID)
	if err != nil {
		return "", err
	}
	skill.LatestVersionID, skill.UpdatedAt = left[0].ID, wire.Now()
	return version.ID, errors.Join(Skills.Put(tx, skill), blobs.Release(tx, version.Blob))
}

// Delete deletes a skill with all its versions.
func Delete(tx *store.Tx, blobs *blob.Store, id string) error {
	if err := Skills.Delete(tx, id); err != nil {
		return err
	}
	versions, _, err := Versions.List(tx, store.Query{Parent: id})
	for _, version := range versions {
		err = errors.Join(err, blobs.Release(tx, version.Blob))
	}
	return errors.Join(err, Versions.DeleteAll(tx, id))
}

// Resolve returns the versions that an agent's skills stand for now. at is the list's path.
func Resolve(tx *store.Tx, refs []wire.AgentSkill, at string) ([]*Version, error) {
	if len(refs) > mostInAgent {
		return nil, wire.Invalid("%s: may have at most %d entries", at, mostInAgent)
	}
	var versions []*Version
	taken := map[string]bool{}
	for i, ref := range refs {
		at := fmt.Sprintf("%s[%d]", at, i)
		switch {
		case ref.Type == "anthropic":
			return nil, wire.Unsupported(at+".type", `"anthropic" skills are not here; upload the skill, and use "custom"`)
		case ref.Type != Custom:
			return nil, wire.Invalid(`%s.type: must be "custom"`, at)
		case ref.SkillID == "":
			return nil, wire.Invalid("%s.skill_id: is required", at)
		}
		version, err := Find(tx, ref.SkillID, cmp.Or(ref.Version, Latest))
		if err != nil {
			return nil, err
		} else if taken[version.Name] {
			return nil, wire.Invalid("%s: another of the skills is also named %q, and each needs a directory of its own", at, version.Name)
		}
		taken[version.Name] = true
		versions = append(versions, version)
	}
	return versions, nil
}
