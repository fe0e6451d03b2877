package runner

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/paddock/paddock/internal/server/store"
)

// kits keeps those of idle sessions, for a time and up to a number. No method but closeAll waits.
type kits struct {
	r  *Runner
	mu sync.Mutex
	// A kit is held by its session's driver, by the visits of its apps, or by both.
	held, parked, closing map[store.Ref]*kit
}

// holders says who has a kit. The lock of kits guards it.
type holders struct {
	driver bool
	visits int
	// ctx ends when the kit is dropped.
	ctx  context.Context
	drop context.CancelFunc
}

// hold returns a session's kit, or an empty one. It needs the lock.
func (all *kits) hold(ref store.Ref) *kit {
	k := all.held[ref]
	if k != nil {
		return k
	} else if k = all.parked[ref]; k != nil {
		k.expiry.Stop()
		delete(all.parked, ref)
	} else {
		k = all.make(ref)
	}
	k.holders.ctx, k.holders.drop = context.WithCancel(k.shared.ctx)
	all.held[ref] = k
	return k
}

// make returns a kit that keeps its session on this replica until it has closed, and that closes if the lease is lost.
func (all *kits) make(ref store.Ref) *kit {
	r := all.r
	sh := &sharedBox{remotes: remotes{byOwner: map[string]*links{}}, fence: r.Replica.Fence(ref)}
	k := &kit{r: r, ref: ref, closed: make(chan struct{}), shared: sh}
	var cancel context.CancelFunc
	sh.ctx, cancel = context.WithCancel(r.cut)
	r.Replica.Use(ref, nil)
	forget := context.AfterFunc(sh.fence.Context(), func() {
		cancel()
		all.closeParked(ref)
		// Not only once its driver has let go, which may be waiting for the database.
		k.closeBox()
		k.closeRemotes()
	})
	k.gone = func() { forget(); cancel(); r.done(ref); close(k.closed) }
	return k
}

// take gives a driver its kit, until park.
func (all *kits) take(ref store.Ref) *kit {
	all.mu.Lock()
	defer all.mu.Unlock()
	k := all.hold(ref)
	k.holders.driver = true
	k.shared.checked.Store(false)
	return k
}

func (all *kits) park(k *kit) {
	all.mu.Lock()
	defer all.mu.Unlock()
	k.holders.driver = false
	all.release(k)
}

// visit lends a kit's shared part, until endVisit. It returns nil if that has too many visits.
func (all *kits) visit(ref store.Ref) *kit {
	all.mu.Lock()
	defer all.mu.Unlock()
	k := all.hold(ref)
	if k.holders.visits == mostVisits {
		return nil
	}
	k.holders.visits++
	if !k.holders.driver { // or calls that overlap would keep a sandbox whose environment has changed
		k.shared.checked.Store(false)
	}
	return k
}

func (all *kits) endVisit(k *kit) {
	all.mu.Lock()
	defer all.mu.Unlock()
	k.holders.visits--
	all.release(k)
}

// release parks a kit that nobody holds. It needs the lock.
func (all *kits) release(k *kit) {
	if k.holders.driver || k.holders.visits > 0 {
		return
	}
	dropped := k.holders.ctx.Err() != nil && all.r.cut.Err() == nil
	k.holders.drop()
	delete(all.held, k.ref)
	switch {
	case dropped:
		all.evict(k)
		return
	case k.started == nil && !k.shared.opened.Load() && all.r.stopping.Err() == nil && k.shared.remotes.none():
		k.gone()
		return
	}
	var expiry *time.Timer
	expiry = time.AfterFunc(time.Duration(all.r.SandboxIdle), func() {
		all.mu.Lock()
		defer all.mu.Unlock()
		switch {
		case all.parked[k.ref] != k || k.expiry != expiry:
		case k.shared.hasJobs(): // each has a time limit of its own
			expiry.Reset(max(time.Duration(all.r.SandboxIdle), time.Second))
		default:
			all.evict(k)
		}
	})
	all.parked[k.ref], k.parkedAt, k.expiry = k, time.Now(), expiry
	if len(all.parked) > all.r.IdleSandboxes && all.r.stopping.Err() == nil { // at a stop, threads may still be at work in it
		all.evict(slices.MinFunc(slices.Collect(maps.Values(all.parked)), closesFirst))
	}
}

// evict needs the lock.
func (all *kits) evict(k *kit) {
	if k.expiry != nil {
		k.expiry.Stop()
	}
	delete(all.parked, k.ref)
	all.closing[k.ref] = k
	go func() {
		k.close()
		all.mu.Lock()
		defer all.mu.Unlock()
		if all.closing[k.ref] == k {
			delete(all.closing, k.ref)
		}
		k.gone()
	}()
}

// drop ends the visits to a session that has no driver, closes its kit, and returns a function that waits for that.
func (all *kits) drop(ref store.Ref) (wait func()) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if k := all.parked[ref]; k != nil {
		all.evict(k)
	}
	closing, held := all.closing[ref], all.held[ref]
	if held != nil {
		held.holders.drop()
	}
	return func() {
		for _, k := range []*kit{closing, held} {
			if k != nil {
				<-k.closed
			}
		}
	}
}

func (all *kits) closeParked(ref store.Ref) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if k := all.parked[ref]; k != nil {
		all.evict(k)
	}
}

// stop begins the server's. A replica closes its idle sandboxes at once, so that others can have their sessions.
func (all *kits) stop() {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.r.stopping.Err() == nil && !all.r.alone() {
		for _, k := range all.parked {
			all.evict(k)
		}
	}
	all.r.stop()
}

func (all *kits) closeAll() {
	all.mu.Lock()
	for _, k := range all.parked {
		all.evict(k)
	}
	closing := slices.Collect(maps.Values(all.closing))
	all.mu.Unlock()
	for _, k := range closing {
		<-k.closed
	}
}

func (all *kits) count() int {
	all.mu.Lock()
	defer all.mu.Unlock()
	return len(all.parked) + len(all.closing)
}
