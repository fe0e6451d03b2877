package runner

import (
	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/wire"
)

const mostWaiting = 100

// Waiting returns the sessions that have questions for a person. A custom tool's call is for a program, and does not count.
func (r *Runner) Waiting(tx *store.Tx) (wire.WaitingSessions, error) {
	ids, err := tx.SessionsThatMayWait(mostWaiting + 1)
	all := wire.WaitingSessions{Data: []wire.WaitingSession{}, HasMore: len(ids) > mostWaiting}
	if err != nil {
		return all, err
	}
	for _, id := range ids[:min(len(ids), mostWaiting)] {
		s, err := r.open(tx, id)
		if err != nil {
			return all, err
		}
		waiting := wire.WaitingSession{SessionID: id, Type: "waiting_session", Title: s.Title, Confirmations: s.confirmations()}
		if _, waiting.Approvals, _, err = tx.CountApprovals(id); !s.ok(err) {
			return all, s.err
		}
		if waiting.Confirmations+waiting.Approvals > 0 {
			all.Data = append(all.Data, waiting)
		}
	}
	return all, nil
}

// confirmations counts the calls that wait for one, in its threads too.
func (s *session) confirmations() (n int) {
	for _, c := range s.Calls {
		if c.State == asking {
			n++
		}
	}
	for _, m := range s.Brood.Live {
		if len(m.Awaits) == 0 {
			continue
		}
		if thread, err := s.r.open(s.tx, m.ID); s.ok(err) {
			n += thread.confirmations()
		}
	}
	return n
}
