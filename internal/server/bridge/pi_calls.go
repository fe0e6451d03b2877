package bridge

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/tools/spec"
)

// piPending is a call that has not ended. request is the ID of its open dialog.
type piPending struct {
	tool            string
	input           json.RawMessage
	request, denial string
	allowed         bool
}

func (c *piConn) note(r piRecord) (*piPending, error) {
	call := &piPending{tool: r.ToolName, input: r.Args}
	c.turn.calls[r.ToolCallID] = call
	held := 0
	for id, open := range c.turn.calls {
		held += len(id) + len(open.tool) + len(open.input) + len(open.request)
	}
	if len(c.turn.calls) > mostCalls || held > mostQueued {
		return nil, errors.New("pi has too many calls open at once")
	}
	return call, nil
}

// dialog answers the extension. Nobody is there for the dialogs of others.
func (c *piConn) dialog(r piRecord) error {
	if c.ready = c.ready || r.StatusKey == "paddock:ready"; !slices.Contains([]string{"select", "confirm", "input", "editor"}, r.Method) {
		return nil
	}
	var asked piRecord
	if r.Title != "paddock:permission" || json.Unmarshal([]byte(r.Placeholder), &asked) != nil || !c.running() || c.turn.interrupted {
		return c.process.send(object{"type": "extension_ui_response", "id": r.ID, "cancelled": true})
	}
	pending, err := c.note(asked)
	if err != nil {
		return err
	}
	call, rule := piCall(c.options, asked.ToolName, asked.Args)
	if call.ID, pending.request = asked.ToolCallID, r.ID; rule == Ask {
		return c.emit(Event{Kind: Permission, Call: call})
	}
	if err := c.emit(Event{Kind: ToolStart, Call: call}); err != nil {
		return err
	}
	return c.decide(pending, Decision{Allow: rule == Allow, Message: toolIsOff})
}

func (c *piConn) decide(call *piPending, decision Decision) error {
	id, value := call.request, "allow"
	if call.request, call.allowed = "", decision.Allow; !decision.Allow {
		call.denial = cmp.Or(decision.Message, userDenied)
		value = "deny:" + call.denial
	}
	return c.process.send(object{"type": "extension_ui_response", "id": id, "value": value})
}

func (c *piConn) endCall(r piRecord) error {
	pending := c.turn.calls[r.ToolCallID]
	if pending == nil {
		return nil
	}
	delete(c.turn.calls, r.ToolCallID)
	var result struct {
		Content           piContent
		StructuredContent struct {
			ExitCode int `json:"exit_code"`
		}
	}
	_ = json.Unmarshal(r.Result, &result)
	call, rule := piCall(c.options, pending.tool, pending.input)
	call.ID = r.ToolCallID
	end := Event{Kind: ToolEnd, Call: call, State: spec.Error}
	switch {
	case !r.IsError:
		end.State = spec.Success
	case pending.denial != "":
		end.State = spec.Rejected
	case pending.tool == "bash" && result.StructuredContent.ExitCode != 0:
		end.State = spec.ExitNonzero
	case c.turn.interrupted:
		end.State = spec.Cancelled
	}
	var texts []string
	for _, block := range result.Content {
		if block.Type == "image" {
			end.Images = appendImage(end.Images, block.MimeType, block.Data)
		} else {
			texts = append(texts, block.Text)
		}
	}
	end.Text = strings.Join(texts, "\n")
	// A call with an unknown tool or bad arguments ends without having asked.
	err := cmp.Or(c.emit(Event{Kind: ToolStart, Call: call}), c.emit(end))
	if ran := end.State == spec.Success || end.State == spec.ExitNonzero; ran && rule != Allow && !pending.allowed {
		return errUnasked(call)
	}
	return err
}
