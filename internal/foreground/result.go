package foreground

import (
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/paddock/paddock/internal/link"
	"github.com/paddock/paddock/internal/terminal"
)

// Result is how a command has ended.
type Result struct {
	link.Exited
	// interrupted says that Ctrl-C ended it, and unseen that the key reached
	// no other process of this job.
	interrupted, unseen bool
}

func (j *job) result(exited *link.Exited) Result {
	if exited == nil {
		return Result{}
	}
	unseen := j.relay != nil && time.Since(j.relay.LastInterrupt()) < keyWindow
	return Result{*exited, exited.Status == 128+uint8(syscall.SIGINT) && (unseen || j.interrupted), unseen}
}

// PassInterrupt ends this process by SIGINT if Ctrl-C has ended the command. A shell
// shows the same status either way, but leaves a loop or a script only for the signal.
// Call it last.
func (r Result) PassInterrupt() {
	if !r.interrupted || !terminal.UnderShell() {
		return
	}
	signal.Reset(syscall.SIGINT)
	target := os.Getpid()
	if r.unseen {
		target = 0
	}
	if syscall.Kill(target, syscall.SIGINT) == nil {
		time.Sleep(time.Second) // the signal arrives at once, unless it is ignored
	}
}
