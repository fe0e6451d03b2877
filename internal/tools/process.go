package tools

import (
	"context"
	"errors"
	"io"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/drain"
	"github.com/paddock/paddock/internal/link"
	"github.com/paddock/paddock/internal/tools/spec"
)

// process is a command that has started inside.
type process struct {
	set    *Set
	runner link.Runner
	// gone is closed once what follows is set. exited is nil if the sandbox's end
	// was the command's.
	gone   chan struct{}
	exited *link.Exited
}

func (s *Set) start(m *link.Exec, files ...syscall.Conn) (*process, error) {
	p := &process{set: s, runner: s.box.Command(), gone: make(chan struct{})}
	if err := p.runner.Start(m, files...); err != nil {
		return nil, err
	}
	go func() {
		if exited, err := p.runner.Wait(); err == nil && !s.isEnding() {
			p.exited = exited
		}
		close(p.gone)
	}()
	return p, nil
}

// notStarted words an error from start.
func (s *Set) notStarted(err error) spec.Result {
	if s.isEnding() || errors.Is(err, link.ErrClosed) {
		return givenUp(errEnded)
	}
	return failed("%s", shorten(err.Error(), 1000))
}

// kill ends the command's whole tree, and reports whether the guest confirmed that.
func (p *process) kill() bool {
	_ = p.runner.Kill() // it fails only if the sandbox has ended
	select {
	case <-p.gone:
		return true
	case <-time.After(p.set.box.Patience(patience)):
		return false
	}
}

// wait returns how the command ended, and kills it if ctx ends first.
func (p *process) wait(ctx context.Context) spec.Result {
	result := p.outcome(ctx)
	p.set.addLimits(&result, p.reached())
	return result
}

// reached returns the limits that were reached while a command ran, once it has ended.
func (p *process) reached() []link.Reached {
	select {
	case <-p.gone:
		if p.exited != nil {
			return p.exited.Reached
		}
	default:
	}
	return nil
}

func (p *process) outcome(ctx context.Context) spec.Result {
	select {
	case <-p.gone:
	case <-ctx.Done():
		// An end of its own wins, even if the news of it was still on its way.
		if !p.kill() || p.exited == nil || p.signal() == unix.SIGKILL {
			return givenUp(context.Cause(ctx))
		}
	}
	if p.exited == nil {
		return givenUp(errEnded)
	}
	if signal := p.signal(); signal != 0 {
		result := spec.Result{State: spec.Signal, Signal: unix.SignalName(signal)}
		if result.Signal == "" {
			result.Signal = signal.String()
		}
		note(&result, "ended by %s", result.Signal)
		return result
	}
	return exitedWith(int(p.exited.Status))
}

func (p *process) signal() syscall.Signal {
	if !p.exited.Signalled {
		return 0
	}
	return syscall.Signal(p.exited.Status & 0x7f)
}

func exitedWith(status int) spec.Result {
	result := spec.Result{State: spec.Success, ExitCode: &status}
	if status != 0 {
		result.State = spec.ExitNonzero
		note(&result, "exit status %d", status)
	}
	return result
}

// piped is a command whose two outputs are copied, in their order, to one writer.
type piped struct {
	*process
	pipe *drain.Pipe
}

func (s *Set) startPiped(args []string, dir string, out io.Writer) (*piped, error) {
	pipe, err := drain.NewPipe(out)
	if err != nil {
		return nil, err
	}
	m := &link.Exec{Args: args, Dir: dir, Streams: [3]link.Stream{link.Null, link.Attached, link.Attached}}
	p, err := s.start(m, pipe.Writer, pipe.Writer)
	if err != nil {
		pipe.Abandon()
		return nil, err
	}
	pipe.Start()
	return &piped{p, pipe}, nil
}

// finish does not wait for what the command has left running.
func (p *piped) finish(ctx context.Context) spec.Result {
	result := p.wait(ctx)
	_ = p.pipe.Finish(p.set.box.Link().Discard) // a capture takes every write
	return result
}
