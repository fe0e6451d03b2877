package image

import (
	"fmt"
	"syscall"
	"time"
)

// follow announces a long step, and until stop is called tells how much of its file is written.
func (r Request) follow(step, path string) (stop func()) {
	r.Progress(step)
	ended := make(chan struct{})
	go func() {
		for {
			select {
			case <-ended:
				return
			case <-time.After(r.pace):
			}
			// Blocks, because a disk is sparse.
			var stat syscall.Stat_t
			if syscall.Stat(path, &stat) == nil {
				r.Progress(fmt.Sprintf("%s: %.1f MB so far", step, float64(stat.Blocks)*512/1e6))
			}
		}
	}()
	return func() { ended <- struct{}{} }
}
