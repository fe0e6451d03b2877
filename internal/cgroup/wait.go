package cgroup

import "time"

// until tries at least once, and reports whether done came true before it had to give up.
func until(deadline time.Time, done func() bool) bool {
	for ; !done(); pause() {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}

func pause() { time.Sleep(2 * time.Millisecond) }
