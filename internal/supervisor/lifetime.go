package supervisor

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/paddock/paddock/internal/backend"
	"github.com/paddock/paddock/internal/link"
	"github.com/paddock/paddock/internal/sandbox"
)

// The exit statuses of a command whose sandbox was ended under it.
const (
	StatusTimeLimit = 124
	StatusFailure   = 125
	// StatusOutOfMemory is what a shell gives a command that the kernel has killed.
	StatusOutOfMemory = 137
)

func statusOf(cause error) uint8 {
	if errors.Is(cause, sandbox.ErrTimeLimit) {
		return StatusTimeLimit
	}
	if errors.Is(cause, backend.ErrOutOfMemory) {
		return StatusOutOfMemory
	}
	return StatusFailure
}

// activity tells how long a sandbox has been unused.
type activity struct {
	mu      sync.Mutex
	running int
	last    time.Time
}

// count notes that commands have started or ended.
func (a *activity) count(change int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.running += change
	a.last = time.Now()
}

func (a *activity) touch() { a.count(0) }

func (a *activity) commands() int {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.running
}

func (a *activity) idle() time.Duration {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.running > 0 {
		return 0
	}
	return time.Since(a.last)
}

// Watch closes the sandbox when its guest has gone or a limit says so, for an owner
// that does not look after it. It returns when the sandbox is ending.
func (s *Supervisor) Watch() {
	limit := s.Policy().Limits.Idle
	var why error
	for why == nil {
		var check <-chan time.Time
		if limit.Value > 0 {
			check = time.After(limit.Value - s.activity.idle())
		}
		select {
		case <-s.Link().Done():
			if s.ending.Load() {
				return
			}
			why = s.Explain(link.ErrClosed)
		case <-s.Expired():
			why = s.Err()
		case <-check:
			if s.Gateway().Busy() {
				s.activity.touch()
			} else if s.activity.idle() >= limit.Value {
				why = fmt.Errorf("it was unused for %s, its idle limit (%s)", limit.Value, limit.Origin)
			}
		}
	}
	if !s.ending.Load() {
		s.host.Notify(fmt.Sprintf("the sandbox %s stopped at %s: %v", s.claim.Name, time.Now().Format(time.DateTime), why))
	}
	s.Stop(why)
}
