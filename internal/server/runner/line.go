package runner

import (
	"context"

	"github.com/paddock/paddock/internal/server/store"
)

// Replicas count slots in the store. A workspace's busy sessions stand in one line, and the first so many work.
// A session only ever moves forward, and keeps its place when it changes hands.

// slotTopic names a session that has moved to the front.
const slotTopic = "slot"

// keepPlace goes with each change.
func (s *session) keepPlace() {
	if s.r.alone() || s.Parent != "" || s.busy() == s.wasBusy {
		return
	}
	if s.wasBusy = s.busy(); s.wasBusy {
		s.ok(s.tx.JoinLine(s.ID))
	} else {
		s.ok(s.r.leaveLine(s.tx, s.ID))
	}
}

func (r *Runner) leaveLine(tx *store.Tx, session string) error {
	most := r.Config.Workspace(tx.Workspace).Concurrency
	if err := tx.LeaveLine(session); err != nil || most == 0 {
		return err
	}
	next, err := tx.Line(most-1, 1)
	for _, id := range next {
		tx.Signal(slotTopic, id, nil)
	}
	return err
}

// claimSlot reports whether the session is at the front of the line, and then has its driver know.
func (s *session) claimSlot() bool {
	if s.r.alone() {
		return false
	}
	r, root := s.r, s.root().ref()
	if most := r.Config.Workspace(root.Workspace).Concurrency; most > 0 {
		if ahead, err := s.tx.Ahead(root.ID, most); !s.ok(err) || ahead == most {
			return false
		}
	}
	s.tx.AfterCommit(func() {
		if d := r.driver(root); d != nil && !d.ticket.held() {
			close(d.ticket.granted)
		}
	})
	return true
}

func (r *Runner) offerSlot(ref store.Ref) {
	if d := r.driver(ref); d != nil && !d.ticket.held() {
		r.attendSoon(ref)
	}
}

// checkLines finds the sessions whose signal has been lost.
func (r *Runner) checkLines(ctx context.Context) error {
	waiting := map[string]bool{}
	r.mu.Lock()
	for ref, d := range r.drivers {
		if !d.ticket.held() {
			waiting[ref.Workspace] = true
		}
	}
	r.mu.Unlock()
	for workspace := range waiting {
		err := r.DB.Read(ctx, workspace, func(tx *store.Tx) error {
			front, err := tx.Line(0, r.Config.Workspace(workspace).Concurrency)
			for _, id := range front {
				r.offerSlot(store.Ref{Workspace: workspace, ID: id})
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}
