package disk

import (
	"fmt"
	"syscall"
	"time"
)

const (
	// The file systems' free space is read often enough for a writer of this speed,
	// in bytes a second, within these bounds.
	fastest         = 4 << 30
	soonest, latest = 10 * time.Millisecond, 500 * time.Millisecond
	// A scan is due after this long even if nothing seems to grow, since others may be
	// freeing space. Such scans take at most one part in idleShare of the time.
	stale     = 5 * time.Second
	idleShare = 50
	// slack is what a sandbox that starts over its limit may add while it cleans up.
	slack = 1 << 20
	// mostMisses is how many scans in a row may be incomplete.
	mostMisses = 3
)

// Watch holds some directories to a limit.
type Watch struct {
	Dirs  []string
	Limit uint64
	// Start is a time before the first command.
	Start time.Time
	// Unlinked returns the bytes of those of their files that are deleted, but open.
	Unlinked func() uint64
	// StartedOver is told if they were over the limit from the start. They may then
	// stay so, as long as they do not grow.
	StartedOver func(used uint64)
}

// Run returns what is used once that is too much, an error if it cannot tell, and
// neither when stop is closed.
func (w Watch) Run(stop <-chan struct{}) (used uint64, err error) {
	allowed, misses := uint64(0), 0
	for free := newGauge(w.Dirs); ; {
		began := time.Now()
		free.reset()
		s := scan{stop: stop, since: w.Start, seen: map[[2]uint64]bool{}}
		for _, dir := range w.Dirs {
			s.tree(dir)
		}
		took := time.Since(began)
		used = s.total + w.Unlinked()
		if stopped(stop) {
			return 0, nil
		}
		if allowed == 0 {
			if allowed = w.Limit; s.old > w.Limit {
				allowed = s.old + slack
				w.StartedOver(s.old)
			}
		}
		if used > allowed {
			return used, nil
		}
		allowed = max(w.Limit, min(allowed, used+slack))

		room := allowed - used
		if s.missed == nil {
			misses = 0
		} else if misses, room = misses+1, 0; misses == mostMisses {
			return 0, fmt.Errorf("a part of it cannot be measured: %w", s.missed)
		}
		if !free.await(room, took, stop) {
			return 0, nil
		}
	}
}

// gauge adds up what has been taken from some file systems, by anyone.
type gauge struct {
	// dirs has one directory for each.
	dirs  []string
	last  []space
	taken uint64
}

type space struct{ bytes, inodes uint64 }

func newGauge(dirs []string) *gauge {
	g, known := new(gauge), map[uint64]bool{}
	for _, dir := range dirs {
		var stat syscall.Stat_t
		if syscall.Lstat(dir, &stat) == nil && !known[uint64(stat.Dev)] { //nolint:unconvert // not on every system
			known[uint64(stat.Dev)] = true //nolint:unconvert // the same
			g.dirs, g.last = append(g.dirs, dir), append(g.last, space{})
		}
	}
	return g
}

func (g *gauge) reset() {
	g.read()
	g.taken = 0
}

func (g *gauge) read() {
	for i, dir := range g.dirs {
		var stat syscall.Statfs_t
		if syscall.Statfs(dir, &stat) != nil {
			continue
		}
		now, last := space{stat.Bfree * uint64(stat.Bsize), stat.Ffree}, g.last[i]
		g.taken += max(last.bytes-min(last.bytes, now.bytes), (last.inodes-min(last.inodes, now.inodes))*leastSize)
		g.last[i] = now
	}
}

// await reports true when the room may have been used up, or a scan is due anyway.
func (g *gauge) await(room uint64, scanTime time.Duration, stop <-chan struct{}) bool {
	for due := time.Now().Add(max(stale, idleShare*scanTime)); ; {
		left := float64(room - min(room, g.taken))
		select {
		case <-stop:
			return false
		case <-time.After(min(max(time.Duration(left/fastest*float64(time.Second)), soonest), latest)):
		}
		if g.read(); g.taken >= room || time.Now().After(due) {
			return true
		}
	}
}
