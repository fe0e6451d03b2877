package box

import (
	"context"
	"time"
)

// HasStrays reports whether a process that no call waits for, such as one started with &, may still be changing the session's files.
// Ask before the files are read: one that ends in between may have written last.
func (b *Box) HasStrays(ctx context.Context) bool {
	b.mu.Lock()
	r := b.live
	b.mu.Unlock()
	return r != nil && r.hasStrays(ctx) && !r.hasEnded()
}

// hasStrays takes no answer for a yes. Shells, harnesses and MCP servers rest between turns, but what they have started need not.
func (r *running) hasStrays(ctx context.Context) bool {
	const patience = 30 * time.Second
	answer := make(chan bool, 1)
	go func() {
		count, err := r.sandbox.Link().CountStrays()
		answer <- count > 0 || err != nil
	}()
	select {
	case some := <-answer:
		return some
	case <-ctx.Done():
	case <-time.After(patience):
	}
	return true
}
