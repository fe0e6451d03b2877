package foreground

import (
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/link"
)

// lastChance is how long a reader has to take the last output after a signal.
const lastChance = 2 * time.Second

func asksToEnd(number syscall.Signal) bool {
	return number == syscall.SIGHUP || number == syscall.SIGINT || number == syscall.SIGTERM
}

// endIfStalled lets a signal end this process once the command has gone, and only a reader is
// waited for. That may be the signal that has ended the command. Without one, it waits for ever.
func (j *job) endIfStalled(exited *link.Exited, signals <-chan os.Signal) {
	number := j.passed
	if exited == nil || exited.Status != 128+uint8(number) {
		number = 0
	}
	for !asksToEnd(number) {
		number, _ = (<-signals).(syscall.Signal)
	}
	for time.Sleep(lastChance); !outputIsFull(); {
		time.Sleep(lastChance)
	}
	if j.owner != nil {
		go j.owner.Close() // it also waits for its notices to be read
		<-j.owner.Done()
	}
	if j.relay != nil {
		j.relay.Release()
	}
	signal.Reset(number)
	_ = syscall.Kill(os.Getpid(), number) // it cannot fail
}

func outputIsFull() bool {
	streams := []unix.PollFd{{Fd: 1, Events: unix.POLLOUT}, {Fd: 2, Events: unix.POLLOUT}}
	ready, err := unix.Poll(streams, 0)
	return err == nil && ready < len(streams)
}
