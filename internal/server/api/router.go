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
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/wire"
)

var errStopping = wire.Unavailable("the server is stopping; try again in a moment")

// Router checks each request's key, role and parameters, words its errors, and logs and counts it.
type Router struct {
	DB   *store.DB
	Keys Authenticator
	Site Site
	Log  *slog.Logger
	// Metrics may be nil.
	Metrics prometheus.Registerer
	// MostRequests bounds those in flight, apart from event streams. With 0 there is no bound.
	MostRequests int
	// Patience is how long a client may send or take nothing. The default is 30 s.
	Patience time.Duration
	// Stopping ends every Raw response.
	Stopping context.Context
	// Ready may be nil. Its error is that of /health.
	Ready func() error

	meters   meters
	slots    slots
	draining atomic.Bool
}

// Drain refuses every change from now on.
func (r *Router) Drain() { r.draining.Store(true) }

// Mount adds routes to a mux, and a 404 for every other path. It is called once.
func (r *Router) Mount(mux *http.ServeMux, routes []Route) {
	r.meters, r.slots.most = newMeters(r.Metrics), r.MostRequests
	unknown := func(request *Request) (any, error) {
		err := wire.NotFound("", "")
		err.Message = fmt.Sprintf("this server has no route %.20s %.200q; /openapi.json lists those that it has", request.HTTP.Method, request.HTTP.URL.Path)
		return nil, err
	}
	for _, route := range append([]Route{{Path: "/", Role: Anyone, Handle: unknown}, {Path: "/v1/", Role: ReadOnly, Handle: unknown}}, routes...) {
		mux.HandleFunc(strings.TrimSpace(route.Method+" "+route.Path), func(out http.ResponseWriter, in *http.Request) {
			x := newExchange(out, in, cmp.Or(r.Patience, 30*time.Second))
			defer r.finish(x, route, in)
			x.Header().Set("Request-Id", x.id)
			x.Header().Set("X-Content-Type-Options", "nosniff")
			x.Header().Set("Cache-Control", "no-store")
			if err := r.serve(route, x, in); err != nil {
				r.fail(x, in, err)
			}
		})
	}
}

func (r *Router) serve(route Route, x *exchange, in *http.Request) (err error) {
	if route.Needs() == Anyone {
		return r.handle(route, x, &Request{HTTP: in})
	}
	if x.caller, err = r.admit(route, in); err != nil {
		return err
	}
	if worker := x.caller.Worker; worker != nil {
		if route.Handle, err = worker.confine(route); err != nil {
			return err
		}
	}
	if r.draining.Load() && route.Method != http.MethodGet {
		return errStopping
	}
	leave, err := r.slots.take(x.caller.Workspace)
	if err != nil {
		return err
	}
	defer leave()
	x.onStream = func() {
		leave()
		r.meters.streams.Inc()
	}
	most := cmp.Or(route.MostBytes, DefaultMostBytes)
	if in.ContentLength > most {
		return &http.MaxBytesError{Limit: most}
	}
	// net/http must still find its own body in the request that it holds.
	in = in.WithContext(in.Context())
	in.Body = http.MaxBytesReader(x.ResponseWriter, x.body, most)
	request := &Request{Caller: x.caller, HTTP: in, db: r.DB, site: r.Site}
	if route.Method != "" {
		if err := request.prepare(route); err != nil {
			return err
		}
	}
	return r.handle(route, x, request)
}

func (r *Router) handle(route Route, x *exchange, request *Request) error {
	result, err := route.Handle(request)
	if err != nil {
		return err
	}
	if answer, ok := result.(cookieAnswer); ok {
		http.SetCookie(x, answer.cookie)
		result = answer.body
	}
	raw, ok := result.(Raw)
	if !ok {
		return writeJSON(x, http.StatusOK, result)
	}
	if route.Needs() == Anyone {
		return raw(request.Context(), x)
	}
	ctx, cancel := r.Keys.WhileValid(request.Context(), cmp.Or(request.SignIn, request.KeyID))
	defer cancel()
	defer context.AfterFunc(r.Stopping, cancel)()
	defer context.AfterFunc(ctx, x.cutOff)()
	return raw(ctx, x)
}

// identify puts a proof before Authorization, in which a proxy may have a password of its own.
func (r *Router) identify(in *http.Request) (Caller, error) {
	if in.Header.Get("X-Api-Key") == "" && in.Header.Get(proofHeader) != "" {
		return r.admitBrowser(in)
	}
	bearer, _ := strings.CutPrefix(in.Header.Get("Authorization"), "Bearer ")
	key := cmp.Or(in.Header.Get("X-Api-Key"), bearer)
	if key == "" {
		return Caller{}, wire.Unauthenticated("send an API key in the x-api-key header; paddockd keys create makes one")
	}
	return r.Keys.Authenticate(in.Context(), key)
}

func (r *Router) admit(route Route, in *http.Request) (Caller, error) {
	caller, err := r.identify(in)
	if err != nil {
		return caller, err
	}
	if asked := in.Header.Get("Anthropic-Workspace-Id"); asked != "" && asked != caller.Workspace {
		return caller, wire.Forbidden("anthropic-workspace-id: this key belongs to the workspace %q", caller.Workspace)
	}
	if caller.Worker == nil && caller.Role < route.Needs() {
		return caller, wire.Forbidden("this key's role may not do that; use a key of %s", map[Role]string{Member: "a member", Admin: "an admin", Operator: "an operator"}[route.Needs()])
	}
	return caller, nil
}

func (r *Router) fail(out *exchange, in *http.Request, err error) {
	id := out.id
	failure, worded := errors.AsType[*wire.Error](err)
	if tooLarge, ok := errors.AsType[*http.MaxBytesError](err); ok {
		failure = wire.TooLarge("the body may have at most %d bytes", tooLarge.Limit)
	} else if !worded {
		if in.Context().Err() == nil {
			r.Log.Error("a request has failed", "request_id", id, "route", in.Pattern, "error", err)
		}
		failure = &wire.Error{Status: http.StatusInternalServerError, Type: "api_error", Message: "the server has failed; its log has the cause under " + id}
		if store.IsFull(err) {
			failure.Message = "the server's disk is full; try again once its operator has made room"
		}
	}
	if out.status != 0 {
		panic(http.ErrAbortHandler) // so that a part does not pass for the whole
	}
	if failure.RetryAfter > 0 {
		out.Header().Set("Retry-After", fmt.Sprint(int(failure.RetryAfter.Seconds()+0.999)))
	} else if failure.Status == http.StatusConflict {
		out.Header().Set("X-Should-Retry", "false") // the SDKs would, in vain
	}
	_ = writeJSON(out, failure.Status, errorResponse{"error", *failure, id}) // strings always encode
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
