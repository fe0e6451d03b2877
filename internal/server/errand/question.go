package errand

import (
	"context"
	"errors"
	"io"

	"github.com/paddock/paddock/internal/server/cluster"
	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/wire"
)

// ErrAbandoned ends an answer whose replica has lost its lease. That may have acted on the question.
var ErrAbandoned = errors.New("the replica that was asked has lost its lease")

// Answer is read as it arrives. It has at most one part in the database, and one in memory.
type Answer struct {
	b      *Board
	ctx    context.Context
	errand store.Errand
	had    int64
	rest   []byte
	whole  bool
}

// Ask puts a question on a session to a replica, which begins on it at most once. ctx bounds the reading too. Close the answer.
func (b *Board) Ask(ctx context.Context, replica string, session store.Ref, kind string, body []byte) (*Answer, error) {
	e := store.Errand{ID: wire.NewID("errand"), Workspace: session.Workspace, Session: session.ID, Kind: kind, Replica: replica, Asker: b.replica.ID(), Body: body}
	if e.Asker == "" {
		return nil, cluster.ErrLost
	}
	a := &Answer{b: b, ctx: ctx, errand: e}
	if err := b.db.Write(ctx, e.Workspace, func(tx *store.Tx) error { return b.post(tx, e) }); err != nil {
		a.Close() // it may have been stored
		return nil, err
	}
	return a, nil
}

func (a *Answer) Read(into []byte) (int, error) {
	for len(a.rest) == 0 {
		if a.whole {
			return 0, io.EOF
		} else if err := a.next(); err != nil {
			return 0, err
		}
	}
	n := copy(into, a.rest)
	a.rest = a.rest[n:]
	return n, nil
}

func (a *Answer) next() error {
	b, e := a.b, a.errand
	got, err := b.watch(a.ctx, e.Workspace, e.ID, a.had, func(now *store.Answering) bool {
		return now == nil || now.Given > a.had || now.Abandoned || b.replica.ID() != e.Asker
	})
	switch {
	case err != nil:
		return err
	case got == nil, got.Given == a.had && !got.Abandoned: // nobody answers a replica that has lost its lease
		return cluster.ErrLost
	case got.Given == a.had:
		return ErrAbandoned
	}
	if a.had, a.rest, a.whole = got.Given, got.Part, got.Whole; a.whole {
		return nil
	}
	return b.persist(a.ctx, e.Asker, e.Workspace, func(tx *store.Tx) error {
		tx.Signal(movedTopic, e.ID, nil)
		return tx.TakePart(e.ID, got.Given)
	})
}

// Close withdraws the question, which ends any work on it. It does not wait.
func (a *Answer) Close() {
	b, e, whole := a.b, a.errand, a.whole
	go func() {
		_ = b.persist(b.open, e.Asker, e.Workspace, func(tx *store.Tx) error { // if it fails, the lease is over, and a sweep does it
			if !whole {
				tx.Signal(postedTopic, e.Replica, nil)
			}
			return tx.DeleteErrand(e.ID)
		})
	}()
}
