package runner

import (
	"context"
	"math/rand/v2"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/paddock/paddock/internal/interrupt"
	"github.com/paddock/paddock/internal/server/store"
)

// mostAtOnce bounds the sessions that a round attends to together. Replicas that race for the same ones thus share them.
const mostAtOnce = 16

// rounds has a replica attend to sessions: at once on a signal, and at every beat to what the store shows, since signals may be lost.
type rounds struct {
	ctx context.Context
	end context.CancelFunc
	all sync.WaitGroup
	mu  sync.Mutex
	// again has the sessions that are being attended to, and whether each has been asked for since.
	again map[store.Ref]bool
}

// startRounds is Start for a replica, to which only the sessions of a dead one fall.
func (r *Runner) startRounds(ctx context.Context) error {
	strays, err := r.DB.Strays(ctx)
	for i := 0; err == nil && i < len(strays); i++ {
		err = r.DB.Write(ctx, strays[i].Workspace, func(tx *store.Tx) error { return tx.SetDue(strays[i].ID, true) })
	}
	if err != nil {
		return err
	}
	r.DB.OnSignal(holdTopic, func(s store.Signal) {
		if len(s.Data) == 0 || string(s.Data) == r.Replica.ID() {
			r.attendSoon(store.Ref{Workspace: s.Workspace, ID: s.ID})
		}
	})
	r.DB.OnSignal(slotTopic, func(s store.Signal) { r.offerSlot(store.Ref{Workspace: s.Workspace, ID: s.ID}) })
	// These are apart, so that a workspace whose lock a frozen replica has does not hold up interrupts in the others.
	r.everyBeat(r.adoptOrphans)
	r.everyBeat(r.checkHeld)
	r.working.Go(r.findStranded)
	return nil
}

func (r *Runner) everyBeat(round func(context.Context) error) {
	ctx := r.rounds.ctx
	r.rounds.all.Go(func() {
		for failing := false; ctx.Err() == nil; interrupt.Sleep(ctx, r.Replica.Beat()) {
			if r.Replica.ID() == "" {
				continue
			}
			err := round(ctx)
			if err != nil && !failing && ctx.Err() == nil {
				r.Log.Warn("the holds on sessions cannot be read", "error", err)
			}
			failing = err != nil
		}
	})
}

func (r *Runner) adoptOrphans(ctx context.Context) error {
	if r.stopping.Err() != nil {
		return nil
	}
	if err := r.Replica.Reap(ctx); err != nil {
		return err
	}
	orphans, err := r.DB.Orphans(ctx)
	rand.Shuffle(len(orphans), func(i, j int) { orphans[i], orphans[j] = orphans[j], orphans[i] })
	r.attendAll(ctx, orphans)
	return err
}

func (r *Runner) checkHeld(ctx context.Context) error {
	held, err := r.DB.HeldBy(ctx, r.Replica.ID())
	if err != nil {
		return err
	}
	for ref, h := range held {
		if h.Due || !r.Replica.InUse(ref) || h.InLine && r.stopping.Err() == nil && r.driver(ref) == nil {
			r.attendSoon(ref)
		}
	}
	return r.checkLines(ctx)
}

func (r *Runner) attendAll(ctx context.Context, sessions []store.Ref) {
	var group errgroup.Group
	group.SetLimit(mostAtOnce)
	for _, ref := range sessions {
		group.Go(func() error { r.attendNow(ctx, ref); return nil })
	}
	_ = group.Wait() // none fails
}

// attendSoon does not wait.
func (r *Runner) attendSoon(ref store.Ref) {
	all := &r.rounds
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.ctx.Err() != nil {
		return
	}
	_, running := all.again[ref]
	if all.again[ref] = running; running {
		return
	}
	all.all.Go(func() {
		for again := true; again; {
			r.attendNow(all.ctx, ref)
			all.mu.Lock()
			if again, all.again[ref] = all.again[ref], false; !again {
				delete(all.again, ref)
			}
			all.mu.Unlock()
		}
	})
}

// endRounds hands over what a replica that has stopped still holds. What it cannot goes to the others with its lease.
func (r *Runner) endRounds() {
	if r.alone() {
		return
	}
	r.rounds.mu.Lock()
	r.rounds.end()
	r.rounds.mu.Unlock()
	r.rounds.all.Wait()
	id := r.Replica.ID()
	if id == "" {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), r.Replica.Lease())
	defer cancel()
	held, _ := r.DB.HeldBy(ctx, id)
	var sessions []store.Ref
	for ref := range held {
		sessions = append(sessions, ref)
	}
	r.attendAll(ctx, sessions)
}
