package sandbox

import (
	"sync"
	"time"
)

// pauses keeps the owner and the disk watch from ending each other's pause.
type pauses struct {
	mu    sync.Mutex
	owner bool
	scans int
}

// repause makes a change, and tells the guest what follows from it.
func (s *Sandbox) repause(change func(*pauses)) error {
	s.pauses.mu.Lock()
	defer s.pauses.mu.Unlock()
	change(&s.pauses)
	return s.client.Pause(s.pauses.owner || s.pauses.scans > 0)
}

// pauseForScan does not let a slow guest hold up the watch.
func (s *Sandbox) pauseForScan() (resume func()) {
	paused, scanned := make(chan struct{}), make(chan struct{})
	go func() {
		_ = s.repause(func(p *pauses) { p.scans++ }) // the scan sees whether things still change
		close(paused)
		select {
		case <-scanned:
			_ = s.repause(func(p *pauses) { p.scans-- }) // it fails only if the sandbox has ended
		case <-s.closed:
		}
	}()
	select {
	case <-paused:
	case <-time.After(time.Second):
	}
	return func() { close(scanned) }
}
