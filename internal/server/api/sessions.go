package api

import (
	"math"
	"net/http"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/server/runner"
	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/wire"
)

// backwards starts the cursor of a previous page.
const backwards = "before_"

var timeBounds = []string{"created_at[gt]", "created_at[gte]", "created_at[lt]", "created_at[lte]"}

type sessions struct{ *runner.Runner }

// Sessions returns the routes of sessions and their events.
func Sessions(r *runner.Runner) []Route {
	const all, one = "/v1/sessions", "/v1/sessions/{session_id}"
	s := sessions{r}
	return []Route{
		{Method: http.MethodPost, Path: all, Summary: "Create a session", In: wire.SessionParams{}, Out: wire.Session{}, MostBytes: runner.MostSendBytes, Handle: s.create},
		{
			Method: http.MethodGet, Path: all, Summary: "List sessions", Out: wire.SessionPage{}, Handle: s.list,
			Query: append([]string{"limit", "page", "order", "include_archived", "agent_id", "agent_version", "statuses"}, timeBounds...),
		},
		{Method: http.MethodGet, Path: one, Summary: "Get a session", Out: wire.Session{}, Handle: s.get},
		{Method: http.MethodPost, Path: one, Summary: "Update a session", In: wire.SessionUpdate{}, Out: wire.Session{}, Handle: s.update},
		{Method: http.MethodPost, Path: one + "/archive", Summary: "Archive a session", Out: wire.Session{}, Handle: s.archive},
		{Method: http.MethodDelete, Path: one, Summary: "Delete a session", Out: wire.Deleted{}, Handle: s.delete},
		{Method: http.MethodPost, Path: one + "/events", Summary: "Send events", In: wire.SendParams{}, Out: wire.SentEvents{}, MostBytes: runner.MostSendBytes, Handle: s.send},
		{
			Method: http.MethodGet, Path: one + "/events", Summary: "List events", Out: wire.Page[wire.Event]{}, Handle: s.listEvents,
			Query: append([]string{"limit", "page", "order", "types"}, timeBounds...),
		},
		{Method: http.MethodGet, Path: one + "/events/stream", Summary: "Stream events", Query: []string{"event_deltas"}, Out: Media("text/event-stream"), Handle: s.stream},
	}
}

func (s sessions) create(r *Request) (any, error) {
	var params wire.SessionParams
	if err := r.Decode(&params); err != nil {
		return nil, err
	}
	draft, err := s.Draft(r.Context(), r.Workspace, params)
	return r.Write(func(tx *store.Tx) (any, error) {
		if err != nil {
			return nil, err // only now, so that a repeat gets its first answer whatever has changed since
		}
		return s.Create(tx, draft)
	})
}

func (s sessions) get(r *Request) (any, error) {
	return r.Read(func(tx *store.Tx) (any, error) {
		row, err := tx.Session(r.Path("session_id"))
		if err != nil {
			return nil, err
		}
		return s.Show(tx, row)
	})
}

func (s sessions) update(r *Request) (any, error) {
	var params wire.SessionUpdate
	if err := r.Decode(&params); err != nil {
		return nil, err
	}
	return r.Write(func(tx *store.Tx) (any, error) { return s.Update(tx, r.Path("session_id"), params) })
}

func (s sessions) archive(r *Request) (any, error) {
	return r.Write(func(tx *store.Tx) (any, error) { return s.Archive(tx, r.Path("session_id")) })
}

func (s sessions) delete(r *Request) (any, error) {
	id := r.Path("session_id")
	result, err := r.Write(func(tx *store.Tx) (any, error) {
		return wire.Deleted{ID: id, Type: "session_deleted"}, s.Delete(tx, id)
	})
	if err != nil {
		return nil, err
	}
	s.Purge(store.Ref{Workspace: r.Workspace, ID: id})
	return result, s.Errands.Await(r.Context(), r.Workspace, id)
}

func (s sessions) list(r *Request) (any, error) {
	back := false
	if page := r.Query["page"]; len(page) == 1 {
		page[0], back = strings.CutPrefix(page[0], backwards)
	}
	q, err := sessionQuery(r)
	if err != nil {
		return nil, err
	}
	q.OldestFirst = q.OldestFirst != back
	return r.Read(func(tx *store.Tx) (any, error) {
		rows, ahead, err := tx.Sessions(q)
		if err != nil {
			return nil, err
		}
		behind := q.After != 0
		if back {
			slices.Reverse(rows)
			ahead, behind = behind, ahead
		}
		page := wire.SessionPage{Page: PageOf[wire.Session](nil, 0)}
		for _, row := range rows {
			shown, err := s.Show(tx, row)
			if err != nil {
				return nil, err
			}
			page.Data = append(page.Data, shown)
		}
		if ahead && len(rows) > 0 {
			page.NextPage = PageOf[any](nil, rows[len(rows)-1].Position).NextPage
		}
		if behind && len(rows) > 0 {
			page.PrevPage = new(backwards + *PageOf[any](nil, rows[0].Position).NextPage)
		}
		return page, nil
	})
}

func sessionQuery(r *Request) (q store.SessionQuery, err error) {
	if q.Query, err = r.Paging(store.Query{Limit: 20}, 100); err != nil {
		return q, err
	}
	if q.Parent, err = r.One("agent_id"); err != nil {
		return q, err
	}
	if q.AgentVersion, err = r.Number("agent_version", 0, 1, math.MaxInt32); err != nil {
		return q, err
	} else if q.AgentVersion != 0 && q.Parent == "" {
		return q, wire.Invalid("agent_version: needs agent_id")
	}
	q.Statuses, err = r.several("statuses", wire.Idle, wire.Running, wire.Rescheduling, wire.Terminated)
	return q, err
}

// several returns a list whose items must be among some.
func (r *Request) several(name string, among ...string) ([]string, error) {
	for _, value := range r.Query[name] {
		if !slices.Contains(among, value) {
			return nil, wire.Invalid("%s: %.100q is not one of %s", name, value, strings.Join(among, ", "))
		}
	}
	return r.Query[name], nil
}
