package runner

import (
	"slices"

	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/wire"
)

// openThread returns a session for its primary thread's ID.
func (r *Runner) openThread(tx *store.Tx, session, thread string) (*session, error) {
	s, err := r.openSession(tx, session)
	if err != nil || thread == wire.PrimaryThreadID(session) {
		return s, err
	}
	t := s.findThread(thread)
	if t == nil && s.err == nil {
		return nil, wire.NotFound("thread", thread)
	}
	return t, s.err
}

// History returns the ID under which a thread's events are kept, or with "" the session's.
func (r *Runner) History(tx *store.Tx, session, thread string) (string, error) {
	if thread == "" {
		_, err := tx.Session(session)
		return session, err
	}
	t, err := r.openThread(tx, session, thread)
	if err != nil {
		return "", err
	}
	return t.ID, nil
}

// Thread returns one as a client sees it.
func (r *Runner) Thread(tx *store.Tx, session, thread string) (wire.Thread, error) {
	t, err := r.openThread(tx, session, thread)
	if err != nil {
		return wire.Thread{}, err
	}
	return t.asThread(), t.err
}

// Threads returns a page of the session q.Parent's threads, in the order in which they were made, and the After of the next page.
func (r *Runner) Threads(tx *store.Tx, q store.Query, statuses []string) (threads []wire.Thread, next int64, err error) {
	s, err := r.openSession(tx, q.Parent)
	if err != nil {
		return nil, 0, err
	}
	rows, err := tx.ThreadsOf(s.ID)
	if err != nil {
		return nil, 0, err
	}
	rows = slices.Insert(rows, 0, s.Session)
	for i := q.After; i < int64(len(rows)); i++ { // none is ever removed, so its index is its place
		t := s.relative(rows[i].ID)
		switch {
		case t.err != nil:
			return nil, 0, t.err
		case len(statuses) > 0 && !slices.Contains(statuses, t.threadStatus()):
		case len(threads) == q.Limit:
			return threads, i, nil
		default:
			threads = append(threads, t.asThread())
			s.ok(t.err)
		}
	}
	return threads, 0, s.err
}

func (s *session) threadStatus() string {
	if s.busy() && s.Brood.Primary == wire.Idle {
		return wire.Idle
	}
	return s.Status
}

func (s *session) asThread() wire.Thread {
	agent, b := s.agent(), s.Brood
	own := &session{progress: progress{Usage: addUsage(s.Usage, b.Usage, -1), Cost: s.Cost - b.Cost, Unpriced: s.Unpriced, Active: s.Active - b.Waited}}
	until := later(wire.Now(), s.UpdatedAt)
	switch {
	case s.Status == wire.Terminated:
		until = s.UpdatedAt
	case b.Primary == wire.Idle:
		own.Active = b.IdleAt - b.Waited
	case s.Status == wire.Running:
		own.Active += until.Sub(s.UpdatedAt)
	}
	t := wire.Thread{
		ID: wire.PrimaryThreadID(s.ID), Type: "session_thread", SessionID: s.ID, Status: s.threadStatus(), Agent: agent.InThread(),
		Usage: own.usage(), CreatedAt: s.CreatedAt, UpdatedAt: s.UpdatedAt, ArchivedAt: s.ArchivedAt,
	}
	t.Stats.ActiveSeconds, t.Stats.DurationSeconds = t.Usage.ActiveSeconds, until.Sub(s.CreatedAt).Seconds()
	if s.Parent != "" {
		t.ID, t.SessionID, t.ParentThreadID = s.ID, s.Parent, new(wire.PrimaryThreadID(s.Parent))
	}
	return t
}

// ArchiveThread ends a child thread for good, and keeps its history.
func (r *Runner) ArchiveThread(tx *store.Tx, session, thread string) (wire.Thread, error) {
	t, err := r.openThread(tx, session, thread)
	switch {
	case err != nil:
		return wire.Thread{}, err
	case t.Parent == "":
		return wire.Thread{}, wire.Invalid("the primary thread ends only with its session; archive that")
	case t.busy() || len(t.Calls) > 0:
		return wire.Thread{}, wire.Conflict("the thread is at work, or waits for an answer; wait until its turn has ended, or send a user.interrupt with its session_thread_id")
	case t.ArchivedAt == nil:
		t.halt(haltedAll) // it may wait for the budget
		t.terminate()
		t.ok(t.save())
	}
	return t.asThread(), t.err
}
