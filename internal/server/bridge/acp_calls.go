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
