package disk

import (
	"syscall"
	"time"
)

// gauge adds up what has been taken from some file systems, by anyone.
type gauge struct {
	// dirs has one directory for each.
	dirs []string
	last []space
	// taken counts every fall of the free space, and freed every rise.
	taken, freed uint64
}

type space struct{ bytes, inodes uint64 }

// beyond returns how much more is free in s than in other.
func (s space) beyond(other space) uint64 {
	return max(less(s.bytes, other.bytes), less(s.inodes, other.inodes)*leastSize)
}

// less subtracts, down to 0.
func less(a, b uint64) uint64 { return a - min(a, b) }

func newGauge(dirs []string) *gauge {
	g, known := new(gauge), map[uint64]bool{}
	for _, dir := range dirs {
		var stat syscall.Stat_t
		if syscall.Lstat(dir, &stat) == nil && !known[uint64(stat.Dev)] { //nolint:unconvert // not on every system
			known[uint64(stat.Dev)] = true //nolint:unconvert // the same
			g.dirs, g.last = append(g.dirs, dir), append(g.last, space{})
		}
	}
	g.read()
	g.taken, g.freed = 0, 0
	return g
}

func (g *gauge) read() {
	for i, dir := range g.dirs {
		var stat syscall.Statfs_t
		if syscall.Statfs(dir, &stat) != nil {
			continue
		}
		now, last := space{stat.Bfree * uint64(stat.Bsize), stat.Ffree}, g.last[i]
		g.taken += last.beyond(now)
		g.freed += now.beyond(last)
		g.last[i] = now
	}
}

// await reports true when the room may have been used up, or a scan is due anyway.
func (g *gauge) await(room uint64, scanTime time.Duration, again, stop <-chan struct{}) bool {
	for due := time.Now().Add(max(stale, idleShare*scanTime)); ; {
		left := float64(less(room, g.taken))
		select {
		case <-stop:
			return false
		case <-again:
			return true
		case <-time.After(min(max(time.Duration(left/fastest*float64(time.Second)), soonest), latest)):
		}
		if g.read(); g.taken >= room || time.Now().After(due) {
			return true
		}
	}
}
