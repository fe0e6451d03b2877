package runner

import (
	"slices"
	"sync"
)

// slots bounds how many of a workspace's sessions work at once. The rest wait in the order in which they came.
type slots struct {
	mu      sync.Mutex
	used    map[string]int
	waiting map[string][]chan struct{}
}

// ticket is a place in a workspace's line. Its channel is closed once it holds a slot.
type ticket struct {
	workspace string
	granted   chan struct{}
}

// join takes a place. With a most of 0 there is no bound.
func (s *slots) join(workspace string, most int) ticket {
	s.mu.Lock()
	defer s.mu.Unlock()
	t := ticket{workspace, make(chan struct{})}
	if most == 0 || s.used[workspace] < most {
		s.used[workspace]++
		close(t.granted)
	} else {
		s.waiting[workspace] = append(s.waiting[workspace], t.granted)
	}
	return t
}

func (t ticket) held() bool {
	select {
	case <-t.granted:
		return true
	default:
		return false
	}
}

func (s *slots) leave(t ticket) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch line := s.waiting[t.workspace]; {
	case !t.held():
		s.waiting[t.workspace] = slices.DeleteFunc(line, func(other chan struct{}) bool { return other == t.granted })
	case len(line) > 0:
		close(line[0])
		s.waiting[t.workspace] = line[1:]
	default:
		s.used[t.workspace]--
	}
}
