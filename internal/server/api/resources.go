package api

import (
	"encoding/json"
	"net/http"

	"github.com/paddock/paddock/internal/server/box"
	"github.com/paddock/paddock/internal/server/runner"
	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/wire"
)

// Resources returns the routes of a session's resources.
func Resources(boxes *box.Manager) []Route {
	const all, one = "/v1/sessions/{session_id}/resources", "/v1/sessions/{session_id}/resources/{resource_id}"
	return []Route{{
		Method: http.MethodGet, Path: all, Summary: "List a session's resources", Query: []string{"limit", "page"}, Out: wire.Page[wire.Resource]{},
		Handle: func(r *Request) (any, error) {
			q, err := r.Paging(store.Query{OldestFirst: true, Parent: r.Path("session_id")}, 1000)
			if err != nil {
				return nil, err
			}
			return r.Read(func(tx *store.Tx) (any, error) {
				if _, err := tx.Session(q.Parent); err != nil {
					return nil, err
				}
				resources, next, err := box.ListResources(tx, q)
				return PageOf(resources, next), err
			})
		},
	}, {
		Method: http.MethodGet, Path: one, Summary: "Get a resource", Out: wire.Resource{},
		Handle: func(r *Request) (any, error) {
			return r.Read(func(tx *store.Tx) (any, error) { return box.Resource(tx, r.Path("session_id"), r.Path("resource_id")) })
		},
	}, {
		Method: http.MethodPost, Path: all, Summary: "Give a session a file", In: wire.FileResourceParams{}, Out: wire.Resource{},
		Handle: func(r *Request) (any, error) {
			var params json.RawMessage
			if err := r.Decode(&params); err != nil {
				return nil, err
			}
			return changeResources(r, boxes, func(tx *store.Tx, session string) (any, error) { return boxes.AddFile(tx, session, params) })
		},
	}, {
		Method: http.MethodPost, Path: one, Summary: "Replace a repository's token", In: wire.ResourceUpdate{}, Out: wire.Resource{},
		Handle: func(r *Request) (any, error) {
			var params wire.ResourceUpdate
			if err := r.Decode(&params); err != nil {
				return nil, err
			}
			return changeResources(r, boxes, func(tx *store.Tx, session string) (any, error) {
				return boxes.SetToken(tx, session, r.Path("resource_id"), params.Token)
			})
		},
	}, {
		Method: http.MethodDelete, Path: one, Summary: "Take a resource from a session", Out: wire.Deleted{},
		Handle: func(r *Request) (any, error) {
			return changeResources(r, boxes, func(tx *store.Tx, session string) (any, error) {
				id := r.Path("resource_id")
				return wire.Deleted{ID: id, Type: "session_resource_deleted"}, boxes.DeleteResource(tx, session, id)
			})
		},
	}}
}

func changeResources(r *Request, boxes *box.Manager, change func(tx *store.Tx, session string) (any, error)) (any, error) {
	result, err := r.Write(func(tx *store.Tx) (any, error) {
		session, err := tx.Session(r.Path("session_id"))
		switch {
		case err != nil:
			return nil, err
		case session.ArchivedAt != nil:
			return nil, wire.Conflict("the session is archived, so its resources cannot change")
		case session.SelfHosted:
			return nil, runner.NotSelfHosted("resources", "the server cannot put files on a worker")
		}
		return change(tx, session.ID)
	})
	if err != nil {
		return nil, err
	}
	return result, boxes.Settle(r.Context(), r.Workspace, r.Path("session_id"))
}
