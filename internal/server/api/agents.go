package api

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"reflect"

	"github.com/paddock/paddock/internal/server/agents"
	"github.com/paddock/paddock/internal/server/box"
	"github.com/paddock/paddock/internal/server/config"
	"github.com/paddock/paddock/internal/server/model"
	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/wire"
)

type agentParams struct{ agents.Params }

type agentUpdate struct {
	agents.Params
	Version *int `json:"version"`
}

type agentRoutes struct {
	models    *model.Models
	canSearch func(workspace string) bool
	runtimes  config.Runtimes
}

// Agents serves agents and their versions.
func Agents(models *model.Models, canSearch func(workspace string) bool, runtimes config.Runtimes) []Route {
	const all, one = "/v1/agents", "/v1/agents/{agent_id}"
	a, filters := agentRoutes{models, canSearch, runtimes}, []string{"limit", "page", "include_archived", "created_at[gte]", "created_at[lte]"}
	return []Route{
		{Method: "POST", Path: all, Summary: "Create an agent", In: agentParams{}, Out: wire.Agent{}, Handle: a.create},
		{Method: "GET", Path: all, Summary: "List agents", Query: filters, Out: wire.Page[wire.Agent]{}, Handle: listOf(store.Agents)},
		{Method: "GET", Path: one, Summary: "Get an agent", Query: []string{"version"}, Out: wire.Agent{}, Handle: a.get},
		{Method: "POST", Path: one, Summary: "Make an agent's next version", In: agentUpdate{}, Out: wire.Agent{}, Handle: a.update},
		{Method: "POST", Path: one + "/archive", Summary: "Archive an agent", Out: wire.Agent{}, Handle: a.archive},
		{Method: "GET", Path: one + "/versions", Summary: "List an agent's versions", Query: filters[:2], Out: wire.Page[wire.Agent]{}, Handle: a.versions},
	}
}

// listOf lists the objects of a kind, the newest first.
func listOf[T any](kind store.Kind[T]) func(*Request) (any, error) {
	return func(r *Request) (any, error) {
		q, err := r.Paging(store.Query{Limit: 20}, 100)
		if err != nil {
			return nil, err
		}
		return r.Read(func(tx *store.Tx) (any, error) {
			objects, next, err := kind.List(tx, q)
			return PageOf(objects, next), err
		})
	}
}

// checkModel may wait, so it comes before the transaction.
func (a agentRoutes) checkModel(r *Request, p agents.Params) error {
	if err := p.CheckFallbacks(r.Context(), a.models); err != nil {
		return err
	}
	id, err := p.ModelID()
	if err != nil || id == "" {
		return err
	}
	return a.models.Check(r.Context(), id)
}

func (a agentRoutes) apply(tx *store.Tx, p agents.Params, agent *wire.Agent) error {
	p.CanSearch = a.canSearch(tx.Workspace)
	err := p.Apply(agent, a.models)
	if err == nil && p.Runtime.Given {
		err = a.runtimes.Allows(agent.Runtime, "runtime")
	}
	for i := 0; err == nil && p.Fallbacks.Given && i < len(agent.Fallbacks); i++ {
		err = a.runtimes.Allows(agent.Fallbacks[i].Runtime, fmt.Sprintf("fallbacks[%d].runtime", i))
	}
	if err == nil {
		err = p.ApplyMultiagent(tx, &agent.SessionAgent)
	}
	if err == nil && p.Skills.Given {
		agent.Skills, err = box.CheckSkills(tx, agent.Skills, "skills")
	}
	return err
}

func saveVersion(tx *store.Tx, agent *wire.Agent) (*wire.Agent, error) {
	agents.PinSelf(&agent.SessionAgent)
	if err := store.AgentVersions.Put(tx, agent); err != nil {
		return nil, err
	}
	return agent, store.Agents.Put(tx, agent)
}

func (a agentRoutes) create(r *Request) (any, error) {
	var p agentParams
	if err := r.Decode(&p); err != nil {
		return nil, err
	}
	if err := a.checkModel(r, p.Params); err != nil {
		return nil, err
	}
	return r.Write(func(tx *store.Tx) (any, error) {
		agent := agents.New()
		if err := a.apply(tx, p.Params, agent); err != nil {
			return nil, err
		}
		return saveVersion(tx, agent)
	})
}

func (a agentRoutes) update(r *Request) (any, error) {
	var p agentUpdate
	if err := r.Decode(&p); err != nil {
		return nil, err
	}
	if err := a.checkModel(r, p.Params); err != nil {
		return nil, err
	}
	return r.Write(func(tx *store.Tx) (any, error) {
		was, err := store.Agents.Get(tx, r.Path("agent_id"))
		switch {
		case err != nil:
			return nil, err
		case was.ArchivedAt != nil:
			return nil, wire.Invalid("the agent is archived, and cannot be changed")
		case p.Version != nil && *p.Version < 1:
			return nil, wire.Invalid("version: must be at least 1")
		case p.Version != nil && *p.Version != was.Version:
			return nil, wire.Conflict("version: the agent is at version %d, not %d; get it again, and repeat the change", was.Version, *p.Version)
		}
		agent := *was
		if err := a.apply(tx, p.Params, &agent); err != nil || reflect.DeepEqual(asJSON(agent), asJSON(was)) {
			return was, err
		}
		agent.Version, agent.UpdatedAt = was.Version+1, wire.Now()
		return saveVersion(tx, &agent)
	})
}

// asJSON returns a value in a form where the order of a schema's keys does not count.
func asJSON(value any) (plain any) {
	data, _ := json.Marshal(value) // it came from JSON
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	_ = decoder.Decode(&plain)
	return plain
}

func (agentRoutes) get(r *Request) (any, error) {
	version, err := r.Number("version", 0, 1, math.MaxInt32)
	if err != nil {
		return nil, err
	}
	return r.Read(func(tx *store.Tx) (any, error) { return agents.Get(tx, r.Path("agent_id"), version) })
}

func (agentRoutes) archive(r *Request) (any, error) {
	return r.Write(func(tx *store.Tx) (any, error) {
		agent, err := store.Agents.Get(tx, r.Path("agent_id"))
		if err != nil || agent.ArchivedAt != nil {
			return agent, err
		}
		agent.ArchivedAt = new(wire.Now())
		return agent, store.Agents.Put(tx, agent)
	})
}

func (agentRoutes) versions(r *Request) (any, error) {
	q, err := r.Paging(store.Query{Limit: 20, Parent: r.Path("agent_id")}, 100)
	if err != nil {
		return nil, err
	}
	return r.Read(func(tx *store.Tx) (any, error) {
		latest, err := store.Agents.Get(tx, q.Parent)
		if err != nil {
			return nil, err
		}
		versions, next, err := store.AgentVersions.List(tx, q)
		for _, version := range versions {
			version.ArchivedAt = latest.ArchivedAt
		}
		return PageOf(versions, next), err
	})
}
