package supervisor

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"time"

	"github.com/paddock/paddock/internal/api"
	"github.com/paddock/paddock/internal/control"
	"github.com/paddock/paddock/internal/plan"
	"github.com/paddock/paddock/internal/tools"
	"github.com/paddock/paddock/internal/tools/journal"
	"github.com/paddock/paddock/internal/tools/output"
	"github.com/paddock/paddock/internal/tools/spec"
)

const progressEvery = 500 * time.Millisecond

// outputMount makes the directory in which commands can read the tools' long outputs.
func (s *Supervisor) outputMount() ([]plan.Mount, error) {
	dir := output.Dir(s.claim.Dir)
	err := os.MkdirAll(dir, 0o700)
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot keep the tools' output: %w\nmake room there, and try again", err)
	}
	return []plan.Mount{{Kind: plan.Bind, Path: output.Inside, Source: dir, NoExec: true}}, nil
}

// withTools adds the tools' methods.
func (s *Supervisor) withTools(methods map[string]control.Handler) map[string]control.Handler {
	for name, handler := range map[string]control.Handler{
		api.ToolsList:         control.Method(func(nothing) ([]spec.Tool, error) { return tools.List(), nil }),
		api.ToolsInstructions: control.Method(func(nothing) (string, error) { return s.tools.Instructions(), nil }),
		api.ToolsCall:         control.Method(s.callTool),
		api.JobsKill:          control.Method(func(p api.JobParams) (journal.Record, error) { return s.tools.KillJob(p.Job) }),
		api.JobsOutput:        control.Method(s.jobOutput),
		api.JobsList: control.Method(func(nothing) ([]journal.Record, error) {
			_, jobs, err := journal.Read(s.claim.Dir, true)
			return jobs, err
		}),
	} {
		if s.tools == nil {
			handler = func(json.RawMessage) (any, error) {
				return nil, fmt.Errorf("%s was started by paddock run, which serves no tools\nstart a sandbox with paddock up", s.claim.Name)
			}
		}
		methods[name] = handler
	}
	return methods
}

func (s *Supervisor) jobOutput(p api.JobParams) (page api.JobPage, err error) {
	if p.Offset < 0 {
		return page, errors.New("the offset is negative\nuse 0, or a page's next_offset")
	}
	page.Job, page.Page, err = s.tools.JobOutput(p.Job, p.Offset, api.JobPageChars)
	return page, err
}

func (s *Supervisor) callTool(p api.ToolCall) (control.Stream, error) {
	started, call := time.Now(), s.tools.Start(p)
	return control.Stream{Result: api.ToolStarted{ID: call.ID()}, Run: func(conn *net.UnixConn) {
		defer call.Release()
		go awaitCancel(conn, call)
		tick := time.NewTicker(progressEvery)
		defer tick.Stop()
		// A write fails only if the client has gone, which awaitCancel sees.
		lines := json.NewEncoder(conn)
		feed := newOutputFeed(call, lines, p.Stream)
		for {
			select {
			case <-feed.due():
				feed.send(false)
			case <-call.Done():
				feed.send(true)
				_ = lines.Encode(api.ToolEvent{Result: new(call.Result())})
				return
			case <-tick.C:
				progress := api.ToolProgress{ElapsedMS: time.Since(started).Milliseconds()}
				progress.Bytes, progress.LastLine = call.Progress()
				_ = lines.Encode(api.ToolEvent{Progress: &progress})
			}
		}
	}}, nil
}

func awaitCancel(conn net.Conn, call *tools.Call) {
	for lines := json.NewDecoder(io.LimitReader(conn, 1<<20)); ; {
		var line api.ToolCancel
		if lines.Decode(&line) != nil {
			call.Interrupt()
			return
		}
		if line.Cancel {
			call.Cancel()
			return
		}
	}
}

// Tools are the agent's, for an owner that calls them itself. A plain run has none.
func (s *Supervisor) Tools() *tools.Set { return s.tools }
