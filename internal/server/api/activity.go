package api

import (
	"context"
	"encoding/json"
	"net/http"

	"github.com/paddock/paddock/internal/server/activity"
	"github.com/paddock/paddock/internal/server/box"
	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/wire"
)

const mostActivityInPage = 1000

type approvals struct {
	desk  *activity.Desk
	boxes *box.Manager
}

// Activity returns the routes of network approvals, and of the hosts and secrets that a session has used.
func Activity(recorder *activity.Recorder, desk *activity.Desk, boxes *box.Manager) []Route {
	const all, one, session = "/v1/paddock/approvals", "/v1/paddock/approvals/{approval_id}", "/v1/paddock/sessions/{session_id}"
	a, paged := approvals{desk, boxes}, []string{"limit", "page"}
	return []Route{
		{
			Method: http.MethodGet, Path: all, Summary: "List network approvals", Out: wire.Page[wire.NetworkApproval]{}, Handle: a.list,
			Query: []string{"limit", "page", "session_id", "statuses"},
		},
		{Method: http.MethodGet, Path: one, Summary: "Get a network approval", Out: wire.NetworkApproval{}, Handle: a.get},
		{Method: http.MethodPost, Path: one, Summary: "Answer a network approval", In: wire.ApprovalAnswer{}, Out: wire.NetworkApproval{}, Handle: a.answer},
		{Method: http.MethodPost, Path: one + "/withdraw", Summary: "Withdraw an answer", Out: wire.NetworkApproval{}, Handle: a.withdraw},
		{Method: http.MethodGet, Path: session + "/hosts", Summary: "List the hosts that a session has reached or been denied", Query: paged, Out: wire.Page[wire.HostUse]{}, Handle: listUses(recorder.Hosts), AtHolder: true},
		{Method: http.MethodGet, Path: session + "/secrets", Summary: "List a session's uses of secrets", Query: paged, Out: wire.Page[wire.SecretUse]{}, Handle: listUses(recorder.Secrets), AtHolder: true},
	}
}

func listUses[T any](list func(context.Context, string, store.Query) ([]T, int64, error)) func(*Request) (any, error) {
	return func(r *Request) (any, error) {
		q, err := r.Paging(store.Query{Limit: mostActivityInPage, Parent: r.Path("session_id"), OldestFirst: true}, mostActivityInPage)
		if err != nil {
			return nil, err
		}
		uses, next, err := list(r.Context(), r.Workspace, q)
		return PageOf(uses, next), err
	}
}

func (approvals) list(r *Request) (any, error) {
	q, err := r.Paging(store.Query{Limit: 100}, mostActivityInPage)
	if err != nil {
		return nil, err
	}
	if q.Parent, err = r.One("session_id"); err != nil {
		return nil, err
	}
	statuses, err := r.several("statuses", wire.ApprovalWaiting, wire.ApprovalUnanswered, wire.ApprovalAnswered, wire.ApprovalWithdrawn)
	if err != nil {
		return nil, err
	}
	return r.Read(func(tx *store.Tx) (any, error) {
		found, next, err := tx.Approvals(q, statuses...)
		page := PageOf[wire.NetworkApproval](nil, next)
		for _, a := range found {
			page.Data = append(page.Data, a.NetworkApproval)
		}
		return page, err
	})
}

func shownApproval(a *store.Approval, err error) (any, error) {
	if err != nil {
		return nil, err
	}
	return a.NetworkApproval, nil
}

func (approvals) get(r *Request) (any, error) {
	return r.Read(func(tx *store.Tx) (any, error) { return shownApproval(tx.Approval(r.Path("approval_id"))) })
}

func (a approvals) answer(r *Request) (any, error) {
	var params wire.ApprovalAnswer
	if err := r.Decode(&params); err != nil {
		return nil, err
	}
	return r.Write(func(tx *store.Tx) (any, error) {
		return shownApproval(a.desk.Answer(tx, r.Path("approval_id"), params.Answer, r.KeyID))
	})
}

func (a approvals) withdraw(r *Request) (any, error) {
	result, err := r.Write(func(tx *store.Tx) (any, error) {
		withdrawn, err := activity.Withdraw(tx, r.Path("approval_id"))
		if err == nil {
			err = a.boxes.EndApprovedElsewhere(tx, withdrawn.SessionID, withdrawn.Host, withdrawn.Port)
		}
		return shownApproval(withdrawn, err)
	})
	withdrawn, fresh := result.(wire.NetworkApproval)
	if earlier, repeated := result.(json.RawMessage); repeated && err == nil {
		err = json.Unmarshal(earlier, &withdrawn)
	}
	if err != nil {
		return nil, err
	} else if fresh {
		a.boxes.EndApproved(r.Workspace, withdrawn.SessionID, withdrawn.Host, withdrawn.Port)
	}
	return result, a.boxes.Settle(r.Context(), r.Workspace, withdrawn.SessionID)
}
