package api

import (
	"bufio"
	"bytes"
	"context"
	"encoding/gob"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"

	"github.com/paddock/paddock/internal/server/errand"
	"github.com/paddock/paddock/internal/server/runner"
	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/wire"
)

const (
	requestErrand = "request"
	// mostMoves bounds how often a request follows its session to another replica.
	mostMoves = 8
)

var errUnanswered = wire.Unavailable("the replica that ran the session has stopped before it answered; the request may have had its effect")

// forwarded is a request that has been admitted, without its key. It and verdict cross between releases, as gobs, which keep any bytes.
type forwarded struct {
	Caller                           Caller
	Method, Route, Path, Idempotency string
	Values                           map[string]string
	Query                            url.Values
	Body                             []byte
}

// verdict begins the answer to one. Unless it tells of a failure, the body follows: a Raw's if there is a Header, and else JSON.
type verdict struct {
	Refusal *wire.Error
	// Failure is for the log.
	Failure string
	// Moved says that another replica holds the session, and that nothing has been done.
	Moved  bool
	Header http.Header
}

type forwarder struct {
	db    *store.DB
	board *errand.Board
	// routes are the ones that are AtHolder, by their method and path.
	routes map[string]Route
}

// Forwarding returns the routes, with those that are AtHolder answered by the replica that holds the session. It comes before the board's Start.
func Forwarding(db *store.DB, board *errand.Board, routes []Route) []Route {
	if board == nil {
		return routes
	}
	f, routes := &forwarder{db, board, map[string]Route{}}, slices.Clone(routes)
	for i, route := range routes {
		if route.AtHolder {
			f.routes[route.Method+" "+route.Path] = route
			names := regexp.MustCompile(`{(\w+)}`).FindAllStringSubmatch(route.Path, -1)
			routes[i].Handle = func(r *Request) (any, error) {
				values := map[string]string{}
				for _, name := range names {
					values[name[1]] = r.Path(name[1])
				}
				return f.handle(route, r, values)
			}
		}
	}
	board.Handle(requestErrand, f.answer)
	return routes
}

func (f *forwarder) handle(route Route, r *Request, values map[string]string) (result any, err error) {
	sent := forwarded{
		Caller: r.Caller, Method: route.Method, Route: route.Path, Path: r.HTTP.URL.Path,
		Idempotency: r.HTTP.Header.Get("Idempotency-Key"), Values: values, Query: r.Query,
	}
	if sent.Body, err = r.readBody(); err != nil {
		return nil, err
	}
	for range mostMoves {
		var holder string
		if err := f.db.Read(r.Context(), r.Workspace, func(tx *store.Tx) (err error) {
			holder, err = f.board.Elsewhere(tx, r.Path("session_id"))
			return err
		}); err != nil {
			return nil, err
		}
		if holder == "" {
			result, err = route.Handle(f.request(r.Context(), sent))
		} else {
			result, err = f.ask(r.Context(), holder, sent)
		}
		// Only a reading may be made twice.
		if errors.Is(err, errand.ErrAbandoned) && route.Method != http.MethodGet {
			return nil, errUnanswered
		} else if !errors.Is(err, runner.ErrHeldElsewhere) && !errors.Is(err, errand.ErrAbandoned) {
			return result, err
		}
	}
	return nil, wire.Unavailable("the session keeps moving between replicas; try again in a moment")
}

func (f *forwarder) request(ctx context.Context, sent forwarded) *Request {
	in := &http.Request{Method: sent.Method, URL: &url.URL{Path: sent.Path}, Header: http.Header{}, Body: io.NopCloser(bytes.NewReader(sent.Body))}
	in.Header.Set("Idempotency-Key", sent.Idempotency)
	for name, value := range sent.Values {
		in.SetPathValue(name, value)
	}
	return &Request{Caller: sent.Caller, HTTP: in.WithContext(ctx), Query: sent.Query, db: f.db}
}

func (f *forwarder) ask(ctx context.Context, holder string, sent forwarded) (any, error) {
	var question bytes.Buffer
	if err := gob.NewEncoder(&question).Encode(sent); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	answer, err := f.board.Ask(ctx, holder, store.Ref{Workspace: sent.Caller.Workspace, ID: sent.Values["session_id"]}, requestErrand, question.Bytes())
	if err != nil {
		cancel()
		return nil, err
	}
	end := func() { cancel(); answer.Close() }
	var v verdict
	body := bufio.NewReader(answer) // with which the decoder reads no further than it must
	if err = gob.NewDecoder(body).Decode(&v); err == nil && v.Header != nil {
		return Raw(func(ctx context.Context, out http.ResponseWriter) error {
			defer end()
			defer context.AfterFunc(ctx, cancel)()
			maps.Copy(out.Header(), v.Header)
			_, _ = io.Copy(out, body) // a body that falls short of its length tells the client of a failure
			return nil
		}), nil
	}
	defer end()
	switch {
	case err != nil:
		return nil, err
	case v.Moved:
		return nil, runner.ErrHeldElsewhere
	case v.Refusal != nil:
		return nil, v.Refusal
	case v.Failure != "":
		return nil, errors.New("on the replica " + holder + ": " + v.Failure)
	}
	data, err := io.ReadAll(body)
	return json.RawMessage(data), err
}

// answer serves a request for another replica, which has checked its key and its parameters, and which logs and counts it.
func (f *forwarder) answer(ctx context.Context, e store.Errand, out io.Writer) error {
	var sent forwarded
	if err := gob.NewDecoder(bytes.NewReader(e.Body)).Decode(&sent); err != nil {
		return err
	}
	tell := gob.NewEncoder(out).Encode
	route, known := f.routes[sent.Method+" "+sent.Route]
	if !known {
		return tell(verdict{Refusal: wire.Unavailable("the replica that runs the session is of an earlier release, which lacks this route; try again later")})
	}
	result, err := route.Handle(f.request(ctx, sent))
	var body []byte
	if raw, isRaw := result.(Raw); isRaw && err == nil {
		response := &forwardedResponse{out: out, header: http.Header{}, tell: tell}
		if err = raw(ctx, response); err == nil || response.begun {
			_, ending := response.Write(nil)
			return errors.Join(err, ending)
		}
	} else if err == nil {
		body, err = json.Marshal(result)
	}
	switch refusal, worded := errors.AsType[*wire.Error](err); {
	case errors.Is(err, runner.ErrHeldElsewhere):
		return tell(verdict{Moved: true})
	case worded:
		return tell(verdict{Refusal: refusal})
	case err != nil:
		return tell(verdict{Failure: err.Error()})
	}
	if err := tell(verdict{}); err != nil {
		return err
	}
	_, err = out.Write(body)
	return err
}

// forwardedResponse is what a download writes to. That sets its length in the header, and its status is 200.
type forwardedResponse struct {
	out    io.Writer
	header http.Header
	tell   func(any) error
	begun  bool
}

func (r *forwardedResponse) Header() http.Header { return r.header }

func (r *forwardedResponse) WriteHeader(int) {}

func (r *forwardedResponse) Write(data []byte) (int, error) {
	if !r.begun {
		r.begun = true
		if err := r.tell(verdict{Header: r.header}); err != nil {
			return 0, err
		}
	}
	return r.out.Write(data)
}
