package runner

import (
	"cmp"
	"net/http"
	"time"

	"github.com/paddock/paddock/internal/interrupt"
	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/wire"
)

// An item of work is leased once. When it stops, however that comes about, the calls that its worker could
// have started are closed in the same transaction, and the session gets a new item when it next needs one.

// Acknowledge starts a queued item's lease. A repeat changes nothing, since a worker stops an item whose ack fails.
func (r *Runner) Acknowledge(tx *store.Tx, w *store.Work) error {
	if w.State == wire.WorkStopped {
		return wire.Conflict("the work has stopped")
	} else if w.State != wire.WorkQueued {
		return nil
	}
	now := wire.Now()
	w.State, w.AcknowledgedAt, w.HeldAt = wire.WorkStarting, &now, now.Add(time.Duration(r.WorkerLease))
	return tx.PutWork(w)
}

// Heartbeat extends a lease by some seconds, or by the usual time, if its last heartbeat is the expected one or none is.
func (r *Runner) Heartbeat(tx *store.Tx, w *store.Work, expected string, seconds int) (wire.WorkHeartbeat, error) {
	beat := wire.WorkHeartbeat{
		Type: "work_heartbeat", State: w.State, LastHeartbeat: wire.NoHeartbeat, TTLSeconds: cmp.Or(seconds, int(time.Duration(r.WorkerLease).Seconds())),
	}
	now := wire.Now()
	if last := w.LatestHeartbeatAt; last != nil {
		beat.LastHeartbeat, now = last.Format(time.RFC3339Nano), later(now, last.Add(time.Microsecond))
	}
	switch {
	case expected != "" && expected != beat.LastHeartbeat:
		return beat, leaseLost("expected_last_heartbeat: it is not the last one, so another worker has the lease")
	case w.State == wire.WorkQueued:
		return beat, leaseLost("the work is still queued; acknowledge it first")
	case w.State == wire.WorkStopped:
		return beat, nil
	case !w.Leased():
		return beat, leaseLost("the lease has run out")
	case w.State == wire.WorkStarting:
		w.State, w.StartedAt = wire.WorkActive, &now
	}
	w.LatestHeartbeatAt, w.HeldAt = &now, now.Add(time.Duration(beat.TTLSeconds)*time.Second)
	beat.State, beat.LastHeartbeat, beat.LeaseExtended = w.State, now.Format(time.RFC3339Nano), true
	return beat, tx.PutWork(w)
}

func leaseLost(why string) error {
	err := wire.Invalid("%s", why)
	err.Status = http.StatusPreconditionFailed
	return err
}

// StopWork stops an item. Without force, one that a worker has is only asked to stop.
func (r *Runner) StopWork(tx *store.Tx, w *store.Work, force bool) error {
	if w.State == wire.WorkStopped {
		return wire.Conflict("the work has stopped already")
	}
	w.StopRequestedAt = cmp.Or(w.StopRequestedAt, new(wire.Now()))
	if force || !w.Leased() {
		return r.endWork(tx, w)
	}
	w.State = wire.WorkStopping
	return tx.PutWork(w)
}

// AbandonWork has all of a deleted environment's work lapse, since no worker can serve it.
func AbandonWork(tx *store.Tx, environment string) error {
	all, err := tx.UnstoppedWork(environment)
	for i := 0; err == nil && i < len(all); i++ {
		all[i].State, all[i].HeldAt = wire.WorkStopping, time.Time{}
		err = tx.PutWork(all[i])
	}
	return err
}

func (r *Runner) endWork(tx *store.Tx, w *store.Work) error {
	w.State, w.StoppedAt = wire.WorkStopped, new(wire.Now())
	if err := tx.PutWork(w); err != nil {
		return err
	}
	s, err := r.open(tx, w.Data.ID)
	if err != nil || !s.loseWorker(w.AcknowledgedAt != nil) {
		return err
	}
	return s.save()
}

// expireLeases stops the items whose workers have gone quiet, until the server stops.
func (r *Runner) expireLeases() {
	for r.stopping.Err() == nil {
		lapsed, err := r.DB.LapsedWork(r.stopping)
		for _, w := range lapsed {
			err = cmp.Or(r.DB.Write(r.stopping, w.Workspace, func(tx *store.Tx) error { return r.expireLease(tx, w) }), err)
		}
		if err != nil && r.stopping.Err() == nil {
			r.Log.Error("the leases that have run out cannot be ended", "error", err)
		}
		interrupt.Sleep(r.stopping, time.Second)
	}
}

func (r *Runner) expireLease(tx *store.Tx, seen *store.Work) error {
	w, err := tx.Work(seen.EnvironmentID, seen.ID)
	if wire.IsNotFound(err) || err == nil && (w.Leased() || w.State == wire.WorkStopped) {
		return nil
	} else if err != nil {
		return err
	}
	tx.AfterCommit(func() {
		r.Log.Warn("a worker's lease has run out", "workspace", w.Workspace, "session", w.Data.ID, "work", w.ID)
	})
	return r.endWork(tx, w)
}
