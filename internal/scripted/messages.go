package scripted

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
)

// messagesBody is a request of Anthropic's Messages API.
type messagesBody struct {
	Model     string
	MaxTokens int `json:"max_tokens"`
	Stream    bool
	System    blocks
	Tools     []block
	Choice    struct{ Type string }   `json:"tool_choice"`
	Output    struct{ Effort string } `json:"output_config"`
	Thinking  struct {
		Budget int `json:"budget_tokens"`
	}
	Messages []struct {
		Role    string
		Content blocks
	}
}

type block struct {
	Type, Text, ID, Name      string
	Thinking, Signature, Data string
	Input, Source             json.RawMessage
	Schema                    struct{ Type string } `json:"input_schema"`
	ResultOf                  string                `json:"tool_use_id"`
	IsError                   bool                  `json:"is_error"`
	Cache                     *struct{}             `json:"cache_control"`
	Content                   blocks
}

type blocks []block

func (b *blocks) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		*b = blocks{{Type: "text"}}
		return json.Unmarshal(data, &(*b)[0].Text)
	}
	return json.Unmarshal(data, (*[]block)(b))
}

// message joins the texts, and counts the images.
func (b blocks) message(role string) Message {
	message := Message{Role: role}
	for _, part := range b {
		inner := part.Content.message(role)
		message.Text += part.Text + inner.Text
		message.Images += inner.Images
		message.calls += string(part.Input)
		if part.Type == "image" {
			message.Images++
		}
	}
	return message
}

// readMessages gives each block of a user's turn as a Message, since messages in a row are sent as one turn.
func readMessages(r *http.Request) (ChatRequest, error) {
	var body messagesBody
	data, err := io.ReadAll(r.Body)
	if err := errors.Join(err, json.Unmarshal(data, &body)); err != nil {
		return ChatRequest{}, err
	}
	request := ChatRequest{
		Host: r.Host, Model: body.Model, Effort: body.Output.Effort, Header: r.Header, Body: string(data),
		Credential: r.Header.Get("X-Api-Key") + strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "),
		System:     body.System.message("").Text, Summary: body.Choice.Type == "none",
	}
	for _, tool := range body.Tools {
		request.Tools = append(request.Tools, tool.Name)
	}
	for _, sent := range body.Messages {
		if sent.Role != "user" {
			request.Messages = append(request.Messages, sent.Content.message(sent.Role))
			continue
		}
		for _, part := range sent.Content {
			message := blocks{part}.message("user")
			if part.Type == "tool_result" {
				message.Role, message.resultOf, message.IsError = "tool", part.ResultOf, part.IsError
			}
			request.Messages = append(request.Messages, message)
		}
	}
	return request, body.check()
}

func sign(thinking string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(thinking))) }

const redacted = "cmVkYWN0ZWQ="

// messagesEvents sends text a word at a time. The first part ends with the first word, if there is one.
func messagesEvents(r reply) (first, rest []object) {
	n := r.Manner.tokens()
	events := []object{{"type": "message_start", "message": object{
		"id": "msg_" + rand.Text(), "type": "message", "role": "assistant", "model": "scripted", "content": []any{},
		"usage": object{"input_tokens": n.Input, "output_tokens": 1, "cache_read_input_tokens": n.CacheRead, "cache_creation_input_tokens": n.CacheWrite},
	}}, {"type": "ping"}}
	index, cut, reason := 0, len(events), "end_turn"
	add := func(start object, deltas ...object) {
		events = append(events, object{"type": "content_block_start", "index": index, "content_block": start})
		for _, delta := range deltas {
			events = append(events, object{"type": "content_block_delta", "index": index, "delta": delta})
		}
		events = append(events, object{"type": "content_block_stop", "index": index})
		index++
	}
	if text := r.Manner.Thinking; text != "" {
		add(object{"type": "thinking", "thinking": "", "signature": ""},
			append(words("thinking", text), object{"type": "signature_delta", "signature": sign(text)})...)
	}
	if r.Manner.Redacted {
		add(object{"type": "redacted_thinking", "data": redacted})
	}
	if r.Text != "" {
		cut = len(events) + 2
		add(object{"type": "text", "text": ""}, words("text", r.Text)...)
	}
	for i, call := range r.Calls {
		input := encode(call.Args)
		if call.Args == nil {
			input = " "
		}
		reason = "tool_use"
		add(object{"type": "tool_use", "id": r.ids[i], "name": call.Tool, "input": object{}},
			object{"type": "input_json_delta", "partial_json": strings.TrimSpace(input[:1])}, object{"type": "input_json_delta", "partial_json": input[1:]})
	}
	return slices.Clip(events[:cut]), append(events[cut:],
		object{"type": "message_delta", "delta": object{"stop_reason": cmp.Or(r.Manner.Stop, reason)}, "usage": object{"output_tokens": n.Output}},
		object{"type": "message_stop"},
	)
}

func words(kind, text string) (deltas []object) {
	const mostDeltas = 32
	for _, word := range strings.SplitAfterN(text, " ", mostDeltas) {
		deltas = append(deltas, object{"type": kind + "_delta", kind: word})
	}
	return deltas
}
