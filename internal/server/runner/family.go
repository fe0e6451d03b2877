package runner

import (
	"slices"
	"time"

	"github.com/paddock/paddock/internal/server/model"
	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/wire"
)

// A child thread is kept as a session of its own, with a Parent, so all that runs a session runs it too.
// The session itself is the primary thread. It stays busy, with its slot and its sandbox, while any child is.
// What passes between them is stored in one transaction.

// brood is what a session knows of its child threads. Its JSON is a stored format.
type brood struct {
	// Live are those that may still run, and Made counts all.
	Live []*member `json:"live,omitempty"`
	Made int       `json:"made,omitempty"`
	// Ended have been archived through another replica, and the holder has yet to end their processes.
	Ended []string `json:"ended,omitempty"`
	// Primary is the status that was last told of the primary thread. None is told before there is a child.
	Primary string `json:"primary,omitempty"`
	// Waited is the part of the session's active time in which the primary thread was idle, up to when that was IdleAt.
	Waited time.Duration `json:"waited,omitempty"`
	IdleAt time.Duration `json:"idle_at,omitempty"`
	// Usage and Cost are the children's part of the session's.
	Usage model.Usage `json:"usage,omitzero"`
	Cost  model.Cost  `json:"cost,omitempty"`
}

// member spares the session from opening every thread at each step.
type member struct {
	ID string `json:"id"`
	// Busy is set while it has a driver, and Broke while it waits for the budget to be raised.
	Busy  bool `json:"busy,omitempty"`
	Broke bool `json:"broke,omitempty"`
	// Awaits are its calls that wait for the client.
	Awaits []string `json:"awaits,omitempty"`
}

// childhood is what only a child thread has. Its JSON is a stored format.
type childhood struct {
	Name string `json:"name"`
	// Shown marks one that a harness runs by itself, and that has no driver.
	Shown bool `json:"shown,omitempty"`
	// Owes is set until it has reported on the last message that it got.
	Owes bool `json:"owes,omitempty"`
	// Said and Failed are the seq of this turn's last message and last error.
	Said   int64 `json:"said,omitempty"`
	Failed int64 `json:"failed,omitempty"`
	// Halted says who has stopped this turn.
	Halted string `json:"halted,omitempty"`
	// Usage and Cost are what has been added to the session's.
	Usage model.Usage `json:"usage,omitzero"`
	Cost  model.Cost  `json:"cost,omitempty"`
}

// relatives are a session and those of its threads that are open in one transaction, each only once.
type relatives struct{ open []*session }

func (s *session) adopt(other *session) *session {
	if s.kin == nil {
		s.kin = &relatives{[]*session{s}}
	}
	other.kin, s.kin.open = s.kin, append(s.kin.open, other)
	return other
}

// relative opens the session, or one of its threads. After an error, which save returns, it gives a blank one.
func (s *session) relative(id string) *session {
	if id == s.ID {
		return s
	} else if s.kin != nil {
		if i := slices.IndexFunc(s.kin.open, func(other *session) bool { return other.ID == id }); i >= 0 {
			return s.kin.open[i]
		}
	}
	other, err := s.r.open(s.tx, id)
	if s.ok(err); err != nil {
		other = &session{Session: &store.Session{}, r: s.r, tx: s.tx, err: err, progress: progress{Child: &childhood{}}}
		other.ID = id
	}
	return s.adopt(other)
}

// root returns the session that a thread is part of, with what the thread has used added. A session is its own.
func (s *session) root() *session {
	if s.Parent == "" {
		return s
	}
	root, used := s.relative(s.Parent), addUsage(s.Usage, s.Child.Usage, -1)
	root.Usage, root.Brood.Usage = addUsage(root.Usage, used, 1), addUsage(root.Brood.Usage, used, 1)
	root.Cost += s.Cost - s.Child.Cost
	root.Brood.Cost += s.Cost - s.Child.Cost
	root.Unpriced = root.Unpriced || s.Unpriced
	s.Child.Usage, s.Child.Cost = s.Usage, s.Cost
	return root
}

func addUsage(a, b model.Usage, sign int64) model.Usage {
	a.Input += sign * b.Input
	a.Output += sign * b.Output
	a.CacheRead += sign * b.CacheRead
	a.CacheWrite += sign * b.CacheWrite
	return a
}

// save stores the session and the threads that have been opened with it.
func (s *session) save() error {
	root := s.root()
	if root.kin != nil {
		for _, t := range root.kin.open {
			if t != root {
				t.tellRoot()
				if err := t.saveRow(); err != nil {
					return err
				}
			}
		}
	}
	if root.Brood.Primary == wire.Idle && root.busy() && (root.hasWork() || !root.threadsBusy()) {
		r, ref := s.r, root.ref()
		s.atHolder(func() { r.stir(ref) })
	}
	return root.saveRow()
}

func (s *session) tellRoot() {
	if s.Parent == "" {
		return
	}
	b := &s.root().Brood
	switch i := slices.IndexFunc(b.Live, func(m *member) bool { return m.ID == s.ID }); {
	case i < 0:
	case s.Status == wire.Terminated, s.Child.Shown && !s.busy():
		b.Live = slices.Delete(slices.Clone(b.Live), i, i+1)
	case !s.Child.Shown:
		*b.Live[i] = member{ID: s.ID, Busy: s.busy(), Broke: s.Stop == wire.BudgetReached, Awaits: s.awaited()}
	}
}

// awaited returns the calls that wait for the client.
func (s *session) awaited() (ids []string) {
	for _, c := range s.Calls {
		if c.State == asking || c.State == custom {
			ids = append(ids, c.ID)
		}
	}
	return ids
}

func (s *session) threadsBusy() bool {
	return slices.ContainsFunc(s.Brood.Live, func(m *member) bool { return m.Busy })
}

// eachThread opens those that may still run.
func (s *session) eachThread(do func(t *session)) {
	for _, m := range s.Brood.Live {
		t := s.relative(m.ID)
		do(t)
		t.tellRoot()
	}
}

func loadRow(tx *store.Tx, id string) (*store.Session, error) {
	if wire.IsThreadID(id) {
		return store.Threads.Get(tx, id)
	}
	return tx.Session(id)
}

func (s *session) putRow() error {
	if s.Parent != "" {
		return store.Threads.Put(s.tx, s.Session)
	}
	return s.tx.PutSession(s.Session)
}

// openSession is open for an ID that a client has given, which must not be a thread's.
func (r *Runner) openSession(tx *store.Tx, id string) (*session, error) {
	row, err := tx.Session(id)
	if err != nil {
		return nil, err
	}
	return r.sessionOf(tx, row)
}
