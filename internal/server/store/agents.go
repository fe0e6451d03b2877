package store

import (
	"strconv"

	"github.com/paddock/paddock/internal/server/wire"
)

// Agents holds the latest version of each agent.
var Agents = Kind[wire.Agent]{"agent", func(a *wire.Agent) Index {
	return Index{ID: a.ID, Created: a.CreatedAt, Archived: a.ArchivedAt != nil}
}}

// AgentVersions holds every version as it was made, under AgentVersionID.
var AgentVersions = Kind[wire.Agent]{"agent version", func(a *wire.Agent) Index {
	return Index{ID: AgentVersionID(a.ID, a.Version), Parent: a.ID, Created: a.UpdatedAt}
}}

// AgentVersionID names one version of an agent.
func AgentVersionID(id string, version int) string { return id + "@" + strconv.Itoa(version) }

// Environments holds the environments.
var Environments = Kind[wire.Environment]{"environment", func(e *wire.Environment) Index {
	return Index{ID: e.ID, Created: e.CreatedAt, Archived: e.ArchivedAt != nil}
}}
