package runner

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"

	"github.com/paddock/paddock/internal/server/agents"
	"github.com/paddock/paddock/internal/server/box"
	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/wire"
)

// draftRoster checks the models of the agents that a new session may start, as Draft does its own.
func (r *Runner) draftRoster(ctx context.Context, workspace string, d *Draft) error {
	if d.agent.Multiagent == nil {
		return nil
	}
	err := r.DB.Read(ctx, workspace, func(tx *store.Tx) (err error) {
		d.roster, err = agents.RosterOf(tx, &d.agent)
		return err
	})
	if err != nil {
		return err
	}
	for _, agent := range d.roster {
		err := agents.CheckModels(ctx, r.Models, agent)
		if err == nil && r.Config.Workspace(workspace).SpendingCapUSD != nil {
			err = r.Models.Priced(agent.Model.ID)
		} else if err == nil {
			err = r.checkBudget(d.params.Budget, agent)
		}
		if refusal, is := errors.AsType[*wire.Error](err); is && refusal.Status == http.StatusBadRequest {
			return wire.Invalid("agent.multiagent: %s: %s", agent.ID, refusal.Message)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// pinAgent returns a session's copy of its agent, with its roster whole. There is
// one sandbox, so that gets the skills of all, each at the version that is named first.
func (s *session) pinAgent(agent wire.SessionAgent, roster []wire.SessionAgent) wire.SessionAgent {
	find := func(all []wire.AgentSkill, skill wire.AgentSkill) int {
		return slices.IndexFunc(all, func(other wire.AgentSkill) bool { return other.SkillID == skill.SkillID })
	}
	skills, at := slices.Clone(agent.Skills), "agent.skills"
	for _, other := range roster {
		for _, skill := range other.Skills {
			if find(skills, skill) < 0 {
				skills, at = append(skills, skill), "agent.multiagent: the skills of all its agents"
			}
		}
	}
	pinned, err := box.PinSkills(s.tx, s.ID, skills, at)
	if !s.ok(err) {
		return agent
	}
	agent.Skills = pinned[:len(agent.Skills)]
	var entries []json.RawMessage
	for _, other := range roster {
		other.Skills = slices.Clone(other.Skills)
		for i, skill := range other.Skills {
			other.Skills[i] = pinned[find(pinned, skill)]
		}
		entries = append(entries, other.InThread())
	}
	if agent.Multiagent != nil {
		agent.Multiagent = agent.Multiagent.WithRoster(entries)
	}
	return agent
}
