package runner

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/server/agents"
	"github.com/paddock/paddock/internal/server/box"
	"github.com/paddock/paddock/internal/server/model"
	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/wire"
)

// builtin is the harness that asks a model, runs the tools that it calls, and asks again.
type builtin struct {
	d *driver
	// agent cannot change while the session is busy.
	agent wire.SessionAgent
	spec  box.Spec
	// system and tools are set by the first request, and then stay, as the prompt cache needs.
	system string
	tools  *toolbox
	// transcript is as much of the stored one as has been read.
	transcript []entry
}

type entry struct {
	seq int64
	model.Message
}

// newBuiltin returns nil, and ends the turn, if the session cannot run.
func newBuiltin(d *driver, s *session) harness {
	b := &builtin{d: d, agent: s.acting()}
	var err error
	if b.spec, err = s.sandboxSpec(b.agent); err != nil || s.err != nil {
		s.fail(unknownError, errors.Join(err, s.err).Error())
		return nil
	}
	return b
}

func (s *session) agent() wire.SessionAgent {
	stored, err := store.SessionAgents.Get(s.tx, s.ID)
	if !s.ok(err) {
		return wire.SessionAgent{}
	}
	if s.Parent != "" { // the session's tools may have been changed since
		return agents.Within(stored.Agent, s.root().agent())
	}
	return stored.Agent
}

func (b *builtin) next(s *session) *step {
	if c := s.dueCall(); c != nil {
		return b.startCall(s, c)
	}
	if s.admit(); s.skipUnfit() { // it was kept for its calls, perhaps over a restart
		return nil
	}
	info, err := s.r.Models.Info(b.agent.Model.ID)
	if err != nil {
		s.fail(requestFailed, err.Error())
		return nil
	} else if !s.maySpend(b.agent.Model.ID) {
		return nil
	}
	s.startRequest()
	a := &attempt{builtin: b, info: info, last: s.Messages, events: s.Events, context: s.Context, overflows: s.Setbacks.Overflows}
	return &step{run: a.run}
}

func (b *builtin) startCall(s *session, c *call) *step {
	e := s.event(c.Seq)
	if s.runThreadTool(c, e, b.agent) {
		return nil
	}
	rule := b.agent.BuiltinRule(e.Name)
	if e.Name == box.JobsTool {
		rule = b.agent.BuiltinRule("bash")
	}
	if c.Type == wire.AgentMCPToolUse {
		rule = b.agent.MCPRule(e.MCPServerName, e.Name)
	}
	if !rule.Enabled {
		s.answer(c, failed("This tool was taken from the session while the call waited, so it was not run."))
		return nil
	} else if b.withholdsSearch(s, e) {
		s.answer(c, failed(searchWithheld))
		return nil
	}
	c.State, s.Uncollected = started, s.Uncollected || b.runsInSandbox(e)
	return &step{lasting: true, run: func(ctx context.Context) record { return b.runCall(ctx, e) }}
}

func (b *builtin) runCall(ctx context.Context, e wire.Event) record {
	var result wire.ToolResult
	var app *newApp
	var err error
	caller := b.d.caller()
	ctx = box.WithCaller(ctx, caller)
	if e.Type == wire.AgentMCPToolUse {
		result, app = b.callRemote(ctx, e)
	} else if wire.IsWebTool(e.Name) {
		result = b.callWeb(ctx, e)
	} else if result, err = b.d.kit.call(ctx, b.spec, e); err != nil {
		result = failed("This call was not run: " + err.Error())
	}
	if result.IsError && ctx.Err() != nil {
		if !errors.Is(context.Cause(ctx), errInterrupted) {
			return nil // the server is stopping, so it is a leftover
		}
		result.Content = slices.Insert(result.Content, 0, wire.Text(stoppedByUser+"\n"))
	}
	return func(s *session) {
		if c := s.findCall(e.ID, started); c != nil {
			result.App = s.keepApp(app)
			s.answer(c, result)
		}
		b.d.trackJobs(s, caller.Started)
		if err != nil {
			s.fail(unknownError, err.Error())
		}
	}
}

// prepare gathers what a request needs. It starts the sandbox first, so that the model's time hides the start.
func (b *builtin) prepare(ctx context.Context, last int64) error {
	if b.tools == nil {
		tools := b.localTools()
		var system []string
		if b.agent.System != nil {
			system = append(system, *b.agent.System)
		}
		sandboxed := tools.useSandbox()
		if !b.spec.SelfHosted {
			tools.addJobsTool(b.d.r.Boxes)
		}
		if b.addThreadTools(tools); b.d.parent != nil {
			system = append(system, inThread)
		}
		if sandboxed {
			if !b.spec.SelfHosted {
				b.d.kit.start(b.spec)
			}
			instructions, err := b.d.r.Boxes.Instructions(ctx, b.spec)
			if err != nil {
				return err
			}
			system = append(system, instructions)
		}
		if b.addRemoteTools(ctx, tools); ctx.Err() != nil {
			return ctx.Err()
		}
		b.tools, b.system = tools, strings.Join(system, "\n\n")
	}
	return b.read(ctx, last)
}

// read extends the transcript up to a message.
func (b *builtin) read(ctx context.Context, last int64) error {
	var known int64
	if n := len(b.transcript); n > 0 {
		known = b.transcript[n-1].seq
	}
	var rows []store.Entry
	err := b.d.r.DB.Read(ctx, b.d.ref.Workspace, func(tx *store.Tx) (err error) {
		rows, err = tx.Transcript(b.d.ref.ID, known)
		return err
	})
	for i := 0; err == nil && i < len(rows) && rows[i].Seq <= last; i++ {
		next := entry{seq: rows[i].Seq}
		if err = json.Unmarshal(rows[i].Body, &next.Message); err == nil {
			b.transcript = append(b.transcript, next)
		}
	}
	return err
}

func messagesOf(entries []entry) []model.Message {
	messages := make([]model.Message, len(entries))
	for i, e := range entries {
		messages[i] = e.Message
	}
	return messages
}
