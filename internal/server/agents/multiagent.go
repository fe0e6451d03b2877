package agents

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"

	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/wire"
)

const mostInRoster = 20

type coordinatorParams struct {
	Type   string            `json:"type"`
	Agents []json.RawMessage `json:"agents"`
}

type multiagentParams struct {
	Type      string          `json:"type"`
	Advisor   json.RawMessage `json:"advisor"`
	Workflows json.RawMessage `json:"workflows"`
	Subagents *struct {
		Type       string                        `json:"type"`
		Inline     json.RawMessage               `json:"inline_agents"`
		Predefined wire.Field[[]json.RawMessage] `json:"predefined_agents"`
	} `json:"subagents"`
}

// ApplyMultiagent follows Apply. It pins each agent of the roster to a version.
func (p Params) ApplyMultiagent(tx *store.Tx, agent *wire.SessionAgent) (err error) {
	const at = "multiagent"
	if given := p.Multiagent.Value; given != nil {
		switch kind, _ := wire.Variant(given, at); kind {
		case wire.Coordinator:
			agent.Multiagent, err = readCoordinator(tx, given, agent)
		case wire.Multiagent20261001:
			agent.Multiagent, err = readMultiagent(tx, given, agent)
		default:
			err = wire.Invalid("%s.type: must be %s or %s", at, wire.Coordinator, wire.Multiagent20261001)
		}
	}
	if err != nil {
		return err
	}
	return checkDirector(agent, at)
}

func checkDirector(agent *wire.SessionAgent, at string) error {
	if agent.Multiagent != nil && runsOutside(agent) {
		return wire.Unsupported(at, "it needs the builtin runtime, in the fallbacks too; a harness's own subagents show as threads without it")
	}
	return nil
}

func runsOutside(agent *wire.SessionAgent) bool {
	return agent.Runtime.Outside() || slices.ContainsFunc(agent.Fallbacks, func(f wire.Fallback) bool { return f.Runtime.Outside() })
}

func readCoordinator(tx *store.Tx, given json.RawMessage, self *wire.SessionAgent) (*wire.Multiagent, error) {
	var p coordinatorParams
	if err := wire.Decode(given, &p, "multiagent"); err != nil {
		return nil, err
	} else if len(p.Agents) == 0 {
		return nil, wire.Invalid("multiagent.agents: must have 1 to %d entries", mostInRoster)
	}
	roster, err := readRoster(tx, p.Agents, self, "multiagent.agents")
	return &wire.Multiagent{Type: p.Type, Agents: roster}, err
}

// readMultiagent keeps what an update leaves out.
func readMultiagent(tx *store.Tx, given json.RawMessage, self *wire.SessionAgent) (_ *wire.Multiagent, err error) {
	const at = "multiagent.subagents"
	var p multiagentParams
	if err := wire.Decode(given, &p, "multiagent"); err != nil {
		return nil, err
	}
	if err := cmp.Or(mustBeDisabled(p.Advisor, "multiagent.advisor"), mustBeDisabled(p.Workflows, "multiagent.workflows")); err != nil {
		return nil, err
	}
	sub := wire.Subagents{Type: wire.Enabled, InlineAgents: &wire.Tagged{Type: wire.Enabled}, PredefinedAgents: []json.RawMessage{}}
	if was := self.Multiagent; was != nil && was.Subagents != nil && (p.Subagents == nil || p.Subagents.Type == was.Subagents.Type) {
		sub = *was.Subagents
	}
	switch given := p.Subagents; {
	case given == nil:
	case given.Type == wire.Disabled && given.Inline == nil && !given.Predefined.Set():
		sub = wire.Subagents{Type: wire.Disabled}
	case given.Type != wire.Enabled:
		return nil, wire.Invalid("%s.type: must be enabled, or disabled with no other field", at)
	default:
		if given.Inline != nil {
			inline, err := tagged(given.Inline, at+".inline_agents", wire.Enabled, wire.Disabled)
			if sub.InlineAgents = &inline; err != nil {
				return nil, err
			}
		}
		if given.Predefined.Given {
			sub.PredefinedAgents, err = readRoster(tx, given.Predefined.Value, self, at+".predefined_agents")
		}
	}
	off := &wire.Tagged{Type: wire.Disabled}
	return &wire.Multiagent{Type: p.Type, Subagents: &sub, Advisor: off, Workflows: off}, err
}

func mustBeDisabled(given json.RawMessage, at string) (err error) {
	if given != nil {
		_, err = tagged(given, at, wire.Disabled)
	}
	return err
}

func readRoster(tx *store.Tx, given []json.RawMessage, self *wire.SessionAgent, list string) ([]json.RawMessage, error) {
	if len(given) > mostInRoster {
		return nil, wire.Invalid("%s: at most %d are allowed", list, mostInRoster)
	}
	roster, seen := []json.RawMessage{}, map[string]bool{}
	for i, data := range given {
		at, agent := item(list, i), self
		id, version, err := readEntry(data, self.ID, at)
		switch {
		case err != nil:
			return nil, err
		case seen[id]:
			return nil, wire.Invalid("%s: that agent is in the list already", at)
		case id == self.ID && version != 0 && version != self.Version:
			return nil, wire.Invalid(`%s.version: an agent can start only its own version; use {"type":"self"}`, at)
		case id != self.ID:
			if agent, err = rosterAgent(tx, id, version, at); err != nil {
				return nil, err
			}
		}
		seen[id], roster = true, append(roster, referenceTo(agent))
	}
	return roster, nil
}

func readEntry(data json.RawMessage, self, at string) (id string, version int, err error) {
	var p reference
	switch kind, _ := wire.Variant(data, at); kind {
	case "self":
		return self, 0, wire.Decode(data, new(wire.Tagged), at)
	case "advisor":
		return "", 0, wire.Unsupported(at+".type advisor", "add an agent that has that model")
	case "agent":
		err = wire.Decode(data, &p, at)
	default:
		_ = json.Unmarshal(data, &p.ID) // if it is no string, there is no ID
	}
	switch {
	case err != nil:
	case p.ID == "":
		err = wire.Invalid("%s: must be an agent's ID, or an object of the type agent or self", at)
	case p.Version != nil:
		if version = *p.Version; version < 1 {
			err = wire.Invalid("%s.version: must be at least 1", at)
		}
	}
	return p.ID, version, err
}

func rosterAgent(tx *store.Tx, id string, version int, at string) (*wire.SessionAgent, error) {
	agent, err := Get(tx, id, version)
	switch missing, is := errors.AsType[*wire.Error](err); {
	case is:
		return nil, wire.Invalid("%s: %s", at, missing.Message)
	case err != nil:
		return nil, err
	case agent.ArchivedAt != nil:
		return nil, wire.Invalid("%s: %s is archived; take it off the list", at, id)
	case agent.Multiagent != nil:
		return nil, wire.Invalid("%s: %s has multiagent itself, and a thread can start no threads", at, id)
	case runsOutside(&agent.SessionAgent):
		return nil, wire.Unsupported(at, "a thread needs the builtin runtime, in its fallbacks too")
	}
	return &agent.SessionAgent, nil
}

func referenceTo(agent *wire.SessionAgent) json.RawMessage {
	data, _ := json.Marshal(reference{Type: "agent", ID: agent.ID, Version: &agent.Version}) // a string and a number always encode
	return data
}

// PinSelf makes an agent's entry in its own roster follow its version.
func PinSelf(agent *wire.SessionAgent) {
	var entries []json.RawMessage
	for _, entry := range agent.Multiagent.Roster() {
		if entry.ID == agent.ID {
			entry.Version = agent.Version
		}
		entries = append(entries, referenceTo(&entry))
	}
	if entries != nil {
		agent.Multiagent = agent.Multiagent.WithRoster(entries)
	}
}

// RosterOf returns the agents that a new session's agent may start, whole.
func RosterOf(tx *store.Tx, agent *wire.SessionAgent) ([]wire.SessionAgent, error) {
	roster := agent.Multiagent.Roster()
	for i, entry := range roster {
		if entry.ID == agent.ID {
			roster[i] = *agent
			continue
		}
		whole, err := rosterAgent(tx, entry.ID, entry.Version, "agent.multiagent")
		if err != nil {
			return nil, err
		}
		roster[i] = *whole
	}
	return roster, checkDirector(agent, "agent.multiagent")
}
