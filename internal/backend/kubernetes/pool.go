package kubernetes

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/paddock/paddock/internal/interrupt"
)

// remembered is how many starts decide what the pool holds.
const remembered = 32

// shape is a Pod's spec. Its image, limits and mount points cannot change once it is made.
type shape struct {
	pod *corev1.Pod
	key [sha256.Size]byte
}

func shapeOf(pod *corev1.Pod) shape {
	data, _ := json.Marshal(pod) // these types always encode
	return shape{pod, sha256.Sum256(data)}
}

// pool keeps Pods that have started and have never held anything of a sandbox's. One that
// is taken never comes back.
type pool struct {
	size int
	// boot starts a Pod, and failed hears why it could not.
	boot   func(context.Context, *corev1.Pod) (*booted, error)
	failed func(error)

	mu     sync.Mutex
	ctx    context.Context
	recent []shape
	spares []*spare
	work   sync.WaitGroup
}

// spare is a place in the pool.
type spare struct {
	shape
	// ready is closed once pod or err is set. leave is closed when the spare is taken.
	ready, leave chan struct{}
	pod          *booted
	err          error
	cancel       context.CancelFunc
}

// take returns neither if the pool has no Pod like that. One that is still starting is waited for.
func (p *pool) take(ctx context.Context, want shape) (*booted, error) {
	for s := p.claim(want); s != nil; s = p.claim(want) {
		stop := context.AfterFunc(ctx, s.cancel) // its own time for a start has begun earlier
		<-s.ready
		stop()
		if s.err != nil || s.pod.usable() {
			return s.pod, s.err
		}
		p.work.Go(s.pod.Stop)
	}
	return nil, nil
}

// claim takes out the oldest spare of a shape that has not failed.
func (p *pool) claim(want shape) *spare {
	p.mu.Lock()
	defer p.mu.Unlock()
	n := slices.IndexFunc(p.spares, func(s *spare) bool { return s.key == want.key && s.err == nil })
	if n < 0 {
		return nil
	}
	s := p.spares[n]
	p.spares = slices.Delete(p.spares, n, n+1)
	close(s.leave)
	return s
}

// note counts a start that has succeeded, and refills the pool.
func (p *pool) note(started shape) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.recent = append(p.recent[max(0, len(p.recent)+1-remembered):], started)
	p.balance()
}

// balance is called with mu held.
func (p *pool) balance() {
	if p.ctx.Err() != nil {
		return
	}
	missing := apportion(p.recent, p.size)
	p.spares = slices.DeleteFunc(p.spares, func(s *spare) bool {
		n := slices.IndexFunc(missing, func(m shape) bool { return m.key == s.key })
		if n < 0 {
			s.cancel()
			return true
		}
		missing = slices.Delete(missing, n, n+1)
		return false
	})
	for _, wanted := range missing {
		ctx, cancel := context.WithCancel(p.ctx)
		s := &spare{shape: wanted, ready: make(chan struct{}), leave: make(chan struct{}), cancel: cancel}
		p.spares = append(p.spares, s)
		p.work.Go(func() { p.keep(ctx, s) })
	}
}

// apportion shares out the places in proportion to the starts. A tie goes to the earlier shape,
// so that a run of sandboxes which are each unlike any other replaces few Pods.
func apportion(recent []shape, places int) (shapes []shape) {
	starts, given := map[[sha256.Size]byte]int{}, map[[sha256.Size]byte]int{}
	for _, s := range recent {
		starts[s.key]++
	}
	for len(recent) > 0 && len(shapes) < places {
		next := slices.MaxFunc(recent, func(a, b shape) int { return starts[a.key]*(given[b.key]+1) - starts[b.key]*(given[a.key]+1) })
		given[next.key]++
		shapes = append(shapes, next)
	}
	return shapes
}

// keep starts a spare, and replaces it if it ends before it is taken.
func (p *pool) keep(ctx context.Context, s *spare) {
	defer s.cancel()
	pod, err := p.boot(ctx, s.shape.pod)
	p.mu.Lock()
	s.pod, s.err = pod, err
	p.mu.Unlock()
	close(s.ready)
	var ended <-chan struct{}
	var retry <-chan time.Time
	if s.err == nil {
		ended = s.pod.Done()
	} else if ctx.Err() == nil {
		p.failed(s.err)
		retry = time.After(time.Minute)
	}
	select {
	case <-s.leave:
	case <-ctx.Done():
	case <-ended:
		interrupt.Sleep(ctx, time.Second) // whatever has ended it may end the next
	case <-retry:
	}
	p.mu.Lock()
	p.spares = slices.DeleteFunc(p.spares, func(other *spare) bool { return other == s })
	select {
	case <-s.leave: // the Pod is its taker's, who refills the pool
		p.mu.Unlock()
		return
	default:
	}
	p.balance()
	p.mu.Unlock()
	if s.pod != nil {
		s.pod.Stop()
	}
}

// wait returns when the pool is empty, once its context has ended.
func (p *pool) wait() {
	p.mu.Lock()
	p.size = 0 // no balance is under way now, and none will add work
	p.mu.Unlock()
	p.work.Wait()
}
