package api

import (
	"context"
	"net/http"

	"github.com/paddock/paddock/internal/server/console"
)

// Pages returns the routes of the console's files, which are no part of the API's description.
func Pages(site Site) []Route {
	page := func(r *Request) (any, error) {
		return Raw(func(_ context.Context, out http.ResponseWriter) error {
			if _, err := site.direct(r.HTTP); err != nil {
				http.Error(out, err.Error(), http.StatusForbidden) // a person reads it
			} else {
				console.Serve(out, r.HTTP)
			}
			return nil
		}), nil
	}
	lead := func(r *Request) (any, error) {
		return Raw(func(_ context.Context, out http.ResponseWriter) error {
			http.Redirect(out, r.HTTP, console.Path, http.StatusFound)
			return nil
		}), nil
	}
	return []Route{
		{Method: http.MethodGet, Path: "/{$}", Role: Anyone, Handle: lead},
		{Method: http.MethodGet, Path: console.Path, Role: Anyone, Handle: page},
		{Method: http.MethodGet, Path: console.Path + "/", Role: Anyone, Handle: page},
	}
}
