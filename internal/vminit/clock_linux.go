package vminit

import (
	"time"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/link"
)

const (
	clockInterval = time.Second
	// clockSlack is an error that is not worth a step.
	clockSlack = 10 * time.Millisecond
)

// keepTime asks the host for the time, because the VM's clock stands still while the host
// sleeps. Were the host to send it unasked, there would be no telling how old it is.
func keepTime(host link.Conn, answers <-chan time.Time) {
	for range time.Tick(clockInterval) {
		asked := time.Now()
		if host.Send(0, &link.Clock{}) != nil {
			return
		}
		there := <-answers
		now := time.Now()
		if step := correction(now, now.Sub(asked), there); step != 0 {
			setClock(time.Now().Add(step))
		}
	}
}

// correction returns the smallest step that agrees with a reading of the host's clock
// that was taken at some time during the last wait.
func correction(now time.Time, wait time.Duration, there time.Time) time.Duration {
	switch behind := there.Sub(now); {
	case behind > clockSlack:
		return behind
	case behind+wait < -clockSlack:
		return behind + wait
	}
	return 0
}

func setClock(now time.Time) {
	spec := unix.NsecToTimespec(now.UnixNano())
	_ = unix.ClockSettime(unix.CLOCK_REALTIME, &spec) // the next answer tries again
}
