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
	// Replica is nil for a server that is alone.
	Replica *cluster.Replica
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

	// When stopping ends no step starts, and when cut ends, none goes on.
	stopping, cut context.Context
	stop, cutOff  context.CancelFunc
	working       sync.WaitGroup

	mu      sync.Mutex
	drivers map[store.Ref]*driver
}

// New returns a runner that has yet to Start.
func New(parts Parts) *Runner {
	r := &Runner{Parts: parts, Sessions: parts.Config.Sessions, drivers: map[store.Ref]*driver{}}
	r.feeds = feeds{bySession: map[store.Ref][]*Feed{}, byKey: map[string]int{}, byWorkspace: map[string]int{}}
	r.slots = slots{used: map[string]int{}, waiting: map[string][]chan struct{}{}}
	r.kits = kits{r: r, held: map[store.Ref]*kit{}, parked: map[store.Ref]*kit{}, closing: map[store.Ref]*kit{}}
	r.cut, r.cutOff = context.WithCancel(context.Background())
	r.stopping, r.stop = context.WithCancel(r.cut)
	return r
}

// Start resumes the sessions that were busy when the server last ran. Call it before any request.
func (r *Runner) Start(ctx context.Context) error {
	lost, err := r.lostJobs(ctx)
	if err != nil {
		return err
	}
	busy, err := r.DB.BusySessions(ctx)
	if err != nil {
		return err
	}
	for _, ref := range busy {
		r.drive(ref, resume)
	}
	for job, owner := range lost {
		r.tellJob(owner, job.Name, endedByRestart)
	}
	r.working.Go(r.expireLeases)
	if r.Config.Retention.Sessions > 0 {
		r.working.Go(r.expireSessions)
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

// Stop lets running tools end until ctx does, and starts nothing more. Busy sessions stay so for the next Start.
func (r *Runner) Stop(ctx context.Context) {
	r.mu.Lock()
	r.stop()
	r.mu.Unlock()
	defer context.AfterFunc(ctx, r.cutOff)()
	r.working.Wait()
	r.kits.closeAll()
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
func (r *Runner) drive(ref store.Ref, first record) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.stopping.Err() == nil && r.drivers[ref] == nil {
		d := r.newDriver(ref)
		r.drivers[ref] = d
		r.working.Go(func() { d.run(first) })
	}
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
