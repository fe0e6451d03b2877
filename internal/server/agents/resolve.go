// Package agents turns what a client says of an agent into the agent, with every default filled in.
package agents

import (
	"encoding/json"
	"errors"

	"github.com/paddock/paddock/internal/server/model"
	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/wire"
)

// ForSession resolves the field "agent" of a new session: an id, a reference or agent_with_overrides.
// The caller still checks the model's credential (Models.Check) and the skills.
func ForSession(tx *store.Tx, models *model.Models, given json.RawMessage) (wire.SessionAgent, error) {
	return wire.SessionAgent{}, errors.New("not written yet")
}

// UpdateInSession applies the field "agent" of a session's update.
func UpdateInSession(agent wire.SessionAgent, given json.RawMessage) (wire.SessionAgent, error) {
	return agent, errors.New("not written yet")
}
