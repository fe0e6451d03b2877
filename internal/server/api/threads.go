package api

import (
	"net/http"

	"github.com/paddock/paddock/internal/server/runner"
	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/wire"
)

const mostThreadsInPage = 1000

// Threads returns the routes of a session's threads.
func Threads(r *runner.Runner) []Route {
	const all = "/v1/sessions/{session_id}/threads"
	const one = all + "/{thread_id}"
	s := sessions{r}
	return []Route{
		{Method: http.MethodGet, Path: all, Summary: "List threads", Query: []string{"limit", "page", "statuses"}, Out: wire.Page[wire.Thread]{}, Handle: s.listThreads},
		{Method: http.MethodGet, Path: one, Summary: "Get a thread", Out: wire.Thread{}, Handle: s.getThread},
		{Method: http.MethodPost, Path: one + "/archive", Summary: "Archive a thread", Out: wire.Thread{}, Handle: s.archiveThread},
		{Method: http.MethodGet, Path: one + "/events", Summary: "List a thread's events", Query: []string{"limit", "page", "order"}, Out: wire.Page[wire.Event]{}, Handle: s.listEvents},
		{Method: http.MethodGet, Path: one + "/stream", Summary: "Stream a thread's events", Query: []string{"event_deltas"}, Out: Media("text/event-stream"), Handle: s.stream},
	}
}

func (s sessions) listThreads(r *Request) (any, error) {
	q, err := r.Paging(store.Query{Limit: mostThreadsInPage, Parent: r.Path("session_id")}, mostThreadsInPage)
	if err != nil {
		return nil, err
	}
	statuses, err := r.several("statuses", wire.Idle, wire.Running, wire.Rescheduling, wire.Terminated)
	if err != nil {
		return nil, err
	}
	return r.Read(func(tx *store.Tx) (any, error) {
		threads, next, err := s.Threads(tx, q, statuses)
		return PageOf(threads, next), err
	})
}

func (s sessions) getThread(r *Request) (any, error) {
	return r.Read(func(tx *store.Tx) (any, error) { return s.Thread(tx, r.Path("session_id"), r.Path("thread_id")) })
}

func (s sessions) archiveThread(r *Request) (any, error) {
	return r.Write(func(tx *store.Tx) (any, error) { return s.ArchiveThread(tx, r.Path("session_id"), r.Path("thread_id")) })
}

// history returns whose events a request is for: the session's, or its thread's if the path has one.
func (s sessions) history(r *Request) (ref store.Ref, err error) {
	ref.Workspace = r.Workspace
	err = s.DB.Read(r.Context(), r.Workspace, func(tx *store.Tx) (err error) {
		ref.ID, err = s.History(tx, r.Path("session_id"), r.Path("thread_id"))
		return err
	})
	return ref, err
}
