package api

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/wire"
)

// Worker is the scope of an environment's key, or of the token that came with an item of its work.
type Worker struct {
	Environment string
	// Work and Session are set for a token, which opens the session only during the item's lease.
	Work, Session string
}

var (
	errNotForWorkers = wire.Forbidden("a worker's key may only take its own environment's work, read those sessions and their skills, and send tools' results")
	errNoLease       = wire.Forbidden("this token's work is not leased: it has stopped, or it has yet to be acknowledged")
)

// checkFor returns what a request must pass, or nil for a route that no worker may use, as any new one is.
func (w *Worker) checkFor(route Route) func(*store.Tx, *Request) error {
	const session, skill = "/v1/sessions/{session_id}", "/v1/skills/{skill_id}/versions/{version}"
	switch route.Method + " " + route.Path {
	case "GET " + allWork, "GET " + allWork + "/stats", "GET " + allWork + "/poll",
		"GET " + oneWork, "POST " + oneWork, "POST " + oneWork + "/ack", "POST " + oneWork + "/heartbeat", "POST " + oneWork + "/stop":
		return w.checkWork
	case "GET " + session, "GET " + session + "/events", "GET " + session + "/events/stream", "POST " + session + "/events":
		return w.checkSession
	case "GET " + skill, "GET " + skill + "/content":
		return w.checkSkill
	}
	return nil
}

// confine returns a route's Handle for this worker.
func (w *Worker) confine(route Route) (func(*Request) (any, error), error) {
	check := w.checkFor(route)
	if check == nil {
		return nil, errNotForWorkers
	}
	return func(r *Request) (any, error) {
		allowed := func() error {
			return r.db.Read(r.Context(), r.Workspace, func(tx *store.Tx) error { return check(tx, r) })
		}
		if err := allowed(); err != nil {
			return nil, err
		}
		result, err := route.Handle(r)
		if err != nil || w.Work == "" || route.Method != http.MethodGet || r.Path("session_id") == "" {
			return result, err
		}
		// Events are read first, and the lease after. So a worker never learns of a call that is its successor's.
		if raw, streams := result.(Raw); streams {
			return Raw(func(ctx context.Context, out http.ResponseWriter) error { return raw(ctx, fenced{out, allowed}) }), nil
		}
		return result, allowed()
	}, nil
}

// fenced is a stream that ends with a lease.
type fenced struct {
	http.ResponseWriter
	allowed func() error
}

func (f fenced) Write(data []byte) (int, error) {
	if err := f.allowed(); err != nil {
		return 0, err
	}
	return f.ResponseWriter.Write(data)
}

// Unwrap is for http.ResponseController.
func (f fenced) Unwrap() http.ResponseWriter { return f.ResponseWriter }

func (w *Worker) checkWork(_ *store.Tx, r *Request) error {
	if r.Path("environment_id") != w.Environment || w.Work != "" && r.Path("work_id") != w.Work {
		return errNotForWorkers
	}
	return nil
}

func (w *Worker) checkSession(tx *store.Tx, r *Request) error {
	id := r.Path("session_id")
	if w.Work != "" {
		if id != w.Session {
			return errNotForWorkers
		}
		work, err := tx.Work(w.Environment, w.Work)
		if err == nil && !work.Leased() {
			return errNoLease
		}
		return err
	}
	session, err := tx.Session(id)
	if _, missing := errors.AsType[*wire.Error](err); missing || err == nil && session.EnvironmentID != w.Environment {
		return errNotForWorkers
	}
	return err
}

// checkSkill passes the versions that sessions with a lease use.
func (w *Worker) checkSkill(tx *store.Tx, r *Request) error {
	all, err := tx.UnstoppedWork(w.Environment)
	if err != nil {
		return err
	}
	asked := func(skill wire.AgentSkill) bool {
		return skill.SkillID == r.Path("skill_id") && skill.Version == r.Path("version")
	}
	for _, work := range all {
		if !work.Leased() || w.Work != "" && work.ID != w.Work {
			continue
		}
		if held, err := store.SessionAgents.Get(tx, work.Data.ID); err != nil || slices.ContainsFunc(held.Agent.Skills, asked) {
			return err
		}
	}
	return errNotForWorkers
}

// checkEvents keeps a worker from speaking for the user, and from naming the workspace's files. Anyone else is nil.
func (w *Worker) checkEvents(events []json.RawMessage) error {
	for i := 0; w != nil && i < len(events); i++ {
		at := fmt.Sprintf("events[%d]", i)
		if kind, err := wire.Variant(events[i], at); err != nil {
			return err
		} else if kind != wire.UserToolResult && kind != wire.CustomToolResult {
			return wire.Forbidden("%s.type: a worker's key may send only user.tool_result and user.custom_tool_result", at)
		}
		var result struct{ Content []json.RawMessage }
		_ = json.Unmarshal(events[i], &result) // what is malformed is refused later
		for _, data := range result.Content {
			var block wire.Block
			var source wire.Source
			_ = json.Unmarshal(data, &block)
			if _ = json.Unmarshal(block.Source, &source); source.Type == "file" || source.FileID != "" {
				return wire.Forbidden("%s.content: a worker's key may not name a file; send its data", at)
			}
		}
	}
	return nil
}
