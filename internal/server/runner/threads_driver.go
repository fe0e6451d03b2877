package runner

import (
	"context"

	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/wire"
)

// rouseThread sets a thread running, and first its session, whose driver it needs.
func (s *session) rouseThread() {
	if root := s.root(); !root.busy() {
		root.rouse()
	}
	s.setStatus(wire.Running, wire.StatusRunning)
	s.tellRoot()
	s.driveThread(nil)
}

// driveThread gives a thread a driver, which shares its session's slot and sandbox, and ends with it.
func (s *session) driveThread(first record) {
	r, ref, root := s.r, s.ref(), s.root().ref()
	s.atHolder(func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		parent := r.drivers[root]
		if r.stopping.Err() != nil || parent == nil || r.drivers[ref] != nil {
			return
		}
		d := &driver{r: r, ref: ref, parent: parent, ticket: parent.ticket, done: make(chan struct{}), cancelStep: func(error) {}}
		d.kit = &kit{r: r, ref: ref, shared: parent.kit.shared, borrowed: true}
		d.ctx, d.cancel = context.WithCancel(parent.ctx)
		r.drivers[ref] = d
		parent.threads.Go(func() {
			d.run(first)
			d.kit.close()
		})
	})
}

// resumeThreads follows a restart.
func (s *session) resumeThreads() {
	s.endShownThreads()
	s.eachThread(func(t *session) {
		if t.busy() {
			t.driveThread(resume)
		}
	})
}

// awaitThreads keeps a session that has nothing to do busy while any of its threads is. Otherwise it returns nil.
func (d *driver) awaitThreads(s *session) *step {
	if s.Stop != "" && s.Stop != wire.BudgetReached { // its turn has failed, and nobody would read their reports
		s.haltThreads()
	}
	if !s.threadsBusy() {
		return nil
	}
	s.setStatus(wire.Running, wire.StatusRunning)
	s.restPrimary(s.idleEvent())
	return &step{run: func(ctx context.Context) record {
		select {
		case <-d.stirred:
		case <-ctx.Done():
		}
		return nil
	}}
}

// stir ends a driver's wait for its threads.
func (r *Runner) stir(ref store.Ref) {
	if d := r.driver(ref); d != nil {
		select {
		case d.stirred <- struct{}{}:
		default:
		}
	}
}
