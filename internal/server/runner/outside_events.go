package runner

import (
	"cmp"
	"encoding/base64"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/server/agents"
	"github.com/paddock/paddock/internal/server/bridge"
	"github.com/paddock/paddock/internal/server/model"
	"github.com/paddock/paddock/internal/server/wire"
	"github.com/paddock/paddock/internal/tools/spec"
)

var errHarnessEnded = errors.New("the harness has ended")

// telling is what an outsider knows of the turn that it is telling of.
type telling struct {
	over bool
	// previewed is the message that has a preview, and no event yet.
	previewed string
	pieces    *preview
	// stored is the history's last seq after the latest flush.
	stored int64
	// held are the calls that may be about to ask. Their events wait for that.
	held []bridge.Event
	open map[string]bool
	// ended are the records of spans' ends that wait for their replies' events.
	ended []record
	// called is set once a call has followed the latest request's start.
	called                    bool
	unpaidEvents, unpaidBytes int
	// leeway is for the pause before a failed request is made again.
	leeway time.Duration
}

// take turns an event into records.
func (o *outsider) take(e bridge.Event, open bool) {
	switch {
	case !open || e.Kind == bridge.Failed:
		o.cancel(ending{cmp.Or(e.Text, errHarnessEnded.Error()), !e.Unasked})
		return
	case !o.inTurn():
		return
	case o.floods(e):
		o.cancel(ending{cause: "the harness has sent far more than its model has written, and was stopped"})
		return
	}
	if e.Kind != bridge.ToolStart && e.Kind != bridge.Permission {
		o.showHeld()
	}
	switch e.Kind {
	case bridge.TextDelta:
		o.preview(e)
	case bridge.Text:
		o.say(e)
	case bridge.Thinking:
		o.tell(e.Thread, wire.Event{Type: wire.AgentThinking})
	case bridge.Compacted:
		o.tell(e.Thread, wire.Event{Type: wire.ContextCompacted})
	case bridge.ToolStart, bridge.Permission:
		o.beginCall(e)
	case bridge.ToolEnd:
		o.endCall(e)
	case bridge.ThreadStart:
		o.inOwnTurn(func(s *session, t *harnessTurn) {
			if t.Threads == nil {
				t.Threads = map[string]string{}
			}
			t.Threads[e.Thread] = s.showThread(e.Name, e.Text)
		})
	case bridge.ThreadEnd:
		o.inOwnTurn(func(s *session, t *harnessTurn) {
			s.endShownThread(t.Threads[e.Thread], e.Text)
			delete(t.Threads, e.Thread)
		})
	case bridge.TurnEnd:
		o.endTurn(e)
	case bridge.Failed:
	}
}

func (o *outsider) floods(e bridge.Event) bool {
	if e.Kind != bridge.TextDelta {
		o.unpaidEvents++
	}
	o.unpaidBytes += 64 + len(e.Text) + len(e.Call.Input)
	for _, image := range e.Images {
		o.unpaidBytes += len(image.Data)
	}
	return o.unpaidEvents > mostUnpaidEvents || o.unpaidBytes > mostUnpaidBytes
}

func (o *outsider) preview(e bridge.Event) {
	if e.Thread != "" || e.Text == "" {
		return
	}
	if o.previewed == "" {
		o.flush()
		o.previewed = newEventID()
		o.pieces = o.r.feeds.previewStart(o.ref, wire.AgentMessage, o.previewed, o.stored)
	}
	o.pieces.add(0, e.Text)
}

// tell leaves out what a subagent says if the session has no room for its thread.
func (o *outsider) tell(thread string, e wire.Event) {
	o.inOwnTurn(func(s *session, t *harnessTurn) {
		if shown := t.Threads[thread]; shown != "" || thread == "" {
			s.emitOn(shown, e)
		}
	})
}

func (o *outsider) say(e bridge.Event) {
	if e.Text == "" {
		return
	}
	message := wire.Event{Type: wire.AgentMessage, Content: []wire.Block{wire.Text(e.Text)}}
	if e.Thread == "" {
		message.ID, o.previewed = o.previewed, ""
		o.inOwnTurn(func(s *session, _ *harnessTurn) { s.rememberSaid(model.Part{Block: &message.Content[0]}) })
	}
	o.tell(e.Thread, message)
}

func useOf(made bridge.Call) wire.Event {
	e := wire.Event{Type: wire.AgentToolUse, Name: made.Name, MCPServerName: made.Server, Input: made.Input}
	if made.Server != "" {
		e.Type = wire.AgentMCPToolUse
	}
	return e
}

func (o *outsider) beginCall(e bridge.Event) {
	if o.open == nil {
		o.open = map[string]bool{}
	}
	held := slices.IndexFunc(o.held, func(h bridge.Event) bool { return h.Call.ID == e.Call.ID })
	if held >= 0 {
		o.held = slices.Delete(o.held, held, held+1)
	}
	again := o.open[e.Call.ID] && held < 0
	o.open[e.Call.ID], o.called = true, true
	o.calls.Store(int32(len(o.open)))

	rule, exact := agents.HarnessRule(o.agent, e.Call)
	j, ambiguous := judged{event: useOf(e.Call), state: started}, wire.CheckUnambiguous(e.Call.Input)
	switch {
	case e.Kind == bridge.ToolStart && rule.Enabled && rule.Asks():
		o.held = append(o.held, e)
		return
	case e.Kind == bridge.ToolStart && !rule.Enabled:
		// The harness has no such tool, or has run it all the same. Its result tells which.
	case e.Kind == bridge.ToolStart:
		j.event.EvaluatedPermission, j.event.Evaluation = "allow", &wire.Evaluation{Type: wire.AlwaysAllow}
	case !rule.Enabled && exact:
		j.event.EvaluatedPermission, j.refusal = "deny", "This tool is not enabled in this session."
	case ambiguous != nil: // whoever judges it may be shown another value than the one that is used
		j.event.EvaluatedPermission, j.refusal = "deny", "The JSON of the arguments is refused, so the call was not run: "+ambiguous.Error()+"."
	case rule.Reviewed():
		o.flush()
		j = o.review(o.turn.Load().ctx, j.event)
	default: // also if its own rule allows it, since the bridge may have held it to a stricter one
		j.event.EvaluatedPermission, j.event.Evaluation, j.state = "ask", &wire.Evaluation{Type: wire.AlwaysAsk}, asking
	}
	o.inOwnTurn(func(s *session, t *harnessTurn) {
		// One call may ask more than once, and each question is a call of its own.
		if c := s.harnessCall(e.Call.ID); again && c != nil && c.State != started {
			return
		} else if again && c != nil && j.state != asking && j.refusal == "" {
			t.Answers = append(t.Answers, verdict{Call: e.Call.ID, Allow: true})
			return
		} else if again && c != nil {
			s.answerHarness(c, answerOf("The harness asks about this call, which goes on as the next one.", ""))
		}
		s.addHarnessCall(e, j)
	})
	o.endSpans()
}

func (s *session) addHarnessCall(from bridge.Event, j judged) {
	t, asks := s.Outside.Turn, from.Kind == bridge.Permission
	if i := slices.Index(s.Outside.Grants, s.grantFor(j.event)); asks && i >= 0 && j.state == asking {
		s.Outside.Grants = slices.Delete(s.Outside.Grants, i, i+1)
		j.state, j.event.EvaluatedPermission, j.event.Evaluation = started, "allow", nil
	}
	if t.Halted && asks {
		j.state, j.refusal = started, skippedByUser
	}
	c := &call{ID: newEventID(), Type: j.event.Type, State: j.state, Harness: cmp.Or(from.Call.ID, "-"), Thread: t.Threads[from.Thread]}
	c.ModelID, j.event.ID = c.ID, c.ID
	if c.Thread != "" {
		s.emitOn(c.Thread, j.event)
	}
	if j.event.SessionThreadID = c.Thread; c.Thread == "" || j.state == asking {
		s.emit(j.event)
		c.Seq = s.Events
	}
	if j.state == asking {
		s.Calls = append(s.Calls, c)
		return
	}
	c.State, s.Uncollected = started, true
	if t.Running = append(t.Running, c); asks {
		t.Answers = append(t.Answers, verdict{Call: c.Harness, Allow: j.refusal == "", Message: j.refusal})
	}
	if j.refusal != "" {
		s.answerHarness(c, failed(j.refusal))
	}
}

// showHeld stores the calls that have not asked, and on which nothing has decided.
func (o *outsider) showHeld() {
	for _, e := range o.held {
		o.inOwnTurn(func(s *session, _ *harnessTurn) { s.addHarnessCall(e, judged{event: useOf(e.Call), state: started}) })
	}
	o.held = nil
}

func (o *outsider) endCall(e bridge.Event) {
	delete(o.open, e.Call.ID)
	o.endSpans()
	result := answerOf(cmp.Or(e.Text, "(no output)"), cmp.Or(e.State, spec.Error))
	for _, image := range e.Images {
		result.Content = append(result.Content, wire.Media("image", wire.Source{Type: "base64", MediaType: image.MediaType, Data: base64.StdEncoding.EncodeToString(image.Data)}))
	}
	lost := result.IsError && o.host.Ended()
	o.inOwnTurn(func(s *session, t *harnessTurn) {
		c := s.harnessCall(e.Call.ID)
		switch {
		case c == nil || lost: // the first has been denied, and the second is closed with the turn
			return
		case t.Halted:
			stopped := failed(t.whyHalted() + "\n")
			if stopped.Content = append(stopped.Content, result.Content...); result.IsError { // some call that a success
				stopped.State = result.State
			}
			s.answerHarness(c, stopped)
		default:
			c.State, s.Uncollected = started, true // one that has asked needs no answer now
			s.answerHarness(c, result)
		}
	})
	o.calls.Store(int32(len(o.open)))
}

func answerOf(text string, state spec.State) wire.ToolResult {
	return wire.ToolResult{Content: []wire.Block{wire.Text(text)}, IsError: state != spec.Success, State: string(state)}
}

// harnessCall finds an open call by the harness's name for it.
func (s *session) harnessCall(id string) *call {
	for _, c := range slices.Concat(s.Calls, s.Outside.Turn.Running) {
		if c.Harness == cmp.Or(id, "-") {
			return c
		}
	}
	return nil
}

// answerHarness is answer for a call that may be only in a subagent's thread.
func (s *session) answerHarness(c *call, result wire.ToolResult) {
	if c.Seq > 0 {
		s.answer(c, result)
	} else {
		s.leaveHarnessCall(c, result)
	}
}

func (o *outsider) endTurn(e bridge.Event) {
	live := o.turn.Load()
	o.over = true
	live.cancel()
	o.awaitRequests()
	o.endSpans()
	id, refusal := o.conn.ID(), ""
	if why := live.refusal.Load(); why != nil && !strings.Contains(e.Text, *why) {
		refusal = "; " + *why
	}
	o.inOwnTurn(func(s *session, t *harnessTurn) {
		for _, c := range slices.Clone(s.Calls) {
			s.answer(c, failed(skippedWithTurn))
		}
		s.leaveTurn(stoppedWithHarness)
		// A turn that is cut short may have dropped a message, or still have it queued. A conversation that is too long or malformed would stay so.
		doubtful := (t.Steered || !t.Begun) && (t.Halted || e.Stop != bridge.StopDone)
		if spoilt := t.Failure != nil && (t.Failure.Fault == model.ContextSize || t.Failure.Fault == model.Malformed); !doubtful && !spoilt {
			s.Outside.Conversation = t.conversation
			s.Outside.Conversation.ID, s.Outside.Conversation.Known = id, s.Messages
		}
		// Some harnesses pass their model's failure off as its answer.
		switch unanswered := t.Failure != nil && (t.Counted || !t.Answered); {
		case t.Halted:
			s.afterHalt(t)
		case e.Stop == bridge.StopDone && !unanswered:
			s.Owed, s.Setbacks, s.Outside.Grants, s.Outside.Restarts = len(t.Unsent) > 0, setbacks{}, nil, 0
			if !s.Owed {
				s.Context.Answered = s.Messages
			}
		case t.Failure == nil:
			s.harnessFailed("the harness has failed: "+cmp.Or(e.Text, "it has given up its turn")+refusal, false)
		case !t.Counted:
			s.setBack(t.Failure, s.unanswered())
		}
	})
	o.flush()
	o.calls.Store(0)
	close(live.stored)
}
