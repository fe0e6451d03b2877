// Package cluster makes a server one of several replicas on a shared database.
//
// A replica has one lease, which it renews by the database's clock. It holds a session under a token that grows whenever
// the session changes hands, and each write that it makes as the holder checks both in its transaction: that is the fence.
// A server that is alone has a nil *Replica and nil fences, whose methods ask the store nothing.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/wire"
)

// Replica is this process. Its methods may be called concurrently.
type Replica struct {
	db    *store.DB
	lease time.Duration
	log   *slog.Logger
	host  string
	// note is a file that has its latest ID, or "".
	note string
	// term is the latest, which may have ended.
	term atomic.Pointer[term]

	running context.Context
	stop    context.CancelFunc
	keeping sync.WaitGroup
	losses  atomic.Int64

	mu   sync.Mutex
	uses map[store.Ref]*use
	// freed is broadcast whenever a session's last use ends.
	freed sync.Cond
}

// Join starts a lease, and keeps it until Leave. After a loss it joins anew, once nothing uses what it held.
// note is "", or a file in a directory that this process has to itself. The replica that it names is thus
// known to be dead, unless the directory is a copy from another host, and its lease is not waited for.
func Join(ctx context.Context, db *store.DB, lease time.Duration, note string, log *slog.Logger) (*Replica, error) {
	r := &Replica{db: db, lease: lease, log: log, note: note, uses: map[store.Ref]*use{}}
	r.freed.L = &r.mu
	r.host, _ = os.Hostname() // "" will do
	r.running, r.stop = context.WithCancel(context.Background())
	if last, err := os.ReadFile(note); err == nil {
		_ = r.retire(ctx, string(last)) // or else it runs out
	}
	if err := r.join(ctx); err != nil {
		return nil, fmt.Errorf("cannot join the database's replicas: %w", err)
	}
	r.keeping.Go(r.keep)
	return r, nil
}

func (r *Replica) join(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, r.lease)
	defer cancel()
	id, asked := wire.NewID("repl"), time.Now()
	if err := r.db.AddReplica(ctx, id, r.host, r.lease); err != nil {
		return err
	}
	if r.note != "" {
		_ = os.WriteFile(r.note, []byte(id), 0o600) // without it, the lease of one that has crashed just runs out
	}
	r.term.Store(newTerm(r.running, id, r.provenUntil(asked)))
	r.log.Info("joined the replicas", "replica", id, "lease", r.lease.String())
	return nil
}

// provenUntil counts from before the database has read its clock, and leaves time to end the sandboxes.
func (r *Replica) provenUntil(asked time.Time) time.Time { return asked.Add(r.lease - r.lease/10) }

func (r *Replica) keep() {
	for {
		t := r.term.Load()
		for Pause(t.ctx, r.lease/5) {
			r.keeping.Go(func() { r.renew(t) }) // so that one connection which hangs does not cost the lease
		}
		if r.running.Err() != nil {
			return
		}
		r.losses.Add(1)
		r.log.Error("the lease is lost, so this replica's sessions go to others", "replica", t.id, "cause", context.Cause(t.ctx))
		r.awaitUnused(t)
		for r.rejoin(t) != nil {
			if !Pause(r.running, r.Beat()) {
				return
			}
		}
	}
}

func (r *Replica) renew(t *term) {
	asked := time.Now()
	ctx, cancel := context.WithTimeout(t.ctx, r.lease/2) // which frees its connection while another can still save the lease
	defer cancel()
	switch renewed, err := r.db.RenewReplica(ctx, t.id, r.lease); {
	case err != nil && t.ctx.Err() == nil:
		r.log.Warn("the lease cannot be renewed", "replica", t.id, "error", err)
	case renewed:
		t.extend(r.provenUntil(asked))
	default:
		t.end(errRunOut)
	}
}

func (r *Replica) rejoin(last *term) error {
	if err := r.retire(r.running, last.id); err != nil {
		return err
	}
	return r.join(r.running)
}

func (r *Replica) retire(ctx context.Context, id string) error {
	ctx, cancel := context.WithTimeout(ctx, r.lease/2)
	defer cancel()
	return r.db.RetireReplica(ctx, id, r.host)
}

// Leave ends the lease. Nothing may run under it any more, since others take what it still holds.
func (r *Replica) Leave() {
	if r == nil {
		return
	}
	r.mu.Lock()
	r.stop()
	r.freed.Broadcast()
	r.mu.Unlock()
	r.keeping.Wait()
	if err := r.retire(context.Background(), r.term.Load().id); err != nil && !errors.Is(err, store.ErrClosed) {
		r.log.Warn("the lease cannot be given up, and will run out", "error", err)
	}
}

// Reap declares the replicas gone whose leases have run out, which frees their sessions.
func (r *Replica) Reap(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, r.lease/2)
	defer cancel()
	reaped, err := r.db.ReapReplicas(ctx)
	if reaped > 0 {
		r.log.Warn("other replicas' leases have run out", "replicas", reaped)
	}
	return err
}

// ID is what others know this replica by. It changes after a loss, and is "" while there is no lease.
func (r *Replica) ID() string {
	if r == nil {
		return ""
	}
	if t := r.term.Load(); t.err() == nil {
		return t.id
	}
	return ""
}

// Lease is how long a replica may be silent. It is 0 for a server that is alone.
func (r *Replica) Lease() time.Duration {
	if r == nil {
		return 0
	}
	return r.lease
}

// Beat is how often to look in the store for what a signal should have told.
func (r *Replica) Beat() time.Duration { return min(r.Lease()/10, time.Second) }

// Losses counts the leases that it has lost.
func (r *Replica) Losses() int64 { return r.losses.Load() }

// Holder returns the replica that runs a session, which may be this one, or "" if none does.
// One that has died counts until its lease has run out and another has noticed. A thread goes by its session.
func (r *Replica) Holder(tx *store.Tx, session string) (string, error) {
	if r == nil {
		return "", nil
	}
	h, err := tx.Hold(session)
	if h.Gone {
		return "", err
	}
	return h.Holder, err
}

// Pause waits, and reports whether ctx has outlasted that.
func Pause(ctx context.Context, length time.Duration) bool {
	select {
	case <-time.After(length):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
