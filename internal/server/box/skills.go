package box

import (
	"cmp"
	"errors"
	"slices"

	"github.com/paddock/paddock/internal/server/blob"
	"github.com/paddock/paddock/internal/server/skills"
	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/wire"
)

// heldSkill is a session's own use of a version, which outlasts the skill.
type heldSkill struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	Blob        string `json:"blob"`
}

type sessionSkills struct {
	Session string      `json:"session_id"`
	Skills  []heldSkill `json:"skills"`
}

var heldSkills = store.Kind[sessionSkills]{Name: "session_skills", Index: func(s *sessionSkills) store.Index {
	return store.Index{ID: s.Session, Parent: s.Session, Created: wire.Now()}
}}

// CheckSkills checks an agent's skills, and returns them with "latest" for a missing version. It is never nil.
func CheckSkills(tx *store.Tx, refs []wire.AgentSkill, at string) ([]wire.AgentSkill, error) {
	_, err := skills.Resolve(tx, refs, at)
	checked := append([]wire.AgentSkill{}, refs...)
	for i := range checked {
		checked[i].Version = cmp.Or(checked[i].Version, skills.Latest)
	}
	return checked, err
}

// PinSkills gives a new session its agent's skills, and returns them with a version's ID for "latest". It is never nil.
func PinSkills(tx *store.Tx, session string, refs []wire.AgentSkill, at string) ([]wire.AgentSkill, error) {
	versions, err := skills.Resolve(tx, refs, at)
	if err != nil || len(refs) == 0 {
		return []wire.AgentSkill{}, err
	}
	pinned, held := slices.Clone(refs), &sessionSkills{Session: session}
	for i, version := range versions {
		if err := blob.Hold(tx, version.Blob); err != nil {
			return nil, err
		}
		pinned[i].Version, held.Skills = version.ID, append(held.Skills, heldSkill{version.Name, version.Description, version.Blob})
	}
	return pinned, heldSkills.Put(tx, held)
}

func skillsOf(tx *store.Tx, session string) ([]heldSkill, error) {
	held, err := heldSkills.Find(tx, session)
	if held == nil {
		return nil, err
	}
	return held.Skills, err
}

func (m *Manager) forgetSkills(tx *store.Tx, session string) error {
	held, err := skillsOf(tx, session)
	for _, skill := range held {
		err = errors.Join(err, m.config.Blobs.Release(tx, skill.Blob))
	}
	return errors.Join(err, heldSkills.DeleteAll(tx, session))
}
