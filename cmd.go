package paddock

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"reflect"
	"syscall"

	"github.com/paddock/paddock/internal/capped"
	"github.com/paddock/paddock/internal/drain"
	"github.com/paddock/paddock/internal/link"
	"github.com/paddock/paddock/internal/sandbox"
	"github.com/paddock/paddock/internal/supervisor"
)

// Cmd is a command inside a sandbox, in the manner of [exec.Cmd]. It is used once.
type Cmd struct {
	// Args holds the program, which is looked up inside, and its arguments.
	Args []string
	// Env is added to the sandbox's environment, as NAME=VALUE.
	Env []string
	// Dir is a directory inside, absolute or relative to the workspace.
	Dir string
	// A nil stream is the null device. The others are copied through pipes, so the
	// command never holds one of the caller's files. Stdout and Stderr may be the
	// same writer.
	Stdin          io.Reader
	Stdout, Stderr io.Writer

	ctx     context.Context
	box     *Sandbox
	runner  link.Runner
	outputs []*drain.Pipe
	input   *os.File
	// inputErr yields the error that has cut Stdin short, if one has.
	inputErr chan error
	unwatch  func() bool
}

// ExitError reports a command that has ended with a status other than 0.
type ExitError struct {
	// Status is the exit status, or 128 plus the signal that ended the command.
	Status int
	// Stderr holds the end of standard error, if Output collected it.
	Stderr []byte
	// OutOfMemory says that the kernel killed a process in the sandbox for want of
	// memory while the command ran. Error then names the limit.
	OutOfMemory bool

	limits string
}

func (e *ExitError) Error() string {
	return fmt.Sprintf("exit status %d%s", e.Status, e.limits)
}

func exitError(status uint8, reached []link.Reached) *ExitError {
	e := &ExitError{Status: int(status)}
	for _, limit := range reached {
		e.OutOfMemory = e.OutOfMemory || limit.Key == sandbox.KeyMemory
		e.limits += ": " + limit.Text
	}
	return e
}

// Command prepares a command. When ctx ends, it is killed with all that it has started.
func (s *Sandbox) Command(ctx context.Context, name string, args ...string) *Cmd {
	return &Cmd{Args: append([]string{name}, args...), ctx: ctx, box: s}
}

// Start starts the command. If there is no such program inside, the error is
// [exec.ErrNotFound].
func (c *Cmd) Start() error {
	switch {
	case c.box == nil:
		return errors.New("the command belongs to no sandbox\nmake it with Sandbox.Command")
	case c.runner != nil:
		return errors.New("the command has already been started\nmake another with Sandbox.Command")
	case c.ctx.Err() != nil:
		return c.ctx.Err()
	}
	m := &link.Exec{Args: c.Args, Env: c.Env, Dir: c.Dir}
	runner := c.box.remote.Command()
	files, commandsInput, err := c.openPipes(m)
	defer commandsInput.Close()
	if err == nil {
		err = runner.Start(m, files...)
	}
	if err != nil {
		_ = c.input.Close()
		for _, output := range c.outputs {
			output.Abandon()
		}
		c.outputs = nil
		return c.explain(err)
	}
	c.runner = runner
	for _, output := range c.outputs {
		output.Start()
	}
	if c.input != nil {
		c.inputErr = make(chan error, 1)
		go c.copyInput()
	}
	c.unwatch = context.AfterFunc(c.ctx, func() { _ = runner.Kill() })
	return nil
}

func (c *Cmd) openPipes(m *link.Exec) (files []syscall.Conn, commandsInput *os.File, err error) {
	if c.Stdin != nil {
		if commandsInput, c.input, err = drain.InputPipe(); err != nil {
			return nil, nil, err
		}
		m.Streams[0], files = link.Attached, append(files, commandsInput)
	}
	for i, to := range []io.Writer{c.Stdout, c.Stderr} {
		if to == nil {
			continue
		}
		if shared := i == 1 && reflect.ValueOf(to).Comparable() && to == c.Stdout; !shared {
			pipe, err := drain.NewPipe(to)
			if err != nil {
				return nil, commandsInput, err
			}
			c.outputs = append(c.outputs, pipe)
		}
		m.Streams[i+1], files = link.Attached, append(files, c.outputs[len(c.outputs)-1].Writer)
	}
	return files, commandsInput, nil
}

// copyInput reports a failure before the command can take it for the input's end.
func (c *Cmd) copyInput() {
	defer c.input.Close()
	if _, err := io.Copy(struct{ io.Writer }{c.input}, c.Stdin); !errors.Is(err, syscall.EPIPE) && !errors.Is(err, os.ErrClosed) {
		c.inputErr <- err
	}
}

func (c *Cmd) explain(err error) error {
	const notFound = 127
	failed, ok := errors.AsType[*link.Failed](err)
	switch {
	case ok && failed.Status == notFound:
		return &exec.Error{Name: c.Args[0], Err: exec.ErrNotFound}
	case ok && failed.Status == supervisor.StatusOutOfMemory:
		return exitError(failed.Status, []link.Reached{{Key: sandbox.KeyMemory, Text: failed.Reason}})
	case ok && failed.Status != 0:
		return errors.New(failed.Reason)
	}
	return c.box.remote.Explain(err)
}

// Signal sends a signal to a command that has been started.
func (c *Cmd) Signal(signal syscall.Signal) error {
	if c.runner == nil {
		return errors.New("the command has not been started")
	}
	return c.runner.Signal(signal, false)
}

// Wait waits for the command to end and for its output to be copied. Unlike
// [exec.Cmd.Wait], it does not wait for what the command has left in the background.
// That goes on, and its further output is dropped.
func (c *Cmd) Wait() error {
	if c.unwatch == nil {
		return errors.New("the command is not running\ncall Wait once, after Start")
	}
	exited, err := c.runner.Wait()
	cancelled := !c.unwatch()
	c.unwatch = nil
	_ = c.input.Close()
	var copyErr error
	select {
	case copyErr = <-c.inputErr:
	default:
	}
	for _, output := range c.outputs {
		copyErr = cmp.Or(copyErr, output.Finish(c.box.remote.Discard))
	}
	switch {
	case err != nil:
		return c.explain(err)
	case exited.Status != 0 && cancelled:
		return fmt.Errorf("%w (%w)", c.ctx.Err(), exitError(exited.Status, exited.Reached))
	case exited.Status != 0 && copyErr == nil:
		return exitError(exited.Status, exited.Reached)
	case exited.Status != 0:
		return fmt.Errorf("%w (%w)", copyErr, exitError(exited.Status, exited.Reached))
	}
	return copyErr
}

// Run starts the command and waits for it.
func (c *Cmd) Run() error {
	if err := c.Start(); err != nil {
		return err
	}
	return c.Wait()
}

// mostStderr is how much of the end of a standard error is kept for an error.
const mostStderr = 64 << 10

// Output runs the command and returns its standard output.
func (c *Cmd) Output() ([]byte, error) {
	if c.Stdout != nil {
		return nil, errors.New("the command's Stdout is already set")
	}
	var stdout bytes.Buffer
	stderr := capped.Tail{Most: mostStderr}
	c.Stdout = &stdout
	if c.Stderr == nil {
		c.Stderr = &stderr
	}
	err := c.Run()
	if exit, ok := errors.AsType[*ExitError](err); ok {
		exit.Stderr = stderr.Bytes()
	}
	return stdout.Bytes(), err
}

// CombinedOutput runs the command and returns both its outputs, in the order written.
func (c *Cmd) CombinedOutput() ([]byte, error) {
	if c.Stderr != nil || c.Stdout != nil {
		return nil, errors.New("the command's Stdout or Stderr is already set")
	}
	var output bytes.Buffer
	c.Stdout, c.Stderr = &output, &output
	err := c.Run()
	return output.Bytes(), err
}
