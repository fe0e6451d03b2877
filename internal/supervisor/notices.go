package supervisor

import (
	"fmt"
	"sync"
)

// mostWaiting bounds the notices that wait for a reader. The sandbox chooses how many there are.
const mostWaiting = 1000

// notices passes messages on in order, without waiting for them to be read. The guard
// tells of a file while it holds its lock, so a full standard error would stop it.
type notices struct {
	show func(string)
	// name is the sandbox's.
	name string

	mu      sync.Mutex
	waiting []string
	dropped int
	// shown is closed when none is left, and is nil while there is none.
	shown chan struct{}
}

func (n *notices) add(message string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if len(n.waiting) == mostWaiting {
		n.dropped++
		return
	}
	if n.waiting = append(n.waiting, message); n.shown == nil {
		n.shown = make(chan struct{})
		go func() {
			for message, ok := n.next(); ok; message, ok = n.next() {
				n.show(message)
			}
		}()
	}
}

func (n *notices) next() (message string, ok bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	switch {
	case len(n.waiting) > 0:
		message, n.waiting = n.waiting[0], n.waiting[1:]
	case n.dropped > 0:
		message = fmt.Sprintf("%d more notices came while these were not read\nsee them with paddock logs %s", n.dropped, n.name)
		n.dropped = 0
	default:
		close(n.shown)
		n.shown = nil
		return "", false
	}
	return message, true
}

// flush waits until all have been shown.
func (n *notices) flush() {
	n.mu.Lock()
	shown := n.shown
	n.mu.Unlock()
	if shown != nil {
		<-shown
	}
}
