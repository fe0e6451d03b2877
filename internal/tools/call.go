package tools

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/paddock/paddock/internal/api"
	"github.com/paddock/paddock/internal/tools/files"
	"github.com/paddock/paddock/internal/tools/journal"
	"github.com/paddock/paddock/internal/tools/output"
	"github.com/paddock/paddock/internal/tools/spec"
)

// Call is one use of a tool.
type Call struct {
	*Set
	// shell is the set's own, or a Shell.
	shell   *session
	record  journal.Record
	ctx     context.Context
	cancel  context.CancelCauseFunc
	entered bool
	// streamed says that the client reads a command's output with Output.
	streamed bool
	// earlier has the ends of the calls that this one waits for.
	earlier []<-chan struct{}
	// watched is the output that Progress tells of.
	watched atomic.Pointer[output.Capture]
	done    chan struct{}
	result  spec.Result
}

// Start records a call, and runs it in the background. The caller releases it.
func (s *Set) Start(request api.ToolCall) *Call { return s.startIn(s.shell, request) }

func (s *Set) startIn(shell *session, request api.ToolCall) *Call {
	tool, args := request.Tool, request.Args
	c := &Call{Set: s, shell: shell, done: make(chan struct{}), streamed: request.Stream}
	c.ctx, c.cancel = context.WithCancelCause(s.ctx)
	var err error
	if c.entered = s.enter(); !c.entered {
		c.result = spec.Result{State: spec.Interrupted, Text: "the sandbox is stopping, so the call did not run"}
	} else if c.record, err = s.journal.Begin(s.summary(tool), s.summary(string(args))); err != nil {
		c.result = unrecorded("call", err)
	} else {
		if request.InOrder {
			c.earlier = s.order.join(tool, args, c.done)
		}
		go c.run(tool, args)
		return c
	}
	close(c.done)
	return c
}

func unrecorded(what string, err error) spec.Result {
	return spec.Result{
		State: spec.Error, Unrecorded: err.Error(),
		Text: fmt.Sprintf("the %s did not run, because it cannot be recorded: %v\nask the user to make room there", what, err),
	}
}

// summary redacts before it cuts, so that no part of a secret is left.
func (s *Set) summary(text string) string { return shorten(s.box.Redact(text), 500) }

func shorten(text string, limit int) string {
	start := string(output.First([]byte(text[:min(len(text), 4*limit)]), limit))
	if len(start) < len(text) {
		start += "…"
	}
	return strings.ToValidUTF8(start, "\uFFFD")
}

// ID is the call's number, or 0 if it was not recorded.
func (c *Call) ID() int64 { return c.record.ID }

// Cancel gives the call up, at its user's wish.
func (c *Call) Cancel() { c.cancel(errCancelled) }

// Interrupt gives the call up, because its client has gone.
func (c *Call) Interrupt() { c.cancel(errDropped) }

// Done is closed once the result has been recorded.
func (c *Call) Done() <-chan struct{} { return c.done }

// Result waits for the result.
func (c *Call) Result() spec.Result {
	<-c.done
	return c.result
}

// Progress returns the number of bytes printed so far, and the last line.
func (c *Call) Progress() (int64, string) {
	if out := c.watched.Load(); out != nil {
		return out.Progress()
	}
	return 0, ""
}

// Output returns what has been printed from a byte on, or the first part of that.
func (c *Call) Output(offset int64) output.Page {
	if out := c.watched.Load(); out != nil {
		return out.Page(offset, api.JobPageChars)
	}
	return output.Page{}
}

// Release says that the result has been passed on, or never will be.
func (c *Call) Release() {
	c.Interrupt()
	<-c.done
	if c.entered {
		c.leave()
	}
}

func (c *Call) run(tool string, args json.RawMessage) {
	defer close(c.done)
	result := c.dispatch(tool, args)
	result.ID = c.record.ID
	describeDenials(&result)
	if result.OutputFile != "" {
		if err := c.showOutput(); err != nil && c.ctx.Err() == nil {
			note(&result, "%s is not there yet: %v", result.OutputFile, err)
		}
	}
	var size int64
	if tool != "jobs" {
		size, _ = c.Progress()
	}
	if err := c.journal.Write(ended(c.record, result, size)); err != nil {
		result.Unrecorded = err.Error()
		note(&result, "this result could not be recorded: %v; tell the user", err)
	}
	// Nobody may read the result of a call that was given up.
	if c.ctx.Err() == nil {
		result.Notices = c.jobs.takeNotices()
	}
	for _, notice := range result.Notices {
		note(&result, "%s", notice)
	}
	result.Text = strings.ToValidUTF8(result.Text, "\uFFFD")
	c.result = result
}

func ended(record journal.Record, result spec.Result, size int64) journal.Record {
	record.State, record.ExitCode, record.Signal = result.State, result.ExitCode, result.Signal
	record.Ended, record.Bytes, record.Limits = time.Now().UTC(), size, result.Limits
	return record
}

func (c *Call) dispatch(tool string, args json.RawMessage) spec.Result {
	if cause := c.awaitEarlier(); cause != nil {
		return givenUp(cause)
	}
	_ = c.showOutput() // a job may have printed more, which only a call that reads it would miss
	switch tool {
	case "bash":
		return with(args, c.bash)
	case "exec":
		return with(args, c.exec)
	case "repl":
		return with(args, c.evaluate)
	case "jobs":
		return with(args, c.manageJobs)
	}
	var names []string
	for _, known := range List() {
		names = append(names, known.Name)
	}
	if slices.Contains(names, tool) || tool == files.ReadBytes || tool == files.WriteBytes {
		return c.fileTool(tool, args)
	}
	return rejected("there is no tool called %q\nuse one of %s", shorten(tool, 64), strings.Join(names, ", "))
}

// capture starts the call's output.
func (c *Call) capture(limit int) *output.Capture {
	out := c.store.Capture(c.record.ID, limit)
	c.watched.Store(out)
	return out
}

func rejected(format string, args ...any) spec.Result {
	return spec.Result{State: spec.Rejected, Text: fmt.Sprintf(format, args...)}
}

func failed(format string, args ...any) spec.Result {
	return spec.Result{State: spec.Error, Text: fmt.Sprintf(format, args...)}
}

// note adds a line of Paddock's own to a result's text.
func note(result *spec.Result, format string, args ...any) {
	if result.Text != "" && !strings.HasSuffix(result.Text, "\n") {
		result.Text += "\n"
	}
	result.Text += "[" + fmt.Sprintf(format, args...) + "]"
}

// timedOut is the cause of a context whose time limit has passed.
type timedOut time.Duration

func (t timedOut) Error() string { return "timed out after " + time.Duration(t).String() }

func limitTime(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, limit, timedOut(limit))
}

// givenUp is the result of work that cause has cut short.
func givenUp(cause error) (result spec.Result) {
	_, late := errors.AsType[timedOut](cause)
	switch {
	case late:
		result.State = spec.Timeout
		note(&result, "%v, and was killed", cause)
	case errors.Is(cause, errCancelled):
		result.State = spec.Cancelled
		note(&result, "%v", cause)
	default:
		result.State = spec.Interrupted
		note(&result, "interrupted: %v; it may have done part of its work, and is not run again", cause)
	}
	return result
}
