package api

import (
	"sync"
	"time"

	"github.com/paddock/paddock/internal/server/wire"
)

// slots bounds the requests in flight. A workspace may hold half, so that it cannot shut out the others.
type slots struct {
	most int

	mu    sync.Mutex
	total int
	held  map[string]int
}

// take returns a function that gives the slot back, and may be called twice.
func (s *slots) take(workspace string) (leave func(), err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch share := (s.most + 1) / 2; {
	case s.most > 0 && s.held[workspace] >= share:
		return nil, wire.TooMany(time.Second, "this workspace has its limit of %d requests in flight; try again in a moment", share)
	case s.most > 0 && s.total >= s.most:
		return nil, wire.TooMany(time.Second, "the server has its limit of requests in flight; try again in a moment")
	case s.held == nil:
		s.held = map[string]int{}
	}
	s.total++
	s.held[workspace]++
	return sync.OnceFunc(func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.total--
		s.held[workspace]--
	}), nil
}
