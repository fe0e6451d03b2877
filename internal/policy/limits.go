package policy

import "time"

// Limits bounds what a sandbox may use. Each is 0 for no limit.
type Limits struct {
	Time Setting[time.Duration]
	// Idle stops a lasting sandbox that nothing has used for so long.
	Idle Setting[time.Duration]
	// CPUs may be a fraction.
	CPUs   Setting[float64]
	Memory Setting[Size]
	// Pids counts processes and threads.
	Pids Setting[int]
	// Disk bounds what the sandbox holds privately.
	Disk Setting[Size]
}

// Size is a number of bytes.
type Size uint64
