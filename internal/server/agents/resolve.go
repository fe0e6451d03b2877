package agents

import (
	"encoding/json"

	"github.com/paddock/paddock/internal/server/model"
	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/wire"
)

// Get returns a version of an agent, or with 0 the latest. An agent is archived with all its versions.
func Get(tx *store.Tx, id string, version int) (*wire.Agent, error) {
	latest, err := store.Agents.Get(tx, id)
	if err != nil || version == 0 {
		return latest, err
	}
	agent, err := store.AgentVersions.Get(tx, store.AgentVersionID(id, version))
	if err != nil {
		return nil, err
	}
	agent.ArchivedAt = latest.ArchivedAt
	return agent, nil
}

type reference struct {
	Type    string `json:"type"`
	ID      string `json:"id"`
	Version *int   `json:"version"`
}

// ForSession resolves the field "agent" of a new session: an id, a reference or agent_with_overrides.
// The caller still checks the model's credential (Models.Check) and the skills.
func ForSession(tx *store.Tx, models *model.Models, canSearch bool, given json.RawMessage) (none wire.SessionAgent, err error) {
	var p struct {
		reference
		Overrides
	}
	switch kind, _ := wire.Variant(given, "agent"); kind {
	case "agent":
		err = wire.Decode(given, &p.reference, "agent")
	case "agent_with_overrides":
		err = wire.Decode(given, &p, "agent")
	default:
		_ = json.Unmarshal(given, &p.ID) // if it is no string, there is no ID
	}
	version := 0
	switch {
	case err != nil:
		return none, err
	case p.ID == "":
		return none, wire.Invalid("agent: must be an agent's ID, or an object with an id and the type agent or agent_with_overrides")
	case p.Version != nil:
		if version = *p.Version; version < 1 {
			return none, wire.Invalid("agent.version: must be at least 1")
		}
	}
	agent, err := Get(tx, p.ID, version)
	if err != nil {
		return none, err
	} else if agent.ArchivedAt != nil {
		return none, wire.Invalid("agent: %s is archived, and starts no more sessions", agent.ID)
	}
	p.CanSearch = canSearch
	err = p.apply(&agent.SessionAgent, models, "agent.")
	return agent.SessionAgent, err
}

// UpdateInSession applies the field "agent" of a session's update.
func UpdateInSession(agent wire.SessionAgent, canSearch bool, given json.RawMessage) (wire.SessionAgent, error) {
	e := Equipment{CanSearch: canSearch}
	err := wire.Decode(given, &e, "agent")
	if err == nil {
		err = e.equip(&agent, "agent.")
	}
	return agent, err
}
