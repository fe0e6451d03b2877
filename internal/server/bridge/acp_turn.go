package bridge

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/coder/acp-go-sdk"

	"github.com/paddock/paddock/internal/tools/spec"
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

// note adds what an update or a request says of a call. The images are those of this update alone.
func (c *acpConn) note(thread string, update acp.ToolCallUpdate) (call *acpCall, images []Image, err error) {
	if call = c.turn.call(string(update.ToolCallId)); call == nil {
		call = &acpCall{id: string(update.ToolCallId), thread: thread, kind: acp.ToolKindOther}
		c.turn.calls = append(c.turn.calls, call)
	}
	if name, set := update.Name.Value(); set {
		call.name = name
	}
	if title, set := update.Title.Value(); set {
		call.title = title
	}
	if kind, _ := update.Kind.Value(); kind != "" && kind != acp.ToolKindOther {
		call.kind = kind
	}
	if input, set := update.RawInput.Value(); set {
		call.input = input
	}
	if content, set := update.Content.Value(); set {
		var texts []string
		var changes []object
		for _, part := range content {
			switch {
			case part.Diff != nil:
				changes = append(changes, object{"path": part.Diff.Path, "old": part.Diff.OldText, "new": part.Diff.NewText})
			case part.Content != nil && part.Content.Content.Text != nil:
				texts = append(texts, part.Content.Content.Text.Text)
			case part.Content != nil && part.Content.Content.Image != nil:
				images = appendImage(images, part.Content.Content.Image.MimeType, part.Content.Content.Image.Data)
			}
		}
		if call.text = clip(strings.Join(texts, "\n"), longestText); changes != nil {
			call.changes = encode(changes)
		}
	}
	held := 0
	for _, open := range c.turn.calls {
		held += len(open.id) + len(open.thread) + len(open.name) + len(open.title) + len(open.kind) + len(open.input) + len(open.changes) + len(open.text)
	}
	if len(c.turn.calls) > mostCalls || held > 2*mostQueued {
		return nil, nil, errors.New("the agent has too many calls open at once")
	}
	return call, images, nil
}

// show emits a call's first event, or a Permission after it.
func (c *acpConn) show(call *acpCall, kind Kind) error {
	if call.shown && kind == ToolStart {
		return nil
	}
	call.shown = true
	described, _ := c.dialect.describe(call)
	described.ID = call.id
	return cmp.Or(c.flush(call.thread), c.emit(Event{Kind: kind, Thread: call.thread, Call: described}))
}

func (c *acpConn) progress(thread string, update acp.ToolCallUpdate) error {
	if call := c.turn.call(string(update.ToolCallId)); call != nil && call.name != "" && c.dialect.asksAlways() {
		update.RawInput = acp.Patch[json.RawMessage]{} // the request has given the real one
	}
	call, images, err := c.note(thread, update)
	if err != nil {
		return err
	}
	if !call.announced {
		if call.announced = true; call.request != nil && !call.shown {
			if err := c.judge(call); err != nil {
				return err
			}
		}
	}
	switch status, _ := update.Status.Value(); status {
	case acp.ToolCallStatusInProgress:
		call.begun = true
		if !c.dialect.asksAlways() { // it may yet ask, or be running already
			return c.show(call, ToolStart)
		}
	case acp.ToolCallStatusCompleted, acp.ToolCallStatusFailed:
		output, _ := update.RawOutput.Value()
		return c.endCall(call, status == acp.ToolCallStatusCompleted, output, images)
	}
	return nil
}

func (c *acpConn) endCall(call *acpCall, completed bool, output json.RawMessage, images []Image) error {
	c.turn.calls = slices.DeleteFunc(c.turn.calls, func(open *acpCall) bool { return open == call })
	end := Event{Kind: ToolEnd, Call: Call{ID: call.id}, State: spec.Error, Text: cmp.Or(call.text, string(output)), Images: images}
	switch {
	case completed:
		end.State = spec.Success
	case call.denial != "":
		end.State, end.Text = spec.Rejected, call.denial
	case c.turn.interrupted:
		end.State = spec.Cancelled
	}
	if call.request != nil {
		if err := c.withdraw(call); err != nil {
			return err
		}
	}
	if err := cmp.Or(c.show(call, ToolStart), c.dialect.finish(c, call, output, &end), c.emit(end)); err != nil {
		return err
	}
	ran := completed || end.State == spec.Error && call.begun && !c.dialect.asksAlways()
	if described, rule := c.dialect.describe(call); ran && rule != Allow && !call.allowed {
		return fmt.Errorf("%w: set it up to ask, or allow the tool always", errUnasked(described))
	}
	return nil
}

func (c *acpConn) permission(m acpMessage) error {
	var request acp.RequestPermissionRequest
	if m.ID == nil {
		return nil
	} else if err := json.Unmarshal(m.Params, &request); err != nil {
		return c.respond(m.ID, acp.NewInvalidParams(nil))
	}
	request.ToolCall.ToolCallId = callIn(c.thread(request.SessionId), request.ToolCall.ToolCallId)
	if open := c.turn.call(string(request.ToolCall.ToolCallId)); c.turn == nil || c.turn.interrupted || open != nil && open.request != nil {
		return c.withdraw(&acpCall{request: m.ID})
	}
	call, _, err := c.note(c.thread(request.SessionId), request.ToolCall)
	if err != nil {
		return err
	}
	// An answer is for one question. Only an agent's own, which names no tool, may follow the one that its add-on has put.
	if _, named := request.ToolCall.Name.Value(); named || !c.dialect.asksAlways() {
		call.allowed = false
	}
	call.request, call.options = m.ID, map[acp.PermissionOptionKind]acp.PermissionOptionId{}
	for _, option := range slices.Backward(request.Options) {
		if (option.Kind == acp.PermissionOptionKindAllowOnce || option.Kind == acp.PermissionOptionKindRejectOnce) && len(option.OptionId) <= longestName {
			call.options[option.Kind] = option.OptionId
		}
	}
	if c.dialect.asksAlways() && call.name != "" && !call.announced {
		return nil // it has overtaken the updates, and with them the text that comes before the call
	}
	return c.judge(call)
}

func (c *acpConn) judge(call *acpCall) error {
	_, rule := c.dialect.describe(call)
	if rule == Ask && !call.allowed {
		return c.show(call, Permission)
	}
	if err := c.show(call, ToolStart); err != nil {
		return err
	}
	return c.decide(call, Decision{Allow: rule != Off, Message: toolIsOff})
}

// decide never picks an option that lasts, since the agent would then stop asking.
func (c *acpConn) decide(call *acpCall, decision Decision) error {
	option, offered := call.options[acp.PermissionOptionKindAllowOnce]
	result := object{}
	if call.allowed, call.denial = decision.Allow && offered, ""; !call.allowed {
		if call.denial = decision.Message; decision.Allow {
			call.denial = "The agent has offered no way to allow only this call."
		}
		result["_meta"] = object{"message": call.denial}
		if option, offered = call.options[acp.PermissionOptionKindRejectOnce]; !offered {
			return c.withdraw(call)
		}
	}
	id := call.request
	call.request, result["outcome"] = nil, object{"outcome": "selected", "optionId": option}
	return c.respond(id, result)
}

func (c *acpConn) withdraw(call *acpCall) error {
	id := call.request
	call.request = nil
	return c.respond(id, object{"outcome": object{"outcome": "cancelled"}})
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
