package api

import (
	"encoding/json"
	"net/http"

	"github.com/paddock/paddock/internal/server/runner"
	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/wire"
)

const (
	mostAppCallBytes   = 64 << 10
	mostAppCallsInPage = 100
	mostAppToolName    = 256
)

type apps struct{ *runner.Runner }

// Apps returns the routes of a session's MCP Apps. None takes a server's name, so an app cannot choose one.
func Apps(r *runner.Runner) []Route {
	const session = "/v1/paddock/sessions/{session_id}"
	const one = session + "/apps/{app_id}"
	a := apps{r}
	return []Route{
		{Method: http.MethodGet, Path: one, Summary: "Get an MCP App's tool, input and result", Out: wire.App{}, Handle: a.get},
		{Method: http.MethodGet, Path: one + "/resource", Summary: "Read an MCP App's resource", Query: []string{"uri"}, Out: wire.AppResource{}, Handle: a.resource},
		{Method: http.MethodPost, Path: one + "/calls", Summary: "Call a tool of an MCP App's server", In: wire.AppCallParams{}, Out: wire.AppCall{}, MostBytes: mostAppCallBytes, Handle: a.call, AtHolder: true},
		{Method: http.MethodPost, Path: one + "/calls/{app_call_id}", Summary: "Allow or deny an MCP App's call", In: wire.AppAnswerParams{}, Out: wire.AppCall{}, Handle: a.answer, AtHolder: true},
		{Method: http.MethodGet, Path: session + "/app_calls", Summary: "List the calls of a session's MCP Apps", Query: []string{"limit", "page"}, Out: wire.Page[wire.AppCall]{}, Handle: a.listCalls},
	}
}

func (apps) get(r *Request) (any, error) {
	return r.Read(func(tx *store.Tx) (any, error) {
		app, err := runner.App(tx, r.Path("session_id"), r.Path("app_id"))
		if err != nil {
			return nil, err
		}
		return app.App, nil
	})
}

func (a apps) resource(r *Request) (any, error) {
	uri, err := r.One("uri")
	if err != nil {
		return nil, err
	}
	return r.Read(func(tx *store.Tx) (any, error) {
		app, err := runner.App(tx, r.Path("session_id"), r.Path("app_id"))
		if err != nil {
			return nil, err
		} else if !r.Query.Has("uri") {
			uri = app.ResourceURI
		}
		return a.AppResource(tx, app, uri)
	})
}

func (apps) listCalls(r *Request) (any, error) {
	q, err := r.Paging(store.Query{Limit: mostAppCallsInPage, Parent: r.Path("session_id")}, mostAppCallsInPage)
	if err != nil {
		return nil, err
	}
	return r.Read(func(tx *store.Tx) (any, error) {
		if _, err := tx.Session(q.Parent); err != nil {
			return nil, err
		}
		stored, next, err := store.AppCalls.List(tx, q)
		var calls []wire.AppCall
		for _, call := range stored {
			calls = append(calls, call.AppCall)
		}
		return PageOf(calls, next), err
	})
}

func (a apps) visit(r *Request) (*runner.Visit, error) {
	return a.Visit(r.Context(), store.Ref{Workspace: r.Workspace, ID: r.Path("session_id")}, r.Path("app_id"))
}

func (a apps) call(r *Request) (any, error) {
	var params wire.AppCallParams
	if err := r.Decode(&params); err != nil {
		return nil, err
	} else if err := wire.CheckLength("name", params.Name, 1, mostAppToolName); err != nil {
		return nil, err
	}
	if params.Input == nil {
		params.Input = json.RawMessage("{}")
	} else if params.Input[0] != '{' {
		return nil, wire.Invalid("input: must be an object")
	}
	v, err := a.visit(r)
	if err != nil {
		return nil, err
	}
	defer v.Leave()
	refusal, err := v.Vet(params.Name)
	if err != nil {
		return nil, err
	}
	return settleAppCall(r, v, func(tx *store.Tx) (any, error) { return v.Record(tx, r.KeyID, params, refusal) })
}

func (a apps) answer(r *Request) (any, error) {
	var params wire.AppAnswerParams
	if err := r.Decode(&params); err != nil {
		return nil, err
	}
	allow, id := params.Result == "allow", r.Path("app_call_id")
	if !allow && params.Result != "deny" {
		return nil, wire.Invalid("result: must be allow or deny")
	}
	v, err := a.visit(r)
	if err != nil {
		return nil, err
	}
	defer v.Leave()
	var refusal string
	call, err := appCall(r, v, id)
	if err == nil && allow && call.Status == wire.AppCallAsking {
		refusal, err = v.Vet(call.Name)
	}
	if err != nil {
		return nil, err
	}
	return settleAppCall(r, v, func(tx *store.Tx) (any, error) { return v.Answer(tx, r.KeyID, id, allow, refusal) })
}

func appCall(r *Request, v *runner.Visit, id string) (call wire.AppCall, err error) {
	_, err = r.Read(func(tx *store.Tx) (_ any, err error) {
		call, err = v.Call(tx, id)
		return nil, err
	})
	return call, err
}

// settleAppCall runs a call only once its record is on disk. A repeated request gets the record as it is now, and runs nothing.
func settleAppCall(r *Request, v *runner.Visit, record func(*store.Tx) (any, error)) (any, error) {
	written, err := r.Write(record)
	if err != nil {
		return nil, err
	}
	call, fresh := written.(wire.AppCall)
	if earlier, repeated := written.(json.RawMessage); repeated {
		if err = json.Unmarshal(earlier, &call); err == nil {
			call, err = appCall(r, v, call.ID)
		}
	}
	switch {
	case err != nil:
		return nil, err
	case call.Status == wire.AppCallRefused:
		return nil, wire.Forbidden("%s", call.Reason)
	case fresh && call.Status == wire.AppCallStarted:
		return v.Run(call)
	}
	return call, nil
}
