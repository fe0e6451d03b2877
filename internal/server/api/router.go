package api

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"

	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/wire"
)

// Router checks each request's key, role and parameters, and words its errors.
type Router struct {
	DB   *store.DB
	Keys Authenticator
	Log  *slog.Logger
	// Stopping ends every Raw response.
	Stopping context.Context
}

// Mount adds routes to a mux, and a 404 for every other path under /v1.
func (r *Router) Mount(mux *http.ServeMux, routes []Route) {
	unknown := Route{Path: "/v1/", Role: ReadOnly, Handle: func(request *Request) (any, error) {
		err := wire.NotFound("", "")
		err.Message = fmt.Sprintf("this server has no route %s %.200q; /openapi.json lists those that it has", request.HTTP.Method, request.HTTP.URL.Path)
		return nil, err
	}}
	for _, route := range append([]Route{unknown}, routes...) {
		mux.HandleFunc(strings.TrimSpace(route.Method+" "+route.Path), func(out http.ResponseWriter, in *http.Request) {
			id := wire.NewID("req")
			out.Header().Set("Request-Id", id)
			out.Header().Set("X-Content-Type-Options", "nosniff")
			out.Header().Set("Cache-Control", "no-store")
			if err := r.serve(route, out, in); err != nil {
				r.fail(out, in, id, err)
			}
		})
	}
}

func (r *Router) serve(route Route, out http.ResponseWriter, in *http.Request) error {
	caller, err := r.admit(route, in)
	if err != nil {
		return err
	}
	in.Body = http.MaxBytesReader(out, in.Body, cmp.Or(route.MostBytes, DefaultMostBytes))
	request := &Request{Caller: caller, HTTP: in, db: r.DB}
	if route.Method != "" {
		if err := request.prepare(route); err != nil {
			return err
		}
	}
	result, err := route.Handle(request)
	if err != nil {
		return err
	}
	if raw, ok := result.(Raw); ok {
		ctx, cancel := r.Keys.WhileValid(in.Context(), caller.KeyID)
		defer cancel()
		defer context.AfterFunc(r.Stopping, cancel)()
		return raw(ctx, out)
	}
	return writeJSON(out, http.StatusOK, result)
}

func (r *Router) admit(route Route, in *http.Request) (Caller, error) {
	bearer, _ := strings.CutPrefix(in.Header.Get("Authorization"), "Bearer ")
	key := cmp.Or(in.Header.Get("X-Api-Key"), bearer)
	if key == "" {
		return Caller{}, wire.Unauthenticated("send an API key in the x-api-key header; paddockd keys create makes one")
	}
	caller, err := r.Keys.Authenticate(in.Context(), key)
	if err != nil {
		return caller, err
	}
	if asked := in.Header.Get("Anthropic-Workspace-Id"); asked != "" && asked != caller.Workspace {
		return caller, wire.Forbidden("anthropic-workspace-id: this key belongs to the workspace %q", caller.Workspace)
	}
	if caller.Role < route.Needs() {
		return caller, wire.Forbidden("this key's role may not do that; use a key of %s", map[Role]string{Member: "a member", Admin: "an admin"}[route.Needs()])
	}
	return caller, nil
}

// fail is for a response that has not begun. A Raw that has begun returns nil, or aborts.
func (r *Router) fail(out http.ResponseWriter, in *http.Request, id string, err error) {
	failure, worded := errors.AsType[*wire.Error](err)
	if tooLarge, ok := errors.AsType[*http.MaxBytesError](err); ok {
		failure = wire.TooLarge("the body may have at most %d bytes", tooLarge.Limit)
	} else if !worded {
		if in.Context().Err() == nil {
			r.Log.Error("a request has failed", "request_id", id, "route", in.Pattern, "error", err)
		}
		failure = &wire.Error{Status: http.StatusInternalServerError, Type: "api_error", Message: "the server has failed; its log has the cause under " + id}
	}
	if failure.RetryAfter > 0 {
		out.Header().Set("Retry-After", fmt.Sprint(int(failure.RetryAfter.Seconds()+0.999)))
	} else if failure.Status == http.StatusConflict {
		out.Header().Set("X-Should-Retry", "false") // the SDKs would, in vain
	}
	_ = writeJSON(out, failure.Status, map[string]any{"type": "error", "error": failure, "request_id": id}) // strings always encode
}

func writeJSON(out http.ResponseWriter, status int, value any) error {
	body, err := json.Marshal(value)
	if err != nil {
		return err
	}
	out.Header().Set("Content-Type", "application/json")
	out.WriteHeader(status)
	_, _ = out.Write(body) // a client that has gone needs no answer
	return nil
}
