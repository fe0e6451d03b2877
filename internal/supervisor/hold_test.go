package supervisor

import (
	"io"
	"net"
	"testing"
	"testing/synctest"
	"time"
)

func TestAHolderThatDoesNotReadIsWaitedForOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ours, theirs := net.Pipe()
		defer ours.Close()
		var h holders
		h.add(ours)
		began := time.Now()
		for range 100 {
			if h.tell("a notice") {
				t.Fatal("one that nobody has read counts as told")
			}
		}
		if waited := time.Since(began); waited > 2*time.Second {
			t.Errorf("they took %s on the test's own clock", waited)
		}
		go func() { _, _ = io.Copy(io.Discard, theirs) }()
		if !h.tell("a notice") {
			t.Error("a holder that reads again is not told")
		}
	})
}
