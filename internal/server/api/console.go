package api

import (
	"context"
	"net/http"

	"github.com/paddock/paddock/internal/server/console"
)

// Pages returns the routes of the console's files, which are no part of the API's description.
func Pages() []Route {
	page := func(r *Request) (any, error) {
		return Raw(func(_ context.Context, out http.ResponseWriter) error {
			console.Serve(out, r.HTTP)
			return nil
		}), nil
	}
	return []Route{
		{Method: http.MethodGet, Path: console.Path, Role: Anyone, Handle: page},
		{Method: http.MethodGet, Path: console.Path + "/", Role: Anyone, Handle: page},
	}
}
