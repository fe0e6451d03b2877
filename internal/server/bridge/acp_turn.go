package bridge

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/coder/acp-go-sdk"
)

// acpTurn gathers what an agent tells in pieces.
type acpTurn struct {
	interrupted bool
	// speech has an entry for each running thread.
	speech map[string]*acpSpeech
	calls  []*acpCall
	// summary is the ID of a message that only shortens the context.
	summary acp.MessageId
}

// acpSpeech is a message that has not ended yet. last is the text of the one before.
type acpSpeech struct {
	kind Kind
	id   acp.MessageId
	text []byte
	last string
}

type acpCall struct {
	id, thread, name, title string
	kind                    acp.ToolKind
	input, changes          json.RawMessage
	text                    string
	// request is the ID of its open permission request, and options has that request's first option of each kind.
	request json.RawMessage
	options map[acp.PermissionOptionKind]acp.PermissionOptionId
	// announced means that an update has told of it, and shown that an event has.
	announced, begun, shown, allowed bool
	// denial says why it was refused.
	denial string
}

func (t *acpTurn) call(id string) *acpCall {
	if t != nil {
		if i := slices.IndexFunc(t.calls, func(call *acpCall) bool { return call.id == id }); i >= 0 {
			return t.calls[i]
		}
	}
	return nil
}

func (c *acpConn) thread(session acp.SessionId) string {
	if session == c.session {
		return ""
	}
	return string(session)
}

// callIn keeps the calls of threads apart: a model may number them from the start in each.
func callIn(thread string, id acp.ToolCallId) acp.ToolCallId {
	if thread == "" {
		return id
	}
	return acp.ToolCallId(thread) + "/" + id
}

func (c *acpConn) update(params json.RawMessage) error {
	var n struct {
		SessionID acp.SessionId   `json:"sessionId"`
		Update    json.RawMessage `json:"update"`
	}
	var head struct{ SessionUpdate string }
	if c.turn == nil || json.Unmarshal(params, &n) != nil || json.Unmarshal(n.Update, &head) != nil {
		return nil //nolint:nilerr // it tells nothing
	}
	thread := c.thread(n.SessionID)
	switch head.SessionUpdate {
	case "agent_message_chunk":
		return c.say(thread, Text, n.Update)
	case "agent_thought_chunk":
		return c.say(thread, Thinking, n.Update)
	case "tool_call", "tool_call_update":
		var update acp.ToolCallUpdate
		if err := json.Unmarshal(n.Update, &update); err != nil {
			return fmt.Errorf("the agent has told of a call in a way that cannot be read: %w", err)
		}
		update.ToolCallId = callIn(thread, update.ToolCallId)
		if head.SessionUpdate != "tool_call" && c.turn.call(string(update.ToolCallId)) == nil {
			return nil
		}
		return c.progress(thread, update)
	}
	return nil
}

func (c *acpConn) say(thread string, kind Kind, update json.RawMessage) error {
	var chunk struct {
		MessageID acp.MessageId
		Content   struct{ Text string }
	}
	_ = json.Unmarshal(update, &chunk)
	speech := c.turn.speech[thread]
	if speech == nil || chunk.Content.Text == "" || chunk.MessageID != "" && chunk.MessageID == c.turn.summary {
		return nil
	}
	if speech.kind != kind || speech.id != chunk.MessageID {
		if err := c.flush(thread); err != nil {
			return err
		}
	}
	if speech.kind, speech.id = kind, chunk.MessageID; len(speech.text) > longestText {
		return nil
	}
	speech.text = append(speech.text, clip(chunk.Content.Text, longestText)...)
	if kind != Text {
		return nil
	}
	return c.emit(Event{Kind: TextDelta, Thread: thread, Text: chunk.Content.Text})
}

// flush ends a thread's message. ACP does not: it just goes on to something else.
func (c *acpConn) flush(thread string) error {
	speech := c.turn.speech[thread]
	if speech == nil || len(speech.text) == 0 {
		return nil
	}
	text := string(speech.text)
	if speech.text = nil; speech.kind == Text {
		speech.last = text
	}
	return c.emit(Event{Kind: speech.kind, Thread: thread, Text: text})
}

func (c *acpConn) endTurn(m acpMessage) error {
	var response struct{ StopReason acp.StopReason }
	_ = json.Unmarshal(m.Result, &response)
	end := Event{Kind: TurnEnd, Stop: StopDone}
	switch reason := response.StopReason; {
	case c.turn.interrupted || reason == acp.StopReasonCancelled:
		end.Stop = StopInterrupted
	case m.Error != nil:
		end.Stop, end.Text = StopError, m.failure().Error()
	case reason != acp.StopReasonEndTurn && reason != acp.StopReasonMaxTokens && reason != acp.StopReasonRefusal:
		end.Stop, end.Text = StopError, fmt.Sprintf("the agent has stopped for the reason %q", reason)
	}
	var err error
	for _, call := range slices.Clone(c.turn.calls) {
		if call.begun || call.shown {
			call.text = cmp.Or(call.text, "[the agent has given no result for this call]")
			err = cmp.Or(err, c.endCall(call, false, nil, nil))
		}
	}
	if err = cmp.Or(err, c.flush("")); err != nil {
		return err
	}
	c.turn = nil
	return c.emit(end)
}
