package runner

import (
	"context"
	"reflect"
	"sync"
	"sync/atomic"

	"github.com/paddock/paddock/internal/server/box"
	"github.com/paddock/paddock/internal/server/cluster"
	"github.com/paddock/paddock/internal/server/wire"
)

// sharedBox is the one sandbox of a session and its threads. The session's kit owns it.
type sharedBox struct {
	// fence is checked by all that is stored for them, and ctx ends when that is lost, or the server cuts them off.
	fence *cluster.Fence
	ctx   context.Context

	// opened is set once there has been one, and checked once its spec has been compared since the session was idle.
	opened, checked atomic.Bool

	// jobs has each *box.Job that is being watched, under its stored ID.
	jobs sync.Map

	remotes remotes

	mu     sync.Mutex
	box    *box.Box
	spec   box.Spec
	closed bool
}

// openBox returns the sandbox, made anew if the spec has changed. A thread does not take it from under the others.
func (k *kit) openBox(spec box.Spec) (_ *box.Box, err error) {
	sh := k.shared
	sh.mu.Lock()
	defer sh.mu.Unlock()
	if sh.closed {
		return nil, wire.Unavailable("the session's sandbox has been closed")
	}
	if inUse := sh.checked.Swap(true) && k.borrowed; sh.box != nil && !inUse && !reflect.DeepEqual(spec, sh.spec) {
		k.closeAndTell(sh.box)
		sh.box = nil
	}
	if sh.box == nil {
		sh.opened.Store(true)
		sh.spec = spec
		sh.box, err = k.r.Boxes.Open(sh.ctx, spec)
	}
	return sh.box, err
}

func (k *kit) closeBox() {
	if k.borrowed {
		return
	}
	sh := k.shared
	sh.mu.Lock()
	defer sh.mu.Unlock()
	if sh.closed = true; sh.box != nil {
		k.closeAndTell(sh.box)
	}
}
