package box

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"strings"
	"sync"

	"github.com/paddock/paddock/internal/capped"
	"github.com/paddock/paddock/internal/drain"
	"github.com/paddock/paddock/internal/link"
)

// mostStderr is how much of the end of a process's standard error is kept.
const mostStderr = 2 << 10

// Command is a program to start in a sandbox.
type Command struct {
	// Args holds the program, which is looked up inside, and its arguments.
	Args []string
	// Env, as NAME=VALUE, comes on top of the sandbox's own, which has the credentials' placeholders.
	Env []string
	// Dir is absolute, or relative to /workspace.
	Dir string
}

// Process runs in a sandbox, with pipes, until it ends, is closed, or the sandbox ends.
// What it writes is untrusted. Its methods may be called concurrently, but for two Reads.
type Process struct {
	in *running
	// placeholders are those that it was started with.
	placeholders map[string]string
	runner       link.Runner
	input        *os.File
	// output reads outputFile.
	output     *drain.Reader
	outputFile *os.File
	stderr     capped.Tail

	closing sync.Once
	// err is set before done is closed.
	done chan struct{}
	err  error
}

// Start runs a command. ctx bounds only the start. The caller closes the Process. The error is safe to show to the tenant.
func (b *Box) Start(ctx context.Context, c Command) (*Process, error) {
	r, err := b.ready(ctx, true)
	if err != nil {
		return nil, b.worded(err)
	}
	p := &Process{in: r, placeholders: r.placeholders(), stderr: capped.Tail{Most: mostStderr}, done: make(chan struct{})}
	commandsInput, input, err := drain.InputPipe()
	if err != nil {
		return nil, b.worded(err)
	}
	defer commandsInput.Close()
	output, commandsOutput, err := drain.OutputPipe()
	if err != nil {
		_ = input.Close() // it was not used
		return nil, b.worded(err)
	}
	defer commandsOutput.Close()
	p.input, p.outputFile, p.output = input, output, drain.New(output)
	stderr, err := drain.NewPipe(&p.stderr)
	if err != nil {
		p.closePipes()
		return nil, b.worded(err)
	}
	p.runner = r.sandbox.Command()
	r.ahead.running(+1)
	exec := &link.Exec{Args: c.Args, Env: c.Env, Dir: c.Dir, Streams: [3]link.Stream{link.Attached, link.Attached, link.Attached}}
	if err := p.runner.Start(exec, commandsInput, commandsOutput, stderr.Writer); err != nil {
		r.ahead.running(-1)
		stderr.Abandon()
		p.closePipes()
		if r.hasEnded() {
			return nil, b.worded(err)
		}
		if failed, is := errors.AsType[*link.Failed](err); is && failed.Status == statusNotFound {
			return nil, fmt.Errorf("cannot start it in the sandbox: %w", missing(failed.Reason))
		}
		reason, _, _ := strings.Cut(err.Error(), "\n") // the rest is advice for the paddock command
		return nil, fmt.Errorf("cannot start it in the sandbox: %.500s", reason)
	}
	stderr.Start()
	go func() {
		exited, err := p.runner.Wait()
		r.ahead.running(-1)
		_ = stderr.Finish(r.sandbox.Link().Discard) // a tail takes everything
		p.err = endOf(exited, err)
		close(p.done)
		p.output.Cut()
	}()
	return p, nil
}

// ErrSandboxEnded is the end of a process whose sandbox has ended, or has been started anew.
var ErrSandboxEnded = errors.New("its sandbox has ended")

func endOf(exited *link.Exited, err error) error {
	if err != nil {
		return ErrSandboxEnded
	} else if exited.Status == 0 {
		return nil
	}
	how := fmt.Sprintf("it exited with status %d", exited.Status)
	for _, limit := range exited.Reached {
		how += ": the sandbox has reached " + limit.Key
	}
	return errors.New(how)
}

// Read reads its standard output, which ends when the process does, whatever that has left running.
func (p *Process) Read(data []byte) (int, error) { return p.output.Read(data) }

// Write writes to its standard input. It blocks while the process does not read, until Close.
func (p *Process) Write(data []byte) (int, error) { return p.input.Write(data) }

// Stdin is its standard input, which may be closed by itself.
func (p *Process) Stdin() io.WriteCloser { return p.input }

// Stderr returns the end of what it has written to standard error.
func (p *Process) Stderr() string {
	return strings.TrimSpace(terminalCodes.ReplaceAllString(p.stderr.Text(), ""))
}

// Done is closed when it has ended.
func (p *Process) Done() <-chan struct{} { return p.done }

// Stale reports that it or its sandbox has ended, or that the session's credentials now have other names or placeholders.
func (p *Process) Stale() bool {
	select {
	case <-p.done:
		return true
	default:
		return p.in.hasEnded() || !maps.Equal(p.placeholders, p.in.placeholders())
	}
}

// Wait waits for its end, and says how that was unless it exited with 0. The error is safe to show to the tenant.
func (p *Process) Wait() error {
	<-p.done
	return p.err
}

// Close kills it, with all that it has started, and ends any Read or Write. It does not wait.
func (p *Process) Close() error {
	p.closing.Do(func() {
		p.closePipes()
		_ = p.runner.Kill() // it fails only if the sandbox has ended
	})
	return nil
}

func (p *Process) closePipes() {
	_ = p.input.Close()      // it may be closed already
	_ = p.outputFile.Close() // unlike its Reader, it may be closed during a Read
}
