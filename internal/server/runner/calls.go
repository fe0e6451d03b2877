package runner

import (
	"slices"

	"github.com/paddock/paddock/internal/server/model"
	"github.com/paddock/paddock/internal/server/wire"
)

// call is one that has no result yet. Its JSON is a stored format.
type call struct {
	// ID, Seq and Type are those of its event, which has the tool and the input.
	ID   string `json:"id"`
	Seq  int64  `json:"seq"`
	Type string `json:"type"`
	// ModelID is the model's name for it.
	ModelID string    `json:"model_id"`
	State   callState `json:"state"`
	// Harness is an outside harness's name for it, and Thread is set if a subagent of that has made it.
	Harness string `json:"harness,omitempty"`
	Thread  string `json:"thread,omitempty"`
}

type callState string

const (
	asking  callState = "asking"  // for a confirmation
	ready   callState = "ready"   // to run when those before it have
	started callState = "started" // and so never to be started again
	custom  callState = "custom"  // the client runs it
)

// The results of calls that were cut off all start with the same word, for programs.
const (
	stoppedByUser  = "interrupted: the user stopped this call while it ran."
	skippedByUser  = "interrupted: the user stopped the turn before this call had a result."
	stoppedByStop  = "interrupted: the server stopped while this call ran. It may have had some or all of its effect, and it was not run again."
	skippedByStop  = "interrupted: the server stopped during an earlier call, and this one was not run."
	deniedByClient = "The user denied this call, and it was not run."
)

func failed(text string) wire.ToolResult {
	return wire.ToolResult{Content: []wire.Block{wire.Text(text)}, IsError: true}
}

// addCall stores the event of a call.
func (s *session) addCall(e wire.Event, modelID string, state callState) *call {
	c := &call{ID: s.emit(e).ID, Seq: s.Events, Type: e.Type, ModelID: modelID, State: state}
	s.Calls = append(s.Calls, c)
	return c
}

// findCall returns nil unless a call is open, and in that state.
func (s *session) findCall(id string, state callState) *call {
	for _, c := range s.Calls {
		if c.ID == id && c.State == state {
			return c
		}
	}
	return nil
}

// dueCall returns the call to run now, if any. They run in order, since one may depend on another.
func (s *session) dueCall() *call {
	for _, c := range s.Calls {
		if c.State == ready && !s.isWorkers(c) {
			return c
		} else if c.State != custom {
			break
		}
	}
	return nil
}

// answer closes a call. A custom one has no event but the client's.
func (s *session) answer(c *call, result wire.ToolResult) {
	e := wire.Event{Content: append([]wire.Block{}, result.Content...), IsError: &result.IsError, State: result.State}
	switch c.Type {
	case wire.AgentToolUse:
		e.Type, e.ToolUseID = s.withdraw(c), c.ID
		s.emit(e)
	case wire.AgentMCPToolUse:
		e.Type, e.MCPToolUseID, e.App = wire.AgentMCPToolResult, c.ID, result.App
		s.emit(e)
	}
	s.settle(c, result)
}

// settle closes a call whose result has its event.
func (s *session) settle(c *call, result wire.ToolResult) {
	if c.Harness != "" {
		result = s.closeHarnessCall(c, result)
	}
	s.remember(model.Message{Role: model.User, Parts: []model.Part{{Result: &model.Result{CallID: c.ModelID, Content: result.Content, IsError: result.IsError}}}})
	s.Calls = slices.DeleteFunc(s.Calls, func(other *call) bool { return other == c })
}

// closeCalls answers some of the calls with an error, and reports whether there were any.
func (s *session) closeCalls(text string, which func(*call) bool) (closed bool) {
	for _, c := range slices.Clone(s.Calls) {
		if which(c) {
			s.answer(c, failed(text))
			closed = true
		}
	}
	return closed
}

// closeLeftovers ends what was started and has no recorded end, as after a crash.
func (s *session) closeLeftovers() {
	if s.Request != nil {
		s.endRequest(model.Usage{}, true)
	}
	if s.closeCalls(stoppedByStop, func(c *call) bool { return c.State == started }) {
		s.closeCalls(skippedByStop, func(c *call) bool { return c.State == ready && !s.isWorkers(c) })
	}
}

func (s *session) endRequest(usage model.Usage, isError bool) {
	s.emit(wire.Event{Type: wire.RequestEnd, RequestStartID: s.Request.ID, IsError: &isError, ModelUsage: new(wire.RequestUsage(usage))})
	s.Request = nil
}
