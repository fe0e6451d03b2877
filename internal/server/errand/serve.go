package errand

import (
	"context"
	"fmt"
	"io"
	"runtime/debug"
	"time"

	"github.com/paddock/paddock/internal/server/cluster"
	"github.com/paddock/paddock/internal/server/store"
)

// mostInPart bounds what one write carries of an answer.
const mostInPart = 1 << 20

// Handler does an errand. ctx ends when nobody wants that any more. If it fails, a question's answer ends where it is.
type Handler func(ctx context.Context, e store.Errand, answer io.Writer) error

// Handle says how this replica does the errands of a kind. It comes before Start.
func (b *Board) Handle(kind string, handler Handler) {
	if b != nil {
		b.handlers[kind] = handler
	}
}

// serve remembers an errand until the store no longer lists it. That is for good, so none is begun twice.
func (b *Board) serve() {
	begun := map[string]context.CancelFunc{}
	for b.open.Err() == nil {
		if wanted, err := b.db.ErrandsFor(b.open, b.replica.ID()); err == nil { // the lease's renewal tells of a failure
			begun = b.begin(wanted, begun)
		}
		select {
		case <-b.posted:
		case <-time.After(b.replica.Beat()):
		case <-b.open.Done():
		}
	}
}

// begin starts the errands that are new, and ends those that are no longer wanted.
func (b *Board) begin(wanted []store.Errand, earlier map[string]context.CancelFunc) map[string]context.CancelFunc {
	begun := map[string]context.CancelFunc{}
	for _, e := range wanted {
		if begun[e.ID] = earlier[e.ID]; begun[e.ID] != nil {
			delete(earlier, e.ID)
			continue
		}
		ctx, cancel := context.WithCancel(b.open)
		begun[e.ID] = cancel
		b.working.Go(func() {
			if e.Asker == "" {
				b.obey(ctx, e)
			} else {
				b.answer(ctx, e)
			}
		})
	}
	for _, cancel := range earlier {
		cancel()
	}
	return begun
}

// do reports whether the handler has succeeded.
func (b *Board) do(ctx context.Context, e store.Errand, answer io.Writer) bool {
	err := fmt.Errorf("this paddockd knows no errand %q\nupgrade it to the release of the other replicas", e.Kind)
	if handler := b.handlers[e.Kind]; handler != nil {
		func() {
			defer func() {
				if cause := recover(); cause != nil {
					err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
				}
			}()
			err = handler(ctx, e, answer)
		}()
	}
	if err != nil && ctx.Err() == nil {
		b.log.Error("what another replica has asked for has failed", "kind", e.Kind, "workspace", e.Workspace, "session", e.Session, "error", err)
	}
	return err == nil
}

// obey never has an order pass for done when it is not.
func (b *Board) obey(ctx context.Context, e store.Errand) {
	for !b.do(ctx, e, io.Discard) {
		if !cluster.Pause(ctx, b.replica.Lease()) {
			return
		}
	}
	_ = b.persist(ctx, e.Replica, e.Workspace, func(tx *store.Tx) error { // if it fails, the lease is over, and so is the order
		tx.Signal(movedTopic, e.ID, nil)
		return tx.DeleteErrand(e.ID)
	})
}

func (b *Board) answer(ctx context.Context, e store.Errand) {
	out := &parts{b: b, ctx: ctx, errand: e}
	b.do(ctx, e, out)
	if ctx.Err() == nil { // or an answer that was cut off would pass for whole
		_ = out.give(true) // the asker sees that the lease is over
	}
}

// parts writes an answer.
type parts struct {
	b      *Board
	ctx    context.Context
	errand store.Errand
	given  int64
	next   []byte
}

func (p *parts) Write(data []byte) (written int, err error) {
	for written < len(data) && err == nil {
		if len(p.next) == mostInPart {
			err = p.give(false)
			continue
		}
		n := min(len(data)-written, mostInPart-len(p.next))
		p.next, written = append(p.next, data[written:written+n]...), written+n
	}
	return written, err
}

// give first waits until the part before has been taken.
func (p *parts) give(last bool) error {
	b, e := p.b, p.errand
	if p.given > 0 {
		if _, err := b.watch(p.ctx, e.Workspace, e.ID, p.given, func(a *store.Answering) bool { return a != nil && a.Taken == p.given }); err != nil {
			return err
		}
	}
	err := b.persist(p.ctx, e.Replica, e.Workspace, func(tx *store.Tx) error {
		tx.Signal(movedTopic, e.ID, nil)
		return tx.GivePart(e.ID, p.given+1, p.next, last)
	})
	if err == nil {
		p.given, p.next = p.given+1, p.next[:0]
	}
	return err
}

func (b *Board) sweep() {
	for cluster.Pause(b.open, b.replica.Lease()) {
		_ = b.db.SweepErrands(b.open) // the next one tries again
	}
}
