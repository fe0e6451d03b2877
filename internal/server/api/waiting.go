package api

import (
	"net/http"

	"github.com/paddock/paddock/internal/server/runner"
	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/wire"
)

// Waiting returns the route that says which sessions have questions.
func Waiting(sessions *runner.Runner) []Route {
	return []Route{{
		Method: http.MethodGet, Path: "/v1/paddock/waiting", Summary: "List the sessions that wait for a person", Out: wire.WaitingSessions{},
		Handle: func(r *Request) (any, error) {
			return r.Read(func(tx *store.Tx) (any, error) { return sessions.Waiting(tx) })
		},
	}}
}
