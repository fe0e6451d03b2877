package guard

import (
	"errors"
	"time"

	"github.com/paddock/paddock/internal/plan"
	"github.com/paddock/paddock/internal/text"
)

const (
	// armDelay keeps the first passes out of the way of the command's start.
	armDelay = 20 * time.Millisecond
	// sweepInterval catches what raises no event, such as a write through a hard link.
	sweepInterval = time.Second
	// pollInterval applies while some directory cannot be watched.
	pollInterval = 50 * time.Millisecond
	// breather batches events, so that a busy directory costs little.
	breather = 2 * time.Millisecond
)

// Watch keeps the guards up until Close, and returns at once. Call it once.
//
// restore is given every cover whenever one may have dropped, and must not call
// the Guard. stop is called at most once, and must end the sandbox.
func (g *Guard) Watch(restore func([]plan.Cover) error, stop func(error)) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.restore, g.stop = restore, stop
	g.watchConfigLocks()
	go g.loop()
}

// Check makes one pass now. Before Watch it has no way to restore a cover, and does nothing.
func (g *Guard) Check() {
	g.locked(func() error {
		g.env.relist = true
		_, err := g.keepUp(nil)
		return err
	})
}

// locked runs work if the guard is watching, and reports whether it still is.
func (g *Guard) locked(work func() error) bool {
	g.mu.Lock()
	if g.closed || g.stopped || g.restore == nil {
		g.mu.Unlock()
		return false
	}
	err := work()
	g.stopped = err != nil
	g.mu.Unlock()
	if err != nil {
		g.stop(err) // unlocked, because it may lead to Close
	}
	return err == nil
}

// keepUp makes a pass and acts on it.
func (g *Guard) keepUp(touched map[string]bool) (*pass, error) {
	p := g.reconcile(running, touched)
	if p.dropped != "" {
		if err := g.restore(g.toRestore()); err != nil {
			next := "it changed during the run: check it, then run again"
			if advised := (interface{ Advice() string })(nil); errors.As(err, &advised) {
				next = advised.Advice()
			}
			p.fail(failure("restore the guard on", p.dropped, err, next))
		}
	}
	if p.err == nil {
		for _, name := range p.newlyMasked {
			g.say("%s appeared during the run, and now reads as empty inside\nto let the sandbox use it, run with --unprotect %s", text.Escape(name), text.Shell(name))
		}
	}
	if err := g.record.update(g.snapshot()); err != nil {
		p.fail(stateFailure(g.cfg.StateDir, err))
	}
	// The host is not late for the time in which nothing was looking.
	for _, h := range g.held {
		if !h.gone.IsZero() && p.now.Sub(h.gone) < g.grace {
			h.gone = h.gone.Add(time.Since(p.now))
		}
	}
	return p, p.err
}

func (g *Guard) loop() {
	select {
	case <-g.done:
		return
	case <-time.After(armDelay):
	}
	var w watcher
	armed := g.locked(func() error {
		if g.events == nil {
			g.events = newNotifier()
		}
		w.events, g.armed = g.events, true
		return nil
	})
	if !armed {
		return
	}
	defer g.disarm(&w)
	for g.locked(func() error { return g.turn(&w) }) {
		if w.events == nil {
			select {
			case <-g.done:
			case <-time.After(time.Until(w.due)):
			}
			continue
		}
		if w.idle {
			time.Sleep(breather)
		}
		w.err = w.events.wait(time.Until(w.due))
	}
}

// watcher is the state of the loop.
type watcher struct {
	// events is nil where changes can only be polled for.
	events *notifier
	// due is when the next pass is made, event or not.
	due time.Time
	// complete is set while every change raises an event.
	complete bool
	// idle is set after events that did not matter.
	idle bool
	err  error
}

func (g *Guard) disarm(w *watcher) {
	g.mu.Lock()
	g.events = nil
	g.mu.Unlock()
	if w.events != nil {
		w.events.close()
	}
}

// turn reads the waiting events, and makes a pass if they or the clock call for one.
func (g *Guard) turn(w *watcher) error {
	var events []event
	if w.events != nil {
		var err error
		events, err = w.events.drain()
		if err = errors.Join(w.err, err); err != nil {
			return failure("watch", g.cfg.Workspace, err, "run again")
		}
	}
	touched, matters := g.sift(events)
	if w.idle = !matters && time.Now().Before(w.due); w.idle {
		return nil
	}
	g.env.relist = g.env.relist || !w.complete
	p, err := g.keepUp(touched)
	fresh, watched := false, false
	if w.events != nil {
		fresh, watched = w.events.watch(p.interests)
	}
	w.complete = watched && !fresh
	switch w.due = time.Now(); {
	case fresh: // something may have changed before its directory was watched
	case p.again:
		w.due = w.due.Add(5 * breather)
	case watched:
		w.due = w.due.Add(sweepInterval)
	default:
		w.due = w.due.Add(max(pollInterval, 10*time.Since(p.now)))
	}
	return err
}
