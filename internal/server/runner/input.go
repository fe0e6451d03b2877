package runner

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/paddock/paddock/internal/server/wire"
)

const (
	mostEventsInSend = 50
	mostEventBytes   = 8 << 20
	// MostSendBytes bounds the body of a request that has events, and the files that those name.
	MostSendBytes = 16 << 20
)

// Input is a client's event that has been checked.
type Input struct {
	// at is its path in the request.
	at    string
	event wire.Event
	// content is what the model is shown: the event's, with the data of the files that it names.
	content []wire.Block
}

// ReadInputs checks the events in a request's field, and reads the files that they name. So it is not for a transaction.
func (r *Runner) ReadInputs(ctx context.Context, workspace, field string, events []json.RawMessage) ([]Input, error) {
	if len(events) > mostEventsInSend {
		return nil, wire.TooLarge("%s: at most %d events may be sent at once", field, mostEventsInSend)
	}
	files := attachments{boxes: r.Boxes, workspace: workspace, left: MostSendBytes}
	var inputs []Input
	for i, data := range events {
		in := Input{at: fmt.Sprintf("%s[%d]", field, i)}
		if len(data) > mostEventBytes {
			return nil, wire.TooLarge("%s: an event may have at most %d MiB; upload a file, and add it as a resource", in.at, mostEventBytes>>20)
		}
		var err error
		if in.event, err = readEvent(data, in.at); err != nil {
			return nil, err
		}
		accompanies := i > 0 && i == len(events)-1 && slices.Contains([]string{wire.UserMessage, wire.CustomToolResult, wire.UserToolResult}, inputs[i-1].event.Type)
		if in.event.Type == wire.SystemMessage && !accompanies {
			return nil, wire.Invalid("%s: a system.message must be the last event, right after a user.message or a tool's result", in.at)
		}
		if in.content, err = files.inline(ctx, in.event.Content, in.at+".content"); err != nil {
			return nil, err
		}
		inputs = append(inputs, in)
	}
	return inputs, nil
}

func readEvent(data json.RawMessage, at string) (e wire.Event, err error) {
	if e.Type, err = wire.Variant(data, at); err != nil {
		return e, err
	}
	switch e.Type {
	case wire.UserMessage:
		e.Content, err = readMessage(data, at, "text", "image", "document")
	case wire.SystemMessage:
		e.Content, err = readMessage(data, at, "text")
	case wire.UserInterrupt:
		e.SessionThreadID, err = readInterrupt(data, at)
	case wire.ToolConfirmation:
		err = readConfirmation(data, at, &e)
	case wire.CustomToolResult:
		err = readResult(data, at, &e)
	case "user.define_outcome":
		err = wire.Unsupported(at+".type user.define_outcome", "describe the outcome in a user.message")
	case wire.UserToolResult:
		err = readToolResult(data, at, &e)
	default:
		err = wire.Invalid("%s.type: %.100q is not one of user.message, user.interrupt, user.tool_confirmation, user.tool_result, user.custom_tool_result and system.message", at, e.Type)
	}
	return e, err
}

func readMessage(data json.RawMessage, at string, kinds ...string) ([]wire.Block, error) {
	var given struct {
		wire.Tagged
		Content []json.RawMessage `json:"content"`
	}
	if err := wire.Decode(data, &given, at); err != nil {
		return nil, err
	}
	blocks, err := readBlocks(given.Content, at+".content", kinds...)
	if err == nil && !slices.ContainsFunc(blocks, saysSomething) {
		err = wire.Invalid("%s.content: is required, and must not be blank", at)
	}
	return blocks, err
}

func readInterrupt(data json.RawMessage, at string) (thread string, err error) {
	var given struct {
		wire.Tagged
		Thread *string `json:"session_thread_id"`
	}
	if err = wire.Decode(data, &given, at); err == nil && given.Thread != nil {
		return *given.Thread, wire.CheckLength(at+".session_thread_id", *given.Thread, 1, 128)
	}
	return "", err
}

func readConfirmation(data json.RawMessage, at string, e *wire.Event) error {
	var given struct {
		wire.Tagged
		ToolUseID   string  `json:"tool_use_id"`
		Result      string  `json:"result"`
		DenyMessage *string `json:"deny_message"`
	}
	switch err := wire.Decode(data, &given, at); {
	case err != nil:
		return err
	case given.Result != "allow" && given.Result != "deny":
		return wire.Invalid("%s.result: must be allow or deny", at)
	case given.Result == "allow" && given.DenyMessage != nil:
		return wire.Invalid("%s.deny_message: is only for the result deny", at)
	}
	e.ToolUseID, e.Result, e.DenyMessage = given.ToolUseID, given.Result, given.DenyMessage
	return nil
}

func readResult(data json.RawMessage, at string, e *wire.Event) (err error) {
	var given struct {
		wire.Tagged
		CallID  string            `json:"custom_tool_use_id"`
		Content []json.RawMessage `json:"content"`
		IsError bool              `json:"is_error"`
	}
	if err := wire.Decode(data, &given, at); err != nil {
		return err
	}
	e.CustomToolUseID, e.IsError = given.CallID, &given.IsError
	e.Content, err = readBlocks(given.Content, at+".content", "text", "image", "document", "search_result")
	return err
}
