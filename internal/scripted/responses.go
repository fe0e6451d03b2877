package scripted

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"
)

const freeform = "⟨freeform⟩"

// CallFreeform calls a tool of the Responses API that takes a text, and no JSON.
// In that API, a tool in a namespace is called as "namespace.tool".
func CallFreeform(tool, input string) Step { return Call(tool, Args{freeform: input}) }

type responsesTool struct {
	Type, Name string
	Tools      []responsesTool
}

func toolNames(prefix string, tools []responsesTool) (names []string) {
	for _, tool := range tools {
		if tool.Type == "namespace" {
			names = append(names, toolNames(tool.Name+".", tool.Tools)...)
		} else {
			names = append(names, prefix+cmp.Or(tool.Name, tool.Type))
		}
	}
	return names
}

// readResponses joins the items of each reply into one Message.
func readResponses(r *http.Request) (ChatRequest, error) {
	var body struct {
		Model, Instructions string
		Reasoning           struct{ Effort string }
		Choice              any `json:"tool_choice"`
		Tools               []responsesTool
		Input               []struct {
			Type, Role       string
			Content, Output  blocks
			Arguments, Input json.RawMessage
			CallID           string `json:"call_id"`
			Tools            []responsesTool
		}
	}
	data, err := io.ReadAll(r.Body)
	if err := errors.Join(err, json.Unmarshal(data, &body)); err != nil {
		return ChatRequest{}, err
	}
	request := ChatRequest{
		Host: r.Host, Model: body.Model, Effort: body.Reasoning.Effort, Header: r.Header, Body: string(data), Summary: body.Choice == "none",
		Credential: strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "), System: body.Instructions, Tools: toolNames("", body.Tools),
	}
	for _, item := range body.Input {
		request.Tools = append(request.Tools, toolNames("", item.Tools)...)
		message := append(item.Content, item.Output...).message(item.Role)
		for _, part := range append(item.Content, item.Output...) {
			if part.Type == "input_image" {
				message.Images++
			}
		}
		switch {
		case strings.HasSuffix(item.Type, "_output"):
			message.Role, message.resultOf = "tool", item.CallID
		case strings.HasSuffix(item.Type, "_call"), item.Type == "reasoning":
			message.Role, message.calls = "assistant", string(item.Arguments)+string(item.Input)
		case item.Role == "system", item.Role == "developer":
			request.System += message.Text
		case item.Role == "":
			message.Role = "user" // such as a message from another agent
		}
		if last := len(request.Messages) - 1; last >= 0 && message.Role == "assistant" && request.Messages[last].Role == "assistant" {
			request.Messages[last].Text += message.Text
			request.Messages[last].calls += message.calls
			continue
		}
		request.Messages = append(request.Messages, message)
	}
	return request, nil
}

func responsesEvents(r reply) (first, rest []object) {
	id, output := "resp_"+rand.Text(), []object{}
	events := []object{{"type": "response.created", "response": object{"id": id, "model": "scripted", "created_at": 1, "status": "in_progress"}}}
	cut := len(events)
	add := func(begun, done object, deltas ...object) {
		done["id"] = "item_" + rand.Text()
		for key, value := range done {
			if _, given := begun[key]; !given {
				begun[key] = value
			}
		}
		events = append(events, object{"type": "response.output_item.added", "output_index": len(output), "item": begun})
		for _, delta := range deltas {
			delta["item_id"], delta["output_index"] = done["id"], len(output)
			events = append(events, delta)
		}
		events = append(events, object{"type": "response.output_item.done", "output_index": len(output), "item": done})
		output = append(output, done)
	}
	if text := r.Manner.Thinking; text != "" {
		add(object{"summary": []object{}}, object{"type": "reasoning", "summary": []object{{"type": "summary_text", "text": text}}, "encrypted_content": sign(text)},
			object{"type": "response.reasoning_summary_text.delta", "summary_index": 0, "delta": text})
	}
	if r.Text != "" {
		var deltas []object
		for _, word := range words("text", r.Text) {
			deltas = append(deltas, object{"type": "response.output_text.delta", "content_index": 0, "delta": word["text"]})
		}
		cut = len(events) + 2
		content := []object{{"type": "output_text", "text": r.Text, "annotations": []object{}}}
		add(object{"content": []object{}, "status": "in_progress"}, object{"type": "message", "role": "assistant", "status": "completed", "content": content}, deltas...)
	}
	for i, call := range r.Calls {
		item := object{"type": "function_call", "call_id": r.ids[i], "name": call.Tool, "status": "completed"}
		if namespace, name, found := strings.Cut(call.Tool, "."); found {
			item["namespace"], item["name"] = namespace, name
		}
		if input, isText := call.Args[freeform]; isText {
			item["type"], item["input"] = "custom_tool_call", input
			add(object{"input": ""}, item)
			continue
		}
		if item["arguments"] = "{}"; call.Args != nil {
			item["arguments"] = encode(call.Args)
		}
		add(object{"arguments": ""}, item, object{"type": "response.function_call_arguments.delta", "delta": item["arguments"]})
	}
	n := r.Manner.tokens()
	prompt := n.Input + n.CacheRead + n.CacheWrite
	response := object{"id": id, "model": "scripted", "status": "completed", "output": output, "usage": object{
		"input_tokens": prompt, "output_tokens": n.Output, "total_tokens": prompt + n.Output,
		"input_tokens_details": object{"cached_tokens": n.CacheRead}, "output_tokens_details": object{"reasoning_tokens": 0},
	}}
	end := object{"type": "response.completed", "response": response}
	if reason := map[string]string{"max_tokens": "max_output_tokens", "refusal": "content_filter"}[r.Manner.Stop]; reason != "" {
		end["type"], response["status"], response["incomplete_details"] = "response.incomplete", "incomplete", object{"reason": reason}
	}
	return events[:cut:cut], append(events[cut:], end)
}
