// Package foreground runs a command in a sandbox in this process's place: with
// its standard streams, its terminal, its signals and its job control.
package foreground

import (
	"cmp"
	"errors"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/paddock/paddock/internal/approval"
	"github.com/paddock/paddock/internal/link"
	"github.com/paddock/paddock/internal/remote"
	"github.com/paddock/paddock/internal/sandbox"
	"github.com/paddock/paddock/internal/terminal"
)

// A command that stops this long after the last key was not stopped by the user.
const keyWindow = 5 * time.Second

// Signals starts catching the signals that Run passes on. Those that the caller
// ignores, as nohup does, stay ignored.
func Signals() <-chan os.Signal {
	signals := make(chan os.Signal, 16)
	for _, s := range []os.Signal{
		syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGUSR1,
		syscall.SIGUSR2, syscall.SIGWINCH, syscall.SIGTSTP, syscall.SIGPIPE,
	} {
		if !signal.Ignored(s) {
			signal.Notify(signals, s)
		}
	}
	return signals
}

// Box is the sandbox that a command runs in.
type Box interface {
	Command() link.Runner
	// AskOn shows the sandbox's questions on a terminal.
	AskOn(approval.Terminal)
	// Explain returns the best account of an error that the link has given.
	Explain(error) error
}

// Owner is the supervisor that this process is.
type Owner interface {
	Close()
	// Done is closed once nothing is left of the sandbox.
	Done() <-chan struct{}
}

// job is a running command.
type job struct {
	box     Box
	command link.Runner
	relay   *terminal.Relay // nil without a terminal
	// owned is the same sandbox, if this process is its supervisor.
	owned *sandbox.Sandbox
	owner Owner
	// passed is the last signal that has asked this process to end.
	passed syscall.Signal
	// stopAsked is when this process last got SIGTSTP.
	stopAsked time.Time
	// interrupted says that it has got SIGINT.
	interrupted bool
}

// Run runs a command to its end, and then ends the sandbox with whatever the
// command has left behind.
func Run(box *sandbox.Sandbox, owner Owner, args []string, signals <-chan os.Signal) (Result, error) {
	defer box.Close()
	result, err := (&job{box: box, owned: box, owner: owner}).run(&link.Exec{Args: args}, signals, box.Close, nil)
	if err == nil {
		err = box.Err()
	}
	return result, err
}

// Exec runs a command in a sandbox that another process supervises, and that goes
// on afterwards.
func Exec(box *remote.Sandbox, m *link.Exec, signals <-chan os.Signal) (Result, error) {
	return (&job{box: box}).run(m, signals, box.StopAsking, box.Discard)
}

func (j *job) run(m *link.Exec, signals <-chan os.Signal, ended func(), keep func(syscall.Conn) error) (Result, error) {
	streams, err := openStreams(j.owned == nil)
	if err != nil {
		return Result{}, err
	}
	if err := j.start(m, streams); err != nil {
		if failed, ok := errors.AsType[*link.Failed](err); ok && failed.Status != 0 {
			return Result{}, err
		}
		return Result{}, j.box.Explain(err)
	}
	streams.start()
	if j.relay != nil {
		j.relay.Start()
		defer j.relay.Close(keep)
	}

	exited, err := j.supervise(signals)
	if err != nil {
		err = j.box.Explain(err)
	}
	ended()
	go j.endIfStalled(exited, signals)
	return j.result(exited), cmp.Or(err, streams.finish(keep))
}

func (j *job) start(m *link.Exec, s *streams) error {
	j.command, m.Streams = j.box.Command(), s.kinds
	if len(s.terminals) > 0 {
		master, err := j.command.OpenTerminal()
		if err != nil {
			return err
		}
		shared := s.kinds[0] != link.Terminal || s.kinds[1] != link.Terminal
		in, out := s.terminals[0], s.terminals[len(s.terminals)-1]
		if j.relay, err = terminal.NewRelay(in, out, master, shared); err != nil {
			return err
		}
	}
	j.box.AskOn(approval.Prompt{Console: terminal.NewConsole(j.relay)})
	return j.command.Start(m, s.attached...)
}

func (j *job) supervise(signals <-chan os.Signal) (*link.Exited, error) {
	var exited *link.Exited
	done := make(chan error, 1)
	go func() {
		var err error
		exited, err = j.command.Wait()
		done <- err
	}()
	var expired <-chan struct{}
	if j.owned != nil {
		expired = j.owned.Expired()
	}
	for {
		select {
		case err := <-done:
			return exited, err
		case received := <-signals:
			number, _ := received.(syscall.Signal)
			j.pass(number)
		case <-j.command.Stopped():
			j.stopped()
		case <-expired:
			expired = nil
			j.signal(syscall.SIGTERM, true)
		}
	}
}

// signal may fail only when the sandbox has ended, which Wait reports.
func (j *job) signal(number syscall.Signal, wholeJob bool) { _ = j.command.Signal(number, wholeJob) }

func (j *job) pass(number syscall.Signal) {
	if asksToEnd(number) {
		j.passed = number
	}
	switch number {
	case syscall.SIGPIPE:
		// Caught only so that it does not end this process.
	case syscall.SIGWINCH:
		if j.relay != nil {
			j.relay.Resize()
		}
	case syscall.SIGTSTP:
		if j.relay == nil {
			j.suspend(false)
			return
		}
		// The command may want to tidy the screen first, or not stop at all.
		j.stopAsked = time.Now()
		j.signal(number, true)
	case syscall.SIGINT, syscall.SIGQUIT, syscall.SIGHUP:
		j.interrupted = j.interrupted || number == syscall.SIGINT
		j.signal(number, true) // as a terminal sends them
	default:
		j.signal(number, false)
	}
}

// stopped follows a command that job control has stopped. While this process is
// stopped it guards nothing, so a command cannot choose that moment by itself.
func (j *job) stopped() {
	asked := time.Since(j.stopAsked) < keyWindow
	if j.relay != nil && (asked || time.Since(j.relay.LastKey()) < keyWindow) {
		j.suspend(!asked)
	}
	j.stopAsked = time.Time{}
	j.signal(syscall.SIGCONT, true)
}

// suspend stops the command and then this process, until the shell
// continues it.
func (j *job) suspend(wholeJob bool) {
	if j.pause(true) != nil {
		return // the sandbox has ended, which Wait reports
	}
	if j.relay != nil {
		time.Sleep(30 * time.Millisecond) // for the output that restores the screen
		j.relay.Release()
	}
	stopSelf(wholeJob)
	if j.relay != nil {
		j.relay.Reclaim()
	}
	_ = j.pause(false)
}

// pause stops the whole sandbox if nothing else would be left to guard it.
func (j *job) pause(paused bool) error {
	switch {
	case j.owned != nil:
		return j.owned.Pause(paused)
	case j.relay != nil:
		return nil // job control has stopped it
	case paused:
		return j.command.Signal(syscall.SIGSTOP, true)
	}
	return j.command.Signal(syscall.SIGCONT, true)
}
