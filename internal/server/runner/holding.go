package runner

import (
	"context"

	"github.com/paddock/paddock/internal/server/cluster"
	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/wire"
)

// With replicas, any of them may change a session, but only its holder has its drivers and its kit. What a server that is
// alone does after a commit, another replica leaves to the holder: it marks the session as due in the same transaction, and
// the holder then brings what it runs in line with the store. A replica holds a session for as long as anything uses it.

// holdTopic's data is the replica that should attend to the session, or nothing if any may.
const holdTopic = "hold"

func (r *Runner) alone() bool { return r.Replica == nil }

// atHolder has f follow the commit, and reports true, if the session is held here. Otherwise it calls on the holder, if there is one.
func (s *session) atHolder(f func()) (here bool) {
	if !s.r.alone() {
		root := s.root().ref()
		h, err := s.tx.Hold(root.ID)
		if !s.ok(err) || h.Holder == "" {
			return false
		} else if s.r.Replica.Own(root, h) == nil {
			s.ok(callOn(s.tx, h, root.ID))
			return false
		}
	}
	s.tx.AfterCommit(f)
	return true
}

func callOn(tx *store.Tx, h store.Hold, session string) error {
	if h.Gone {
		h.Holder = ""
	}
	tx.Signal(holdTopic, session, []byte(h.Holder))
	return tx.SetDue(session, true)
}

// findDriver sees that a session which has become busy gets one: from its holder, or else here.
func (s *session) findDriver() {
	r, ref := s.r, s.ref()
	var fence *cluster.Fence
	if !r.alone() {
		h, err := s.tx.Hold(s.ID)
		if fence = r.Replica.Own(ref, h); err == nil && h.Holder == "" && !h.Due && r.stopping.Err() == nil {
			fence, err = r.Replica.Take(s.tx, s.ID)
		}
		if !s.ok(err) {
			return
		} else if fence == nil {
			s.ok(callOn(s.tx, h, s.ID))
			return
		}
	}
	s.tx.AfterCommit(func() { r.drive(ref, fence, nil) })
}

// forgetHold goes with a session's deletion. A holder keeps it until its processes and files are gone.
func (r *Runner) forgetHold(tx *store.Tx, session string) error {
	if r.alone() {
		return nil
	}
	h, err := tx.Hold(session)
	if err == nil && h.InLine {
		err = r.leaveLine(tx, session)
	}
	switch {
	case err != nil:
		return err
	case h.Holder == "" || h.Gone:
		return tx.DeleteHold(session)
	}
	return callOn(tx, h, session)
}

// Hold takes a session that no replica holds, and keeps it here until release. If another
// has it, release is nil, and elsewhere is that one's ID. Whatever opens a sandbox needs this.
func (r *Runner) Hold(ctx context.Context, ref store.Ref) (release func(), elsewhere string, err error) {
	if r.alone() {
		return func() {}, "", nil
	}
	// The use comes before the store, so that a release either sees it, or is seen.
	r.Replica.Use(ref, nil)
	if r.Replica.Fence(ref).Err() != nil {
		elsewhere, err = r.take(ctx, ref)
	}
	if err != nil || elsewhere != "" {
		r.Replica.Done(ref)
		return nil, elsewhere, err
	}
	return func() { r.done(ref) }, "", nil
}

func (r *Runner) take(ctx context.Context, ref store.Ref) (elsewhere string, err error) {
	err = r.DB.Read(ctx, ref.Workspace, func(tx *store.Tx) (err error) {
		elsewhere, err = r.Replica.Holder(tx, ref.ID)
		return err
	})
	if err != nil || elsewhere != "" && elsewhere != r.Replica.ID() {
		return elsewhere, err
	}
	err = r.DB.Write(ctx, ref.Workspace, func(tx *store.Tx) error {
		found, err := r.attend(tx, ref.ID, true)
		switch elsewhere = found.elsewhere; {
		case err != nil || elsewhere != "":
			return err
		case found.deleted:
			return wire.NotFound("session", ref.ID)
		case found.fence == nil:
			return cluster.ErrLost
		}
		tx.AfterCommit(func() { r.Replica.Use(ref, found.fence); r.Replica.Done(ref) })
		return nil
	})
	return elsewhere, err
}

// done ends a use of a session, which is given back after the last.
func (r *Runner) done(ref store.Ref) {
	if r.Replica.Done(ref) {
		r.attendSoon(ref)
	}
}
