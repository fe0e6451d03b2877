package errand

import (
	"context"
	"encoding/json"
	"io"

	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/wire"
)

// Order is a kind of order, whose details are a T. Its name and T's JSON cross between releases.
type Order[T any] string

// Handle says what this replica does on such an order. It comes before the board's Start. The session's ID is ""
// for one that was posted to all. If do fails, it is called again.
func (o Order[T]) Handle(b *Board, do func(ctx context.Context, session store.Ref, details T) error) {
	b.Handle(string(o), func(ctx context.Context, e store.Errand, _ io.Writer) error {
		var details T
		if err := json.Unmarshal(e.Body, &details); err != nil {
			return err
		}
		return do(ctx, store.Ref{Workspace: e.Workspace, ID: e.Session}, details)
	})
}

// Post gives the order to a session's holder, if that is another replica. The caller sees to this one.
// A takeover is a write of the same workspace, so any later holder begins with what the transaction stores.
func (o Order[T]) Post(b *Board, tx *store.Tx, session string, details T) error {
	holder, err := b.Elsewhere(tx, session)
	if holder == "" || err != nil {
		return err
	}
	return o.post(b, tx, holder, session, details)
}

// PostToAll is Post for every other replica that holds a session of the workspace.
func (o Order[T]) PostToAll(b *Board, tx *store.Tx, details T) error {
	if b == nil {
		return nil
	}
	holders, err := tx.Holders()
	for i := 0; err == nil && i < len(holders); i++ {
		if holders[i] != b.replica.ID() {
			err = o.post(b, tx, holders[i], "", details)
		}
	}
	return err
}

func (o Order[T]) post(b *Board, tx *store.Tx, replica, session string, details T) error {
	body, err := json.Marshal(details)
	if err != nil {
		return err
	}
	return b.post(tx, store.Errand{ID: wire.NewID("errand"), Session: session, Kind: string(o), Replica: replica, Body: body})
}

// Await returns once the orders so far for a session, or with "" those that were posted to all, are done or void.
// It goes by the store, so that a repeated request waits for what the first has posted.
func (b *Board) Await(ctx context.Context, workspace, session string) error {
	if b == nil {
		return nil
	}
	var open []string
	err := b.db.Read(ctx, workspace, func(tx *store.Tx) (err error) {
		open, err = tx.OpenOrders(session)
		return err
	})
	for i := 0; err == nil && i < len(open); i++ {
		_, err = b.watch(ctx, workspace, open[i], 0, func(a *store.Answering) bool { return a == nil || a.Abandoned })
	}
	if err == nil || ctx.Err() != nil {
		return err
	}
	b.log.Error("it is not known whether a replica has applied a change", "workspace", workspace, "session", session, "error", err)
	return wire.Unavailable("the change is stored, and running sandboxes will get it, but this replica cannot tell whether they have")
}
