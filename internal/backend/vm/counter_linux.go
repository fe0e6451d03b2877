package vm

import "time"

// counterKHz measures the processor's time stamp counter, which an emulated one follows.
func counterKHz() uint64 {
	start, first := readCounter()
	time.Sleep(10 * time.Millisecond)
	end, last := readCounter()
	return uint64(float64(last-first) / end.Sub(start).Seconds() / 1000)
}

// readCounter takes the tightest of a few readings, since any one may be interrupted.
func readCounter() (at time.Time, count uint64) {
	tightest := ^uint64(0)
	for range 8 {
		before, now, after := counter(), time.Now(), counter()
		if after-before <= tightest {
			tightest, at, count = after-before, now, before+(after-before)/2
		}
	}
	return at, count
}
