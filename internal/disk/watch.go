package disk

import (
	"cmp"
	"errors"
	"fmt"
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
	// leeway is how far past the limit a writer may seem to get during a scan, before it is paused.
	leeway = 16 << 20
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
	Unlinked func() (uint64, error)
	// Again, if set, calls for a scan.
	Again <-chan struct{}
	// Pause stops the sandbox's processes. They are not resumed if the sandbox is to end.
	Pause func() (resume func())
	// StartedOver is told if they were over the limit from the start. They may then
	// stay so, as long as they do not grow.
	StartedOver func(used uint64)
}

// watcher is a Watch that runs.
type watcher struct {
	Watch
	stop <-chan struct{}
	free *gauge
	// allowed is 0 until the first scan has ended.
	allowed uint64
	// known is what the last scan to be trusted has found. The gauge counts from its start.
	known uint64
	// resume is set while the sandbox is paused.
	resume func()
}

// Run returns what is used once that is too much, an error if it cannot tell, and
// neither when stop is closed.
func (w Watch) Run(stop <-chan struct{}) (used uint64, err error) {
	return (&watcher{Watch: w, stop: stop, free: newGauge(w.Dirs)}).run()
}

func (w *watcher) run() (uint64, error) {
	for misses := 0; ; {
		still, first := w.resume != nil, w.allowed == 0
		w.free.read()
		taken, freed := w.free.taken, w.free.freed
		s, used := w.measure()
		took := time.Since(s.began)
		if stopped(w.stop) {
			return 0, nil
		}
		if first {
			if w.allowed = w.Limit; s.old > w.Limit {
				w.allowed = s.old + slack
				w.StartedOver(s.old)
			}
		}
		if used > w.allowed {
			return used, nil
		}

		// What a disturbed scan has not found may still be there, so the gauge goes on counting.
		w.free.read()
		switch {
		case still && s.vanished && less(w.free.taken, w.free.freed) > w.room():
			s.missed = errors.New("its files keep moving, even while it is paused")
		case still || first || !s.disturbed:
			w.known, w.allowed = used, max(w.Limit, min(w.allowed, used+slack))
			w.free.taken, w.free.freed = w.free.taken-taken, w.free.freed-freed
		case w.free.taken >= w.room():
			w.pause()
			continue
		}
		room := w.room()
		if s.missed == nil {
			misses = 0
		} else if misses, room = misses+1, 0; misses == mostMisses {
			return 0, fmt.Errorf("a part of it cannot be measured: %w", s.missed)
		}
		if w.resume != nil {
			w.resume()
			w.resume = nil
		}
		if !w.free.await(room, took, w.Again, w.stop) {
			return 0, nil
		}
	}
}

func (w *watcher) room() uint64 { return less(cmp.Or(w.allowed, w.Limit), w.known) }

// measure scans. It pauses the sandbox if that may be running far past the limit meanwhile.
func (w *watcher) measure() (s *scan, used uint64) {
	s = &scan{stop: w.stop, since: w.Start, began: time.Now(), seen: map[[2]uint64]bool{}}
	looked, most := s.began, max(w.room(), w.free.taken)+leeway
	s.step = func() {
		if w.resume == nil && time.Since(looked) >= soonest {
			looked = time.Now()
			if w.free.read(); w.free.taken > most {
				w.pause()
			}
		}
	}
	for _, dir := range w.Dirs {
		s.tree(dir)
	}
	unlinked, err := w.Unlinked()
	s.missed = cmp.Or(s.missed, err)
	return s, s.total + unlinked
}

func (w *watcher) pause() {
	if w.resume == nil {
		w.resume = w.Pause()
		time.Sleep(tick) // for the calls that are under way
	}
}
