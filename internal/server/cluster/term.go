package cluster

import (
	"context"
	"errors"
	"sync"
	"time"
)

// Why a term has ended, for the log.
var (
	errUnproven = errors.New("it was not renewed in time")
	errRunOut   = errors.New("the database says that it has run out")
	errOusted   = errors.New("the database no longer names it as the holder of a session")
)

// term lasts from a replica's joining until it leaves or loses its lease. It never begins again.
type term struct {
	id  string
	ctx context.Context
	end context.CancelCauseFunc

	mu sync.Mutex
	// until is how long this process can prove that the lease lasts.
	until time.Time
	alarm *time.Timer
}

func newTerm(parent context.Context, id string, until time.Time) *term {
	t := &term{id: id, until: until}
	t.ctx, t.end = context.WithCancelCause(parent)
	t.alarm = time.AfterFunc(time.Until(until), func() { t.end(errUnproven) })
	return t
}

// extend never shortens it, since renewals may overtake each other.
func (t *term) extend(until time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if until.After(t.until) {
		t.until = until
		t.alarm.Reset(time.Until(until))
	}
}

// err reads the clock itself, since after a thaw any goroutine may run before the alarm.
// The wall clock counts too: the monotonic one stands still while a machine sleeps.
func (t *term) err() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if now := time.Now(); !now.Before(t.until) || !now.Round(0).Before(t.until) {
		t.end(errUnproven)
	}
	if t.ctx.Err() != nil {
		return ErrLost
	}
	return nil
}
