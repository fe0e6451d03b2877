// Package remote uses a sandbox that a supervisor runs, through its control API.
package remote

import (
	"context"
	"errors"
	"fmt"
	"syscall"
	"time"

	"github.com/paddock/paddock/internal/api"
	"github.com/paddock/paddock/internal/control"
	"github.com/paddock/paddock/internal/link"
	"github.com/paddock/paddock/internal/registry"
)

// patience bounds a call that a supervisor answers at once, unless it is suspended.
const patience = 10 * time.Second

// ErrStopped reports a sandbox that exists, but does not run.
var ErrStopped = errors.New("is not running")

// Call calls a method, and words the failure to reach the sandbox.
func Call(ctx context.Context, entry registry.Entry, method string, params, result any) error {
	return describe(entry, control.Call(ctx, entry.Dir, method, params, result))
}

func describe(entry registry.Entry, err error) error {
	switch {
	case errors.Is(err, control.ErrNotServing):
		return fmt.Errorf("the sandbox %s %w\nstart it with paddock up %[1]s", entry.Name, ErrStopped)
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("%s: %w\nif it is suspended, continue it with fg; or end it with paddock stop %[1]s", entry.Name, err)
	}
	return err
}

// Sandbox is an attachment to a running sandbox.
type Sandbox struct {
	registry.Entry
	*link.Client
	session api.Session
	asking  asking
}

// Attach connects to a sandbox. The caller closes the result, which leaves the
// sandbox running.
func Attach(ctx context.Context, entry registry.Entry) (*Sandbox, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	s := &Sandbox{Entry: entry}
	conn, err := control.Open(ctx, entry.Dir, api.Attach, nil, &s.session)
	if err != nil {
		return nil, describe(entry, err)
	}
	s.Client = link.NewClient(link.Over(conn, link.FromGuest), func(_ link.Connect, conn link.Duplex) { _ = conn.Close() })
	return s, nil
}

// Command prepares a command. The supervisor puts its environment on top of the
// sandbox's, and takes its directory relative to the workspace.
func (s *Sandbox) Command() link.Runner { return s.Client.Command() }

// Explain words an error that the link has given.
func (s *Sandbox) Explain(err error) error {
	if errors.Is(err, link.ErrClosed) {
		return fmt.Errorf("%w\npaddock logs %s says why, and paddock up %[2]s starts it again", err, s.Name)
	}
	if _, ok := errors.AsType[*link.Failed](err); ok {
		return fmt.Errorf("%w\ncheck the command's directory, or see paddock logs %s", err, s.Name)
	}
	return err
}

// Report says what has happened since Attach.
func (s *Sandbox) Report(ctx context.Context, path string) (report api.SandboxReport, err error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	err = Call(ctx, s.Entry, api.Report, api.ReportParams{Session: s.session, Path: path}, &report)
	return report, err
}

// Pause stops every process in a sandbox until resume is called, or this process
// ends. A sandbox that does not run needs no pause.
func Pause(entry registry.Entry) (resume func(), err error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	conn, err := control.Open(ctx, entry.Dir, api.Pause, nil, nil)
	if errors.Is(err, control.ErrNotServing) {
		return func() {}, nil
	}
	if err != nil {
		return nil, describe(entry, err)
	}
	return func() { _ = conn.Close() }, nil
}

// Stop ends a sandbox if it runs, and returns once it has ended.
func Stop(ctx context.Context, entry registry.Entry) error {
	for entry.Running() {
		call, cancel := context.WithTimeout(ctx, patience/2)
		err := control.Call(call, entry.Dir, api.Stop, nil, nil)
		cancel()
		if ctx.Err() != nil {
			return ctx.Err()
		}
		// It took the call, so it holds the lock and the record's PID is its own.
		if record, readErr := entry.Record(); errors.Is(err, context.DeadlineExceeded) && readErr == nil && record.PID > 1 && entry.Running() {
			_ = syscall.Kill(record.PID, syscall.SIGKILL) // it may just have ended
		}
		time.Sleep(5 * time.Millisecond)
	}
	return nil
}
