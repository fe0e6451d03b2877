package web

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestAPauseIsNotCountedAgainstADownload(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var up atomic.Bool
		clock := startStopwatch(10*time.Second, func() { up.Store(true) })
		time.Sleep(6 * time.Second)
		clock.pause()
		time.Sleep(time.Hour)
		clock.resume()
		time.Sleep(3 * time.Second)
		early := up.Load()
		if time.Sleep(2 * time.Second); early || !up.Load() {
			t.Errorf("up after 9 s: %v, and after 11 s: %v", early, up.Load())
		}
	})
}
