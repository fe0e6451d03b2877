package runner

import (
	"context"
	"sync/atomic"

	"github.com/paddock/paddock/internal/server/cluster"
	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/wire"
)

// Moves counts the sessions that a replica has taken from others.
type Moves struct {
	// Takeovers are from one that has lost its lease, and Handovers from one that has stopped.
	Takeovers, Handovers atomic.Int64
}

// attendance is what attend has found.
type attendance struct {
	// fence is set if the session was this replica's, or has been taken, and elsewhere if it is another's.
	fence     *cluster.Fence
	elsewhere string
	deleted   bool
}

// attend brings this replica and a session's hold in line with the store, and may be repeated at any time. It takes a session that is
// wanted or has lost its holder, does what other replicas have left to the holder, and gives back one that nothing uses.
func (r *Runner) attend(tx *store.Tx, id string, wanted bool) (found attendance, err error) {
	ref := store.Ref{Workspace: tx.Workspace, ID: id}
	h, err := tx.Hold(id)
	if err != nil {
		return found, err
	}
	found.fence = r.Replica.Own(ref, h)
	taking := found.fence == nil
	if taking && h.Holder != "" && !h.Gone {
		return attendance{elsewhere: h.Holder}, nil
	} else if taking && (r.stopping.Err() != nil || !wanted && !h.Gone && !h.Due) {
		return found, nil
	}
	s, err := r.openSession(tx, id)
	if found.deleted = wire.IsNotFound(err); found.deleted && taking {
		return found, tx.DeleteHold(id)
	} else if found.deleted {
		return found, nil
	} else if err != nil {
		return found, err
	}
	if taking {
		if found.fence, err = r.Replica.Take(tx, id); found.fence == nil {
			return found, err
		}
		tx.AfterCommit(func() { r.noteMove(ref, h) })
	} else if h.Due {
		s.ok(tx.SetDue(id, false))
	}
	// In this order: once it stops, no driver begins a use.
	stopping, used := r.stopping.Err() != nil, r.Replica.InUse(ref)
	jobOwners, err := tx.JobOwnersIn(id)
	if !s.ok(err) {
		return found, s.err
	} else if stopping && !used {
		return found, handOver(tx, id, s.busy() || len(jobOwners) > 0)
	}
	if s.busy() && !h.InLine {
		s.ok(tx.JoinLine(id))
	}
	changed := s.catchUp(found.fence, taking)
	// No job outlasts its session's last use.
	for i := 0; (taking || !used) && i < len(jobOwners); i++ {
		owner := s.relative(jobOwners[i])
		for _, job := range owner.jobs() {
			owner.endJob(job, endedByRestart)
		}
		changed = true
	}
	if changed {
		s.ok(s.save())
	}
	if !used && !s.busy() {
		s.ok(tx.ReleaseHold(id, false))
	}
	return found, s.err
}

func handOver(tx *store.Tx, session string, unfinished bool) error {
	if unfinished {
		tx.Signal(holdTopic, session, nil)
	}
	return tx.ReleaseHold(session, unfinished)
}

func (r *Runner) noteMove(ref store.Ref, from store.Hold) {
	if from.Gone {
		r.Moves.Takeovers.Add(1)
		r.Log.Warn("a session is taken over", "workspace", ref.Workspace, "session", ref.ID, "from", from.Holder, "token", from.Token+1)
	} else if from.Due {
		r.Moves.Handovers.Add(1)
	}
}

// catchUp does all that atHolder may have left undone, and reports whether that has changed the session.
func (s *session) catchUp(fence *cluster.Fence, taken bool) (changed bool) {
	r, ref := s.r, s.ref()
	if s.busy() {
		s.tx.AfterCommit(func() { r.drive(ref, fence, nil); r.stir(ref) })
		if changed = taken; taken {
			resume(s)
		}
		s.noticeInterrupts()
		for _, m := range s.Brood.Live {
			if m.Busy && !taken {
				t := s.relative(m.ID)
				t.driveThread(nil)
				t.noticeInterrupts()
			}
		}
		s.claimSlot()
	}
	for _, id := range s.Brood.Ended {
		s.relative(id).endProcesses()
		s.Brood.Ended, changed = nil, true
	}
	if s.Status == wire.Terminated {
		s.tx.AfterCommit(func() { r.kits.drop(ref) })
	}
	return changed
}

// noticeInterrupts ends the open step if an interrupt has been stored since that began.
func (s *session) noticeInterrupts() {
	r, ref, stored := s.r, s.ref(), s.Interrupts
	s.tx.AfterCommit(func() {
		if d := r.driver(ref); d != nil && d.interrupts != stored {
			d.cancelStep(errInterrupted)
		}
	})
}

// attendNow is attend, with the end of a session that has been deleted.
func (r *Runner) attendNow(ctx context.Context, ref store.Ref) {
	var found attendance
	err := r.DB.Write(ctx, ref.Workspace, func(tx *store.Tx) (err error) {
		found, err = r.attend(tx, ref.ID, false)
		return err
	})
	if err == nil && found.deleted && found.fence != nil {
		r.Purge(ref)
		err = r.DB.Write(ctx, ref.Workspace, func(tx *store.Tx) error {
			if r.Replica.InUse(ref) {
				return nil // the last use attends again
			}
			return tx.DeleteHold(ref.ID)
		})
	}
	if err != nil && ctx.Err() == nil && r.Replica.ID() != "" {
		r.Log.Warn("a session's hold cannot be brought up to date, and is tried again", "workspace", ref.Workspace, "session", ref.ID, "error", err)
	}
}
