package runner

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/paddock/paddock/internal/server/store"
)

// kits keeps those of idle sessions, for a time and up to a number. No method but closeAll waits.
type kits struct {
	r               *Runner
	mu              sync.Mutex
	parked, closing map[store.Ref]*kit
}

// take returns a session's parked kit, or an empty one.
func (all *kits) take(ref store.Ref) *kit {
	all.mu.Lock()
	defer all.mu.Unlock()
	k := all.parked[ref]
	if k == nil {
		return &kit{r: all.r, ref: ref, closed: make(chan struct{}), shared: &sharedBox{}}
	}
	k.expiry.Stop()
	k.shared.checked.Store(false)
	delete(all.parked, ref)
	return k
}

func (all *kits) park(k *kit) {
	if k.started == nil && !k.shared.opened.Load() && all.r.stopping.Err() == nil && k.remotes.none() {
		return
	}
	all.mu.Lock()
	defer all.mu.Unlock()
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
	k.expiry.Stop()
	delete(all.parked, k.ref)
	all.closing[k.ref] = k
	go func() {
		k.close()
		all.mu.Lock()
		defer all.mu.Unlock()
		if all.closing[k.ref] == k {
			delete(all.closing, k.ref)
		}
		close(k.closed)
	}()
}

// drop closes a session's parked kit, and returns a function that waits for that.
func (all *kits) drop(ref store.Ref) (wait func()) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if k := all.parked[ref]; k != nil {
		all.evict(k)
	}
	k := all.closing[ref]
	return func() {
		if k != nil {
			<-k.closed
		}
	}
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
