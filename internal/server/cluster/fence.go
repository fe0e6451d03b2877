package cluster

import (
	"context"

	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/wire"
)

// ErrLost says that this replica does not hold the session, or cannot prove it. No retry mends that.
var ErrLost = wire.Unavailable("this replica has lost its lease on the session; try again in a moment")

// Fence is the right to run a session and to write for it. Take it once, when the work begins: a later one may be of a later holding.
// A nil one, as a server that is alone has, always holds.
type Fence struct {
	r     *Replica
	term  *term
	ref   store.Ref
	token int64
}

// Fence returns the one under which a session is in use here. If it is not, that one never holds.
func (r *Replica) Fence(session store.Ref) *Fence {
	if r == nil {
		return nil
	}
	if f := r.bound(session); f != nil {
		return f
	}
	return &Fence{r: r, term: neverHeld, ref: session}
}

var neverHeld = func() *term {
	t := &term{}
	t.ctx, t.end = context.WithCancelCause(context.Background())
	t.end(ErrLost)
	return t
}()

// Token grows whenever the session changes hands. It is 0 for a server that is alone.
func (f *Fence) Token() int64 {
	if f == nil {
		return 0
	}
	return f.token
}

// Err asks only this process's clock. Call it right before anything that cannot be taken back.
func (f *Fence) Err() error {
	if f == nil {
		return nil
	}
	return f.term.err()
}

// Context ends when the lease is lost.
func (f *Fence) Context() context.Context {
	if f == nil {
		return context.Background()
	}
	return f.term.ctx
}

// Check comes first in a write, which must return its error. A takeover is a write of the same workspace, so none falls between it and the commit.
func (f *Fence) Check(tx *store.Tx) error {
	if err := f.Err(); f == nil || err != nil {
		return err
	}
	holds, err := tx.Holds(f.term.id, f.ref.ID, f.token)
	if err != nil || holds {
		return err
	}
	if current := f.r.bound(f.ref); current != nil && *current == *f { // and not one that was given back
		f.term.end(errOusted)
	}
	return ErrLost
}

// Forfeit gives up the lease, for a holder that no longer knows what it has stored. Its sessions then go on from the store.
func (f *Fence) Forfeit(cause error) {
	if f != nil {
		f.term.end(cause)
	}
}

// Take makes this replica a session's holder, whoever was. It returns nil if it has no lease.
func (r *Replica) Take(tx *store.Tx, session string) (*Fence, error) {
	t := r.term.Load()
	if t.err() != nil {
		return nil, nil
	}
	token, err := tx.TakeHold(t.id, session)
	if err != nil || token == 0 {
		return nil, err
	}
	return &Fence{r, t, store.Ref{Workspace: tx.Workspace, ID: session}, token}, nil
}

// Own returns the fence of a hold that is this replica's, or nil.
func (r *Replica) Own(session store.Ref, h store.Hold) *Fence {
	if t := r.term.Load(); h.Holder == t.id && !h.Gone && t.err() == nil {
		return &Fence{r, t, session, h.Token}
	}
	return nil
}
