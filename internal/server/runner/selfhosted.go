package runner

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/wire"
)

// A worker reads a session's history, and runs each built-in call that has not been denied, interrupted or
// given a user.tool_result. So in a self_hosted session a call that is ready may be running already.

// mostLosses bounds how many workers in a row may go without a result, since each loss costs a request to the model.
const mostLosses = 3

const (
	stoppedByWorker = "interrupted: the worker stopped, or was lost, before this call had a result. It may have had some or all of its effect, and it was not run again."
	skippedByWorker = "interrupted: the work was stopped before a worker took it, and this call was not run."
)

// isWorkers reports whether a call waits for a worker's result.
func (s *session) isWorkers(c *call) bool {
	return s.SelfHosted && c.Type == wire.AgentToolUse && c.State == ready
}

// keepWorker goes with each change. It has an item queued for a session that may need a worker and has none.
func (s *session) keepWorker() {
	wanted := s.busy() || len(s.Calls) > 0
	if !s.SelfHosted || !wanted && s.Status != wire.Terminated {
		return
	}
	switch w, err := s.tx.OpenWork(s.ID); {
	case !s.ok(err):
	case w != nil && !wanted:
		if w.State, w.StopRequestedAt = wire.WorkStopping, new(wire.Now()); w.AcknowledgedAt == nil {
			w.State, w.StoppedAt = wire.WorkStopped, w.StopRequestedAt
		}
		s.ok(s.tx.PutWork(w))
	case w == nil && wanted:
		s.queueWork()
	}
}

func (s *session) queueWork() {
	w := &store.Work{Work: wire.Work{
		ID: wire.NewID("work"), Type: "work", EnvironmentID: s.EnvironmentID, Data: wire.WorkData{Type: "session", ID: s.ID},
		State: wire.WorkQueued, Metadata: wire.Metadata{}, CreatedAt: wire.Now(),
	}}
	if _, err := store.Environments.Get(s.tx, s.EnvironmentID); wire.IsNotFound(err) {
		w.State = wire.WorkStopping // nobody can poll for it, so it lapses at once and its calls are closed
	} else {
		s.ok(err)
	}
	s.ok(s.tx.PutWork(w))
}

// loseWorker closes the calls that no later worker may run, and reports whether there were any.
func (s *session) loseWorker(taken bool) bool {
	text := skippedByWorker
	if taken {
		text = stoppedByWorker
	}
	if !s.closeCalls(text, s.isWorkers) {
		return false
	}
	if s.Losses++; s.Losses >= mostLosses && s.Request == nil {
		s.Losses = 0
		s.fail(unknownError, fmt.Sprintf("%d workers in a row have stopped without giving a result; their logs have the cause", mostLosses))
	}
	switch {
	case s.busy():
	case s.hasWork():
		s.rouse()
	default:
		s.rest()
	}
	return true
}

// withdraw keeps every worker from a call that the server closes, and returns the type for its result.
func (s *session) withdraw(c *call) string {
	if !s.SelfHosted {
		return wire.AgentToolResult
	} else if c.Seq <= s.stored {
		return wire.UserToolResult
	}
	// A worker would start it before reading on. Nobody has seen its event yet.
	if e := s.event(c.Seq); s.err == nil && e.EvaluatedPermission != "deny" {
		e.EvaluatedPermission, e.Evaluation = "deny", nil
		s.ok(s.tx.SetProcessed(s.ID, c.Seq, *e.ProcessedAt, s.encode(&e)))
	}
	return wire.AgentToolResult
}

func readToolResult(data json.RawMessage, at string, e *wire.Event) (err error) {
	var given struct {
		wire.Tagged
		CallID  string            `json:"tool_use_id"`
		Content []json.RawMessage `json:"content"`
		IsError bool              `json:"is_error"`
	}
	if err := wire.Decode(data, &given, at); err != nil {
		return err
	}
	e.ToolUseID, e.IsError = given.CallID, &given.IsError
	e.Content, err = readBlocks(given.Content, at+".content", "text", "image", "document", "search_result")
	return err
}

func (s *session) takeToolResult(in Input) {
	c := s.findCall(in.event.ToolUseID, ready)
	switch {
	case !s.SelfHosted:
		s.ok(wire.Unsupported(in.at+".type user.tool_result", "it is for self_hosted environments, and in this session the server runs the built-in tools"))
	case c == nil || !s.isWorkers(c):
		s.ok(wire.Invalid("%s.tool_use_id: %.100q is not a call that waits for a worker's result; it has one, or it has not been confirmed", in.at, in.event.ToolUseID))
	default:
		s.Losses = 0
		s.settle(c, wire.ToolResult{Content: in.content, IsError: *in.event.IsError})
	}
}

// checkSelfHosted refuses a new session that needs a sandbox on this server.
func (s *session) checkSelfHosted(params wire.SessionParams, agent *wire.SessionAgent) {
	if !s.SelfHosted {
		return
	}
	if len(params.Resources) > 0 {
		s.ok(NotSelfHosted("resources", "the server cannot put files on a worker"))
	}
	if variables, err := s.r.Vaults.Variables(s.tx, s.VaultIDs); s.ok(err) && len(variables) > 0 {
		s.ok(NotSelfHosted("vault_ids", "an environment_variable credential never leaves the server"))
	}
	s.fitAgent(agent)
}

// fitAgent refuses an agent that a worker cannot serve, and turns off the web tools that a toolset has by default.
func (s *session) fitAgent(agent *wire.SessionAgent) {
	const noHarness = "a worker runs tools, and no harness"
	switch {
	case !s.SelfHosted:
		return
	case slices.ContainsFunc(s.Calls, func(c *call) bool { return c.Type == wire.AgentToolUse }):
		s.ok(wire.Conflict("agent: cannot change while a call waits that a worker has been shown; answer it, or send a user.interrupt"))
	case agent.Runtime.Outside():
		s.ok(NotSelfHosted("agent.runtime", noHarness))
	case slices.ContainsFunc(agent.Fallbacks, func(f wire.Fallback) bool { return f.Runtime.Outside() }):
		s.ok(NotSelfHosted("agent.fallbacks[].runtime", noHarness))
	case agent.Multiagent != nil:
		s.ok(NotSelfHosted("agent.multiagent", "a worker is not shown the calls of other threads"))
	case slices.ContainsFunc(agent.MCPServers, func(m wire.MCPServer) bool { return m.Type == wire.StdioServer }):
		s.ok(NotSelfHosted("agent.mcp_servers[].type stdio", "a worker starts no MCP server"))
	}
	agent.Tools = slices.Clone(agent.Tools)
	for i, set := range agent.Tools {
		agent.Tools[i].Configs = slices.Clone(set.Configs)
		for j, config := range set.Configs {
			if set.Type != wire.BuiltinToolset || !wire.IsWebTool(config.Name) || !config.Enabled {
				continue
			}
			if agent.ChoosesWebTool(config.Name) {
				s.ok(NotSelfHosted(fmt.Sprintf("agent.tools[%d] %s", i, config.Name), "the server would fetch what the worker's policy forbids"))
			}
			agent.Tools[i].Configs[j].Enabled = false
		}
	}
}

// NotSelfHosted is the 400 for what cannot work with a worker.
func NotSelfHosted(field, why string) error {
	return wire.Invalid("%s: not supported in a self_hosted environment, because %s; leave it out, or use a cloud environment", field, why)
}
