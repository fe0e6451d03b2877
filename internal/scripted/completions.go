package scripted

import (
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"
)

func chatEvents(r reply) (first, rest []object) {
	delta, reason := object{"role": "assistant", "content": r.Text}, "stop"
	var calls []object
	for i, call := range r.Calls {
		function := object{"name": call.Tool, "arguments": encode(call.Args)}
		calls = append(calls, object{"index": i, "id": r.ids[i], "type": "function", "function": function})
	}
	if calls != nil {
		delta["tool_calls"], reason = calls, "tool_calls"
	}
	if r.Manner.Thinking != "" {
		delta["reasoning_content"] = r.Manner.Thinking
	}
	reason = cmp.Or(map[string]string{"max_tokens": "length", "refusal": "content_filter"}[r.Manner.Stop], reason)
	n := r.Manner.tokens()
	prompt := n.Input + n.CacheRead + n.CacheWrite
	return []object{{"id": "chat", "choices": []object{{"index": 0, "delta": delta}}}}, []object{{
		"id": "chat", "choices": []object{{"index": 0, "delta": object{}, "finish_reason": reason}},
		"usage": object{
			"prompt_tokens": prompt, "completion_tokens": n.Output, "total_tokens": prompt + n.Output,
			"prompt_tokens_details": object{"cached_tokens": n.CacheRead},
		},
	}}
}

func readChat(r *http.Request) (ChatRequest, error) {
	var body struct {
		Model    string
		Effort   string `json:"reasoning_effort"`
		Choice   any    `json:"tool_choice"`
		Tools    []struct{ Function struct{ Name string } }
		Messages []struct {
			Role     string
			Content  json.RawMessage
			Calls    json.RawMessage `json:"tool_calls"`
			ResultOf string          `json:"tool_call_id"`
		}
	}
	data, err := io.ReadAll(r.Body)
	if err := errors.Join(err, json.Unmarshal(data, &body)); err != nil {
		return ChatRequest{}, err
	}
	request := ChatRequest{
		Host: r.Host, Model: body.Model, Effort: body.Effort, Header: r.Header, Body: string(data), Summary: body.Choice == "none",
		Credential: strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "),
	}
	for _, tool := range body.Tools {
		request.Tools = append(request.Tools, tool.Function.Name)
	}
	for _, sent := range body.Messages {
		message := Message{Role: sent.Role, resultOf: sent.ResultOf, calls: string(sent.Calls)}
		// The content is a string, a list of parts, or absent.
		var parts []struct{ Type, Text string }
		if json.Unmarshal(sent.Content, &parts) != nil {
			_ = json.Unmarshal(sent.Content, &message.Text)
		}
		for _, part := range parts {
			message.Text += part.Text
			if part.Type == "image_url" {
				message.Images++
			}
		}
		if sent.Role == "system" || sent.Role == "developer" {
			request.System += message.Text
		}
		request.Messages = append(request.Messages, message)
	}
	return request, nil
}
