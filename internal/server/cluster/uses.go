package cluster

import (
	"maps"
	"slices"

	"github.com/paddock/paddock/internal/server/store"
)

// use counts what needs a session to stay here: its driver, its sandbox, its jobs and requests.
type use struct {
	count int
	// fence is nil until a commit has shown that the session is this replica's.
	fence *Fence
}

// Use keeps a session from being given back, until Done. With a fence, it also has Fence return that.
func (r *Replica) Use(session store.Ref, fence *Fence) {
	if r == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	u := r.uses[session]
	if u == nil {
		u = &use{}
		r.uses[session] = u
	}
	if u.count++; fence != nil && fence.Err() == nil {
		u.fence = fence
	}
}

// Done ends a Use, and reports whether that was the last.
func (r *Replica) Done(session store.Ref) (last bool) {
	if r == nil {
		return false
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	u := r.uses[session]
	if u.count--; u.count == 0 {
		delete(r.uses, session)
		r.freed.Broadcast()
	}
	return u.count == 0
}

// InUse reports whether a session has a Use.
func (r *Replica) InUse(session store.Ref) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.uses[session] != nil
}

// Held counts the sessions that are in use under a fence.
func (r *Replica) Held() (n int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, u := range r.uses {
		if u.fence != nil {
			n++
		}
	}
	return n
}

func (r *Replica) bound(session store.Ref) *Fence {
	r.mu.Lock()
	defer r.mu.Unlock()
	if u := r.uses[session]; u != nil {
		return u.fence
	}
	return nil
}

// awaitUnused returns when all that ran under a term has ended, so that a session never has the sandboxes of two.
func (r *Replica) awaitUnused(t *term) {
	r.mu.Lock()
	defer r.mu.Unlock()
	used := func(u *use) bool { return u.fence != nil && u.fence.term == t }
	for r.running.Err() == nil && slices.ContainsFunc(slices.Collect(maps.Values(r.uses)), used) {
		r.freed.Wait()
	}
}
