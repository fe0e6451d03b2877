package policy

import (
	"fmt"
	"strconv"
	"time"
)

// Limits bounds what a sandbox may use. Each is 0 for no limit.
type Limits struct {
	Time Setting[time.Duration]
	// Idle stops a lasting sandbox that nothing has used for so long.
	Idle Setting[time.Duration]
	// CPUs may be a fraction.
	CPUs   Setting[float64]
	Memory Setting[Size]
	// Pids counts the commands' processes and threads.
	Pids Setting[int]
	// Disk bounds what the sandbox holds privately.
	Disk Setting[Size]
}

// With less than the least, the guest and its tools cannot start. The kernel takes no
// more than the most.
const (
	leastCPUs, mostCPUs = 0.05, 8192
	leastPids, mostPids = 16, 4_000_000

	leastMemory Size = 32 << 20
	leastDisk   Size = 1 << 20
)

func (p *Policy) limitFields() []field {
	l := &p.Limits
	return []field{
		{"limits.cpus", stringType | integerType | floatType, `2`, scalarOf(&l.CPUs, parseCPUs)},
		{"limits.memory", stringType | integerType, `"2GiB"`, scalarOf(&l.Memory, sizeFrom(leastMemory))},
		{"limits.pids", stringType | integerType, `512`, scalarOf(&l.Pids, parsePids)},
		{"limits.disk", stringType | integerType, `"10GiB"`, scalarOf(&l.Disk, sizeFrom(leastDisk))},
	}
}

func parseCPUs(s string) (float64, error) {
	n, err := strconv.ParseFloat(s, 64)
	switch {
	case err != nil || !isDecimal(s) || n > mostCPUs:
		return 0, fmt.Errorf("%s is not a number of CPUs\nwrite one such as 2 or 0.5", quote(s))
	case n < leastCPUs:
		return 0, fmt.Errorf("%s CPUs are too few to start a sandbox\nwrite at least %v, or leave it out for no limit", s, leastCPUs)
	}
	return n, nil
}

func parsePids(s string) (int, error) {
	n, err := strconv.Atoi(s)
	switch {
	case err != nil || n < 0 || n > mostPids:
		return 0, fmt.Errorf("%s is not a number of processes\nwrite a whole number from %d to %d, such as 512", quote(s), leastPids, mostPids)
	case n < leastPids:
		return 0, fmt.Errorf("%d processes are too few to start a sandbox, since threads count too\nwrite at least %d, or leave it out for no limit", n, leastPids)
	}
	return n, nil
}

func sizeFrom(least Size) func(string) (Size, error) {
	return func(s string) (Size, error) {
		size, err := parseSize(s)
		if err == nil && size < least {
			return 0, fmt.Errorf("%s is too little to start a sandbox\nwrite at least %s, with its unit, or leave it out for no limit", size, least)
		}
		return size, err
	}
}

// narrow takes from rest each limit that is lower.
func (l *Limits) narrow(rest *Limits) {
	lower(&l.Time, &rest.Time)
	lower(&l.CPUs, &rest.CPUs)
	lower(&l.Memory, &rest.Memory)
	lower(&l.Pids, &rest.Pids)
	lower(&l.Disk, &rest.Disk)
}

type amount interface {
	time.Duration | float64 | Size | int
}

func lower[T amount](limit, other *Setting[T]) {
	if other.Value > 0 && (limit.Value == 0 || other.Value < limit.Value) {
		*limit, *other = *other, Setting[T]{}
	}
}

// YieldTo unsets each limit that can narrow, if a stronger layer sets it.
func (l *Limits) YieldTo(later Limits) {
	yield(&l.Time, later.Time)
	yield(&l.CPUs, later.CPUs)
	yield(&l.Memory, later.Memory)
	yield(&l.Pids, later.Pids)
	yield(&l.Disk, later.Disk)
}

func yield[T amount](limit *Setting[T], later Setting[T]) {
	if later.Value != 0 {
		*limit = Setting[T]{}
	}
}
