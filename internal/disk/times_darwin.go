package disk

import (
	"syscall"
	"time"
)

// changeTime, unlike the time of the last write, cannot be set by a program.
func changeTime(stat *syscall.Stat_t) time.Time { return time.Unix(stat.Ctimespec.Unix()) }
