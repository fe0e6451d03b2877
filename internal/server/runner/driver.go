package runner

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"time"

	"github.com/paddock/paddock/internal/interrupt"
	"github.com/paddock/paddock/internal/server/cluster"
	"github.com/paddock/paddock/internal/server/model"
	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/wire"
)

var errInterrupted = errors.New("interrupted")

// A harness produces an agent's turns. The driver sees to all else: slots, interrupts, outputs and restarts.
type harness interface {
	// next stores the start of the next step, and returns it. It is asked only while the
	// session has work. It returns nil if it has changed the session without needing a step.
	next(s *session) *step
}

// step is what happens between two commits.
type step struct {
	run func(ctx context.Context) record
	// lasting marks one that a server lets end before it stops, since it cannot be repeated.
	lasting bool
}

// record stores what came of a step. It runs again if the commit fails, so it changes only the session.
type record func(*session)

// driver runs a session for as long as that is busy.
type driver struct {
	r      *Runner
	ref    store.Ref
	ticket ticket
	// ctx ends when the session is deleted, or its lease is lost.
	ctx    context.Context
	cancel context.CancelFunc
	done   chan struct{}

	// A thread's driver has a parent. A session's has threads, and is stirred when it need wait for them no longer.
	parent  *driver
	threads sync.WaitGroup
	stirred chan struct{}

	// These are set by the first commit that finds work.
	harness harness
	kit     *kit
	// entry is the one that harness was made for.
	entry int
	// arrived is set once it has looked for lost changes.
	arrived bool
	// cost is yet to be added to the workspace's spending, even if the session is gone.
	cost model.Cost

	// stepCtx is made, and cancelStep called, only after commits, which come one at a time.
	stepCtx    context.Context
	cancelStep context.CancelCauseFunc
	// interrupts is the session's count when the step began.
	interrupts int64
}

func (r *Runner) newDriver(ref store.Ref) *driver {
	d := &driver{r: r, ref: ref, done: make(chan struct{}), stirred: make(chan struct{}, 1), cancelStep: func(error) {}, kit: r.kits.take(ref)}
	if r.alone() {
		d.ticket = r.slots.join(ref.Workspace, r.Config.Workspace(ref.Workspace).Concurrency)
	} else {
		d.ticket = ticket{ref.Workspace, make(chan struct{})} // for claimSlot
	}
	d.ctx, d.cancel = context.WithCancel(d.kit.shared.ctx)
	return d
}

func (d *driver) run(outcome record) {
	defer close(d.done)
	defer d.cancel()
	defer d.threads.Wait()
	for {
		next, err := d.commit(outcome)
		if err != nil {
			d.leave() // the server is stopping or has lost its lease, and the next one will take the session from what is stored
		}
		if err != nil || next == nil {
			return
		}
		outcome = d.take(next)
	}
}

// commit stores the end of a step and the start of the next, or that there is none.
func (d *driver) commit(outcome record) (next *step, err error) {
	err = d.r.persist(d.ref, d.kit.shared.fence, func(tx *store.Tx) error {
		var interrupts int64
		next = nil
		tx.AfterCommit(func() { d.begin(next, interrupts) })
		if d.cost > 0 {
			if err := tx.Spend(wire.Now(), int64(d.cost)); err != nil {
				return err
			}
		}
		s, err := d.r.open(tx, d.ref.ID)
		if wire.IsNotFound(err) {
			return nil
		} else if err != nil {
			return err
		}
		if outcome != nil {
			outcome(s)
		}
		s.closeLeftovers()
		if s.busy() && d.r.stopping.Err() == nil {
			next = d.next(s)
		}
		interrupts = s.Interrupts
		return s.save()
	})
	d.cost = 0
	return next, err
}

// persist tries a holder's write until it succeeds, the server stops or the lease is lost, so that nothing goes on unrecorded.
func (r *Runner) persist(ref store.Ref, fence *cluster.Fence, write func(*store.Tx) error) error {
	for pause := 100 * time.Millisecond; ; pause = min(2*pause, 10*time.Second) {
		err := r.DB.Write(fence.Context(), ref.Workspace, func(tx *store.Tx) error {
			if err := fence.Check(tx); err != nil {
				return err
			}
			return write(tx)
		})
		if errors.Is(err, store.ErrInDoubt) { // a second try might store it twice
			fence.Forfeit(err)
		}
		if err == nil || r.stopping.Err() != nil || fence.Err() != nil || errors.Is(err, cluster.ErrLost) {
			return err
		}
		r.Log.Error("a session waits because its step cannot be stored", "workspace", ref.Workspace, "session", ref.ID, "error", err)
		select {
		case <-time.After(pause):
		case <-r.stopping.Done():
		case <-fence.Context().Done():
		}
	}
}

// amend stores a change between a session's commits. cost joins the workspace's spending, even if the session is gone.
func (r *Runner) amend(ref store.Ref, fence *cluster.Fence, cost model.Cost, change record) {
	_ = r.persist(ref, fence, func(tx *store.Tx) error { // if it fails, the session is no longer this server's
		if cost > 0 {
			if err := tx.Spend(wire.Now(), int64(cost)); err != nil {
				return err
			}
		}
		s, err := r.open(tx, ref.ID)
		if wire.IsNotFound(err) {
			return nil
		} else if err != nil {
			return err
		}
		change(s)
		return s.save()
	})
}

// warn stores a failure in the middle of a step.
func (k *kit) warn(failure wire.Failure) {
	k.r.amend(k.ref, k.shared.fence, 0, func(s *session) { s.warn(failure) })
}

func (d *driver) next(s *session) *step {
	d.arrive(s)
	for s.err == nil && s.hasWork() {
		if next, ending := d.endHarnessTurn(s); next != nil {
			return next
		} else if ending {
			continue
		}
		if !d.ticket.held() && !s.claimSlot() {
			return d.awaitSlot()
		}
		if pause := time.Until(s.Setbacks.RetryAt); pause > 0 {
			return &step{run: func(ctx context.Context) record { interrupt.Sleep(ctx, min(pause, longestPause)); return endPause(ctx) }}
		}
		s.setStatus(wire.Running, wire.StatusRunning)
		s.tellPrimary(wire.Running, wire.Event{Type: wire.ThreadRunning})
		if d.harness == nil || d.entry != s.Chain.Entry {
			if s.skipUnfit() {
				continue
			}
			d.entry = s.Chain.Entry
			d.harness = newHarness(d, s)
		} else if next := d.harness.next(s); next != nil {
			d.markUnsaved(s)
			return next
		}
	}
	if wait := d.awaitThreads(s); wait != nil {
		return wait
	}
	if s.Uncollected || d.kit.unsettled || d.saveIsDue() {
		return d.finish(s)
	}
	s.rest()
	return nil
}

func endPause(ctx context.Context) record {
	if ctx.Err() != nil {
		return nil
	}
	return func(s *session) { s.Setbacks.RetryAt = time.Time{} }
}

func (d *driver) awaitSlot() *step {
	return &step{run: func(ctx context.Context) record {
		select {
		case <-d.ticket.granted:
		case <-ctx.Done():
		}
		return nil
	}}
}

// finish waits for a sandbox that is still starting, so that its problems are told within the turn, collects the outputs, and saves the files.
func (d *driver) finish(s *session) *step {
	collect := s.Uncollected
	spec, unusable := s.sandboxSpec(s.agent())
	return &step{lasting: true, run: func(ctx context.Context) record {
		if collect && unusable == nil {
			d.kit.start(spec)
		}
		d.kit.await(ctx)
		running := d.stillRunning()
		// Outputs are collected after an interrupt too.
		err := d.kit.finish(ctx, d.ctx, collect)
		unsaved := d.saveFiles(running)
		if d.ctx.Err() != nil {
			return nil
		}
		return func(s *session) {
			if s.Uncollected = false; err != nil {
				s.warn(wire.Failure{Type: unknownError, Message: err.Error()})
			}
			if unsaved != nil {
				s.warn(wire.Failure{Type: notSaved, Message: unsaved.Error()})
			}
		}
	}}
}

// begin follows a commit.
func (d *driver) begin(next *step, interrupts int64) {
	if interrupts != d.interrupts { // the commit may have overtaken another replica's call
		d.cancelStep(errInterrupted)
		d.interrupts = interrupts
	}
	if d.stepCtx != nil && errors.Is(context.Cause(d.stepCtx), errInterrupted) && d.kit.unsettled {
		d.kit.abort() // or the turn's end would wait for a clone
	}
	if d.cancelStep(nil); next == nil {
		d.leave()
		return
	}
	d.stepCtx, d.cancelStep = context.WithCancelCause(d.ctx)
}

func (d *driver) leave() {
	if d.parent == nil {
		if d.r.alone() {
			d.r.slots.leave(d.ticket)
		}
		d.r.kits.park(d.kit)
	}
	d.r.mu.Lock()
	defer d.r.mu.Unlock()
	delete(d.r.drivers, d.ref)
}

func (d *driver) take(next *step) (outcome record) {
	// One session's fault must not end them all, and again at each start.
	defer func() {
		if cause := recover(); cause != nil {
			d.r.Log.Error("a step has panicked", "session", d.ref.ID, "cause", fmt.Sprint(cause), "stack", string(debug.Stack()))
			d.kit.unsettled = false
			outcome = func(s *session) {
				s.closeLeftovers()
				s.Outside.interrupt()
				s.fail(unknownError, "the server has failed; its log has the cause")
				s.Uncollected = false
			}
		}
	}()
	if d.kit.shared.fence.Err() != nil {
		return nil
	}
	ctx, cancel := context.WithCancel(d.stepCtx)
	defer cancel()
	if !next.lasting {
		defer context.AfterFunc(d.r.stopping, cancel)()
	}
	return next.run(ctx)
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
