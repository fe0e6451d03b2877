package box

import (
	"bytes"
	"context"
	"encoding/json"
	"sync"

	"github.com/paddock/paddock/internal/server/wire"
	"github.com/paddock/paddock/internal/tools"
	"github.com/paddock/paddock/internal/tools/journal"
	"github.com/paddock/paddock/internal/tools/spec"
)

// JobsTool reads and stops what bash has started in the background.
const JobsTool = "jobs"

// Caller is one of the agents that share a sandbox. Only a call that has one may start a job.
type Caller struct {
	// Thread gives it a shell of its own, unless it is "".
	Thread string
	// Started is the job that its call has started, if any.
	Started *Job
}

type callerKey struct{}

// WithCaller returns a context for one Call.
func WithCaller(ctx context.Context, caller *Caller) context.Context {
	return context.WithValue(ctx, callerKey{}, caller)
}

func callerOf(ctx context.Context) *Caller {
	caller, _ := ctx.Value(callerKey{}).(*Caller)
	return caller
}

// Job is a command in the background. It ends with its sandbox at the latest.
type Job struct {
	Name string
	// Done is closed once it has ended.
	Done    <-chan struct{}
	current func() journal.Record
	kill    func()
}

// Outcome words how the job has ended, or is "" while it runs.
func (j *Job) Outcome() string {
	switch record := j.current(); record.State {
	case journal.Running:
		return ""
	case spec.Interrupted:
		return "interrupted, because the sandbox was closed"
	default:
		return tools.Outcome(record)
	}
}

// Kill returns once the job has ended.
func (j *Job) Kill() { j.kill() }

func (r *running) startJob(ctx context.Context, in bashInput) wire.ToolResult {
	caller := callerOf(ctx)
	if caller == nil {
		return failure("bash: there are no background jobs here")
	}
	args := map[string]any{"command": in.Command, "restart": in.Restart, "background": true}
	if in.TimeoutMS > 0 {
		args["timeout_ms"] = in.TimeoutMS
	}
	result := r.call(ctx, "bash", args)
	if done, current, found := r.tools.WatchJob(result.Job); found {
		caller.Started = &Job{result.Job, done, current, func() { _, _ = r.tools.KillJob(result.Job) }} // it fails only for one long gone
	}
	return answerOf(result)
}

type jobsInput struct {
	Action    string `json:"action"`
	Job       string `json:"job"`
	Offset    int64  `json:"offset"`
	TimeoutMS int64  `json:"timeout_ms"`
}

func (r *running) jobs(ctx context.Context, in jobsInput) wire.ToolResult {
	args := map[string]any{"action": in.Action, "job": in.Job, "offset": in.Offset, "max_output_chars": mostOutput}
	if in.TimeoutMS > 0 {
		args["timeout_ms"] = in.TimeoutMS
	}
	result := r.call(ctx, JobsTool, args)
	result.Text = terminalCodes.ReplaceAllString(result.Text, "")
	return answerOf(result)
}

// WithBackground adds to bash's description how it starts a job.
func (m *Manager) WithBackground(bash wire.Tool) wire.Tool {
	const properties = `"properties":{`
	where, end := "/workspace", "A message will tell you of its end, even after your turn."
	if m.config.Local != nil {
		where, end = "the working directory", "It is killed when your turn ends, so wait for it with "+JobsTool+" if you need its result."
	}
	background := `"background":{"type":"boolean","description":"Start the command as a job, in a new shell in ` + where + `, and return at once. ` +
		end + ` The default timeout is then an hour."},`
	bash.Schema = bytes.Replace(bash.Schema, []byte(properties), []byte(properties+background), 1)
	return bash
}

// Jobs describes JobsTool.
func Jobs() wire.Tool {
	return wire.Tool{Name: JobsTool, Description: "List the background jobs that bash has started, or read one's output, wait for it or kill it.", Schema: json.RawMessage(
		`{"type":"object","properties":{"action":{"type":"string","enum":["list","output","wait","kill"]},` +
			`"job":{"type":"string","description":"Its name, such as job-3."},` +
			`"offset":{"type":"integer","description":"Where in its output to go on, as the last result gave it."},` +
			`"timeout_ms":{"type":"integer","description":"How long to wait. The default is 120000."}},"required":["action"]}`)}
}

// threadShells keep threads from waiting for each other's commands, and from changing each other's directory.
type threadShells struct {
	mu       sync.Mutex
	byThread map[string]*shell
}

// shellOf returns the caller's lasting shell.
func (r *running) shellOf(ctx context.Context) *shell {
	caller := callerOf(ctx)
	if caller == nil || caller.Thread == "" {
		return &r.shell
	}
	all := &r.threadShells
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.byThread == nil {
		all.byThread = map[string]*shell{}
	}
	if all.byThread[caller.Thread] == nil {
		all.byThread[caller.Thread] = &shell{own: r.tools.NewShell(), exported: r.placeholders()}
	}
	return all.byThread[caller.Thread]
}

// close ends a thread's shell, or with "" all.
func (all *threadShells) close(thread string) {
	all.mu.Lock()
	defer all.mu.Unlock()
	for id, sh := range all.byThread {
		if thread == "" || thread == id {
			delete(all.byThread, id)
			go sh.own.Close() // it waits for a guest, which may not answer
		}
	}
}

// EndShell ends a thread's shell, with all that it has started.
func (b *Box) EndShell(thread string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.live != nil {
		b.live.threadShells.close(thread)
	}
}
