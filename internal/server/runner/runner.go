// Package runner keeps sessions, and runs their turns.
//
// A session's whole state is in the store, and each change to it is one transaction, with the events
// that tell of it. A busy session has a driver, which stores the start of a step, takes it, and then
// stores its end together with the start of the next. An idle session has nothing in memory.
package runner

import (
	"context"
	"log/slog"
	"sync"

	"github.com/paddock/paddock/internal/server/box"
	"github.com/paddock/paddock/internal/server/cluster"
	"github.com/paddock/paddock/internal/server/config"
	"github.com/paddock/paddock/internal/server/errand"
	"github.com/paddock/paddock/internal/server/model"
	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/vault"
	"github.com/paddock/paddock/internal/server/web"
	"github.com/paddock/paddock/internal/server/wire"
)

// Parts are what a Runner works with.
type Parts struct {
	Config *config.Config
	DB     *store.DB
	Models *model.Models
	Boxes  *box.Manager
	Vaults *vault.Keeper
	Log    *slog.Logger
	// Replica and Errands are nil for a server that is alone.
	Replica *cluster.Replica
	Errands *errand.Board
	// ShowsApps says that there is a console, in which MCP Apps can be shown.
	ShowsApps bool
}

// Runner runs the sessions of every workspace.
type Runner struct {
	Parts
	config.Sessions
	feeds feeds
	slots slots
	kits  kits
	web   web.Tools
	// Moves and rounds are for a replica.
	Moves  Moves
	rounds rounds

	// When stopping ends no step starts, and when cut ends, none goes on.
	stopping, cut context.Context
	stop, cutOff  context.CancelFunc
	working       sync.WaitGroup

	mu       sync.Mutex
	drivers  map[store.Ref]*driver
	resaving map[store.Ref]*resaving
}

// New returns a runner that has yet to Start.
func New(parts Parts) *Runner {
	r := &Runner{Parts: parts, Sessions: parts.Config.Sessions, drivers: map[store.Ref]*driver{}, resaving: map[store.Ref]*resaving{}}
	r.feeds = feeds{bySession: map[store.Ref][]*Feed{}, byKey: map[string]int{}, byWorkspace: map[string]int{}}
	r.slots = slots{used: map[string]int{}, waiting: map[string][]chan struct{}{}}
	r.kits = kits{r: r, held: map[store.Ref]*kit{}, parked: map[store.Ref]*kit{}, closing: map[store.Ref]*kit{}}
	r.cut, r.cutOff = context.WithCancel(context.Background())
	r.stopping, r.stop = context.WithCancel(r.cut)
	r.rounds.ctx, r.rounds.end = context.WithCancel(context.Background())
	r.rounds.again = map[store.Ref]bool{}
	return r
}

// Start resumes the sessions that a server has left busy. Call it before any request.
func (r *Runner) Start(ctx context.Context) error {
	start := r.startRounds
	if r.alone() {
		start = r.resumeAll
	}
	if err := start(ctx); err != nil {
		return err
	}
	r.working.Go(r.expireLeases)
	if r.Config.Retention.Sessions > 0 {
		r.working.Go(r.expireSessions)
	}
	return nil
}

// resumeAll is for a server that is alone, to which all that the store shows as running has been lost.
func (r *Runner) resumeAll(ctx context.Context) error {
	lost, err := r.lostJobs(ctx)
	if err != nil {
		return err
	}
	busy, err := r.DB.BusySessions(ctx)
	if err != nil {
		return err
	}
	for _, ref := range busy {
		r.drive(ref, nil, resume)
	}
	for job, owner := range lost {
		r.tellJob(owner, nil, job.Name, endedByRestart)
	}
	return nil
}

func resume(s *session) {
	if s.Status == wire.Running {
		s.Status, s.UpdatedAt = wire.Rescheduling, later(s.UpdatedAt, wire.Now()) // it was not active while the server was down
		s.emit(wire.Event{Type: wire.StatusRescheduled})
	}
	s.resumeThreads()
}

// Stop lets running tools end until ctx does, and starts nothing more. Busy sessions stay so for the next Start, or go
// to the other replicas, each as soon as its own tool has ended.
func (r *Runner) Stop(ctx context.Context) {
	r.mu.Lock()
	r.kits.stop()
	r.mu.Unlock()
	defer context.AfterFunc(ctx, r.cutOff)()
	r.working.Wait()
	r.kits.closeAll()
	r.endRounds()
	r.cutOff()
}

// Busy counts the sessions that run a turn, or wait to.
func (r *Runner) Busy() (n int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, d := range r.drivers {
		if d.parent == nil {
			n++
		}
	}
	return n
}

// Warm counts the idle sessions that still have a sandbox or connections.
func (r *Runner) Warm() int { return r.kits.count() }

// drive gives a busy session its driver. Like a driver's leaving, it follows a commit,
// so a session has a driver just when the store says that it is busy.
func (r *Runner) drive(ref store.Ref, fence *cluster.Fence, first record) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.stopping.Err() != nil || fence.Err() != nil || r.drivers[ref] != nil {
		return
	}
	r.Replica.Use(ref, fence)
	d := r.newDriver(ref)
	r.drivers[ref] = d
	r.working.Go(func() {
		defer r.done(ref)
		if d.run(first); !r.alone() && r.stopping.Err() != nil {
			r.kits.closeParked(ref)
		}
	})
}

func (r *Runner) driver(ref store.Ref) *driver {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.drivers[ref]
}

// interrupt follows a commit too, so it ends the step that was open in that commit and no other.
func (r *Runner) interrupt(ref store.Ref) {
	if d := r.driver(ref); d != nil {
		d.cancelStep(errInterrupted)
	}
}
