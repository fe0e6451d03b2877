package tools

import (
	"context"
	"encoding/json"
	"slices"
	"sync"

	"github.com/paddock/paddock/internal/tools/files"
)

// lane is the state that a call shares with others.
type lane int

const (
	noLane lane = iota
	shellLane
	replLane
	fileLane
)

// order makes calls that were sent together wait for the earlier ones that they depend on.
type order struct {
	mu sync.Mutex
	// open has every call that is not known to have ended, since a cancelled one ends out of turn.
	open map[lane][]<-chan struct{}
}

// laneOf says whether a call waits for the earlier ones in its lane, and whether it holds up later ones.
func laneOf(tool string, args json.RawMessage) (in lane, waits, holds bool) {
	switch tool {
	case "bash":
		var a bashArgs
		// A restart is the way out of a shell that is stuck.
		if json.Unmarshal(args, &a) == nil && (a.Persistent || a.Restart) {
			return shellLane, !a.Restart, true
		}
	case "repl":
		return replLane, true, true
	case "write", "edit", files.WriteBytes:
		return fileLane, true, true
	case "read", "glob", "grep", "ls", files.ReadBytes:
		return fileLane, true, false
	}
	return noLane, false, false
}

// join adds a call that ends with done, and returns the ends that it must wait for.
func (o *order) join(tool string, args json.RawMessage, done <-chan struct{}) (earlier []<-chan struct{}) {
	in, waits, holds := laneOf(tool, args)
	o.mu.Lock()
	defer o.mu.Unlock()
	open := slices.DeleteFunc(o.open[in], func(end <-chan struct{}) bool {
		select {
		case <-end:
			return true
		default:
			return false
		}
	})
	if waits {
		earlier = slices.Clone(open)
	}
	if holds {
		open = append(open, done)
	}
	if o.open == nil {
		o.open = map[lane][]<-chan struct{}{}
	}
	o.open[in] = open
	return earlier
}

// awaitEarlier returns the cause, if the call is given up while it waits.
func (c *Call) awaitEarlier() error {
	for _, end := range c.earlier {
		select {
		case <-end:
		case <-c.ctx.Done():
		}
		if c.ctx.Err() != nil {
			return context.Cause(c.ctx)
		}
	}
	return nil
}
