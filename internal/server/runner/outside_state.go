package runner

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"regexp"
	"slices"

	"github.com/paddock/paddock/internal/server/model"
	"github.com/paddock/paddock/internal/server/wire"
)

const (
	// harnessFault is a failure of a harness, and not of its model, that another attempt would not mend.
	harnessFault model.Fault = "runtime"
	// mostRestarts bounds how often one turn outlives its harness.
	mostRestarts = 2
	// mostKeptResult is how much of a harness's result the transcript has. The event has it all.
	mostKeptResult = 32 << 10

	stoppedWithHarness = "interrupted: the harness ended while this call ran. It may have had some or all of its effect, and it was not run again."
	stoppedWithTurn    = "interrupted: the turn was stopped while this call ran."
	skippedWithTurn    = "interrupted: the harness ended its turn while this call waited, and it was not run."
	allowedTooLate     = "interrupted: the harness ended while this call waited, so it was not run. " +
		"The user has since allowed it. Make exactly the same call again, and it runs without a question."
)

// outsideProgress is where a session stands with outside harnesses. Its JSON is a stored format.
type outsideProgress struct {
	// Conversation is set only between turns that have ended in order. After any other end nobody can tell what the harness
	// has kept, or whether it would run an open call again, so the next one is told the transcript instead.
	Conversation conversation `json:"conversation,omitzero"`
	Turn         *harnessTurn `json:"turn,omitempty"`
	// Grants stand for the calls that were allowed after their harness had ended. Each lets one equal call run.
	Grants   []string `json:"grants,omitempty"`
	Restarts int      `json:"restarts,omitempty"`
}

// conversation is a harness's own copy of the transcript.
type conversation struct {
	// Process is the outsider that last had it, and ID resumes it in another of the same Runtime.
	Process string `json:"process"`
	Runtime string `json:"runtime"`
	ID      string `json:"id,omitempty"`
	// It has the transcript up to Known, but for the messages in Unsent.
	Known  int64   `json:"known,omitempty"`
	Unsent []int64 `json:"unsent,omitempty"`
}

// harnessTurn lasts from a prompt until the harness says that it is done, or ends.
type harnessTurn struct {
	conversation
	// Halted is set once it has to end. What follows has then been decided, unless there is a Failure.
	Halted bool `json:"halted,omitempty"`
	// Broke says that a budget or a cap has halted it.
	Broke bool `json:"broke,omitempty"`
	// Failure is that of the latest request, and Counted says that it has had its setBack.
	Failure *model.Error `json:"failure,omitempty"`
	Counted bool         `json:"counted,omitempty"`
	// Begun is set by its first request, and Steered by a message that is added to it. Unheard lasts from that to the next request.
	Begun   bool `json:"begun,omitempty"`
	Steered bool `json:"steered,omitempty"`
	Unheard bool `json:"unheard,omitempty"`
	// Answered is set once a request has succeeded.
	Answered bool `json:"answered,omitempty"`
	// Running are the calls that wait for no client. The others are among the session's Calls.
	Running []*call   `json:"running,omitempty"`
	Answers []verdict `json:"answers,omitempty"`
	// Spans are the starts of the requests that have no end.
	Spans []string `json:"spans,omitempty"`
	// Threads has the session's ID for each subagent that runs.
	Threads map[string]string `json:"threads,omitempty"`
}

func (t *harnessTurn) whyHalted() string {
	if t.Failure != nil || t.Broke {
		return stoppedWithTurn
	}
	return stoppedByUser
}

// verdict answers a harness's request for permission.
type verdict struct {
	Call    string `json:"call"`
	Allow   bool   `json:"allow,omitempty"`
	Message string `json:"message,omitempty"`
}

// halting reports whether a harness has yet to be stopped.
func (p outsideProgress) halting() bool { return p.Turn != nil && p.Turn.Halted }

// interrupt leaves nothing to follow the turn's end.
func (p *outsideProgress) interrupt() {
	if p.Grants, p.Restarts = nil, 0; p.Turn != nil {
		p.Turn.Halted, p.Turn.Failure = true, nil
	}
}

// note follows each message that joins the transcript. One that is not the harness's own has yet to reach it.
func (p *outsideProgress) note(seq int64, message model.Message) {
	if p.Turn != nil && message.Role != model.Assistant && !isResult(entry{Message: message}) {
		p.Turn.Unsent = append(p.Turn.Unsent, seq)
	}
}

// closeHarnessCall comes before the result of a harness's call joins the transcript, and returns what that keeps of it.
// The call joins only now, because a harness may say more while it is open, which no provider would take in that order.
func (s *session) closeHarnessCall(c *call, result wire.ToolResult) wire.ToolResult {
	s.leaveHarnessCall(c, result)
	e := s.event(c.Seq)
	if e.MCPServerName != "" {
		e.Name = "mcp__" + e.MCPServerName + "__" + e.Name
	}
	name := notInName.ReplaceAllString(e.Name, "_")
	s.rememberSaid(model.Part{Call: &model.Call{ID: c.ModelID, Name: name[:min(len(name), 64)], Input: e.Input}})
	kept := wire.ToolResult{IsError: result.IsError}
	for _, block := range result.Content {
		kept.Content = append(kept.Content, wire.Text(clip(textOf(block), mostKeptResult)))
	}
	return kept
}

// leaveHarnessCall tells a subagent's thread of a result, and the harness of a denial.
func (s *session) leaveHarnessCall(c *call, result wire.ToolResult) {
	if c.Thread != "" {
		e := wire.Event{Type: wire.AgentToolResult, ToolUseID: c.ID, Content: result.Content, IsError: &result.IsError, State: result.State}
		if c.Type == wire.AgentMCPToolUse {
			e.Type, e.ToolUseID, e.MCPToolUseID = wire.AgentMCPToolResult, "", c.ID
		}
		s.emitOn(c.Thread, e)
	}
	if t := s.Outside.Turn; t != nil {
		if c.State == asking {
			t.Answers = append(t.Answers, verdict{Call: c.Harness, Message: result.Content[0].Text})
		}
		t.Running = slices.DeleteFunc(t.Running, func(other *call) bool { return other == c })
	}
}

var notInName = regexp.MustCompile(`^$|[^\w-]`)

// rememberSaid adds to the transcript's last message if that is a reply, since providers take no two in a row.
func (s *session) rememberSaid(part model.Part) {
	var last model.Message
	if rows, err := s.tx.Transcript(s.ID, s.Messages-1); s.ok(err) && len(rows) == 1 {
		s.ok(json.Unmarshal(rows[0].Body, &last))
	}
	said := model.Message{Role: model.Assistant, Parts: []model.Part{part}}
	if last.Role != model.Assistant || len(last.Parts) > 8 {
		s.remember(said)
		return
	}
	last.Parts = append(last.Parts, part)
	s.Context.add(said)
	s.rewrite(s.Messages, last)
}

// grantFor stands for a call's tool and input, in whatever order that has its keys.
func (s *session) grantFor(e wire.Event) string {
	sum := sha256.Sum256(s.encode([]any{e.MCPServerName, e.Name, plainJSON(e.Input)}))
	return hex.EncodeToString(sum[:])
}

// leaveTurn closes what a harness's turn has left open, and returns it. Calls that wait for the client stay.
func (s *session) leaveTurn(why string) *harnessTurn {
	t := s.Outside.Turn
	if t == nil {
		return nil
	}
	for _, c := range slices.Clone(t.Running) {
		s.answerHarness(c, failed(why))
	}
	s.endShownThreads()
	for _, start := range slices.Clone(t.Spans) {
		s.endSpan(start, model.Usage{}, true)
	}
	s.Outside.Turn = nil
	return t
}

func (s *session) endSpan(start string, usage model.Usage, isError bool) {
	if t := s.Outside.Turn; t != nil && slices.Contains(t.Spans, start) {
		t.Spans = slices.DeleteFunc(t.Spans, func(open string) bool { return open == start })
		s.emit(wire.Event{Type: wire.RequestEnd, RequestStartID: start, IsError: &isError, ModelUsage: new(wire.RequestUsage(usage))})
	}
}

// loseTurn ends a turn whose harness has gone without a word. A cause is a failure of the harness's own, after which
// it is started again if again is set.
func (s *session) loseTurn(why, cause string, again bool) {
	if s.Outside.halting() {
		why = s.Outside.Turn.whyHalted()
	}
	switch t := s.leaveTurn(why); {
	case t.Halted:
		s.afterHalt(t)
	case cause != "":
		s.harnessFailed(cause, again)
	}
}

func (s *session) afterHalt(t *harnessTurn) {
	if t.Failure != nil && !t.Counted {
		s.setBack(t.Failure, nil)
	} else if (t.Unheard || len(t.Unsent) > 0) && s.Stop == "" {
		s.Owed = true // as with any message that is queued when a turn is interrupted
	}
}

// unanswered returns the latest messages that no turn has dealt with, which a new harness would be given as they are.
func (s *session) unanswered() []entry {
	rows, err := s.tx.Transcript(s.ID, max(s.Context.Answered, s.Messages-mostQueued))
	s.ok(err)
	entries := make([]entry, len(rows))
	for i, row := range rows {
		entries[i].seq = row.Seq
		s.ok(json.Unmarshal(row.Body, &entries[i].Message))
	}
	return entries
}

func (s *session) harnessFailed(cause string, again bool) {
	failure := &model.Error{Fault: harnessFault, Message: cause}
	if s.Outside.Restarts++; again && s.Outside.Restarts <= mostRestarts {
		s.noteAttempt(new(s.agent()), failure)
		s.warn(wire.Failure{Type: unknownError, Message: cause})
		return
	}
	s.Outside.Restarts = 0
	s.setBack(failure, nil)
}

// wouldRetry reports whether setBack would only wait, and have the same entry try again.
func (s *session) wouldRetry(failure *model.Error) bool {
	agent := s.agent()
	if next, _ := s.successor(&agent); next > 0 {
		return s.mayRetry(failure, retriesBeforeFallback)
	}
	return s.mayRetry(failure, mostRetries)
}
