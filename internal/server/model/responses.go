package model

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"github.com/openai/openai-go/v3/packages/param"
	"github.com/openai/openai-go/v3/responses"
)

// withoutReasoning matches the models that refuse to be asked for it.
var withoutReasoning = regexp.MustCompile(`^(ft:)?gpt-[34]|chat`)

type responsesEvent struct {
	Type, Delta string
	Index       int `json:"output_index"`
	Item        struct {
		Type, Name, Arguments string
		CallID                string `json:"call_id"`
		Encrypted             string `json:"encrypted_content"`
	}
	Response struct {
		Error      json.RawMessage
		Incomplete struct{ Reason string } `json:"incomplete_details"`
		Usage      struct {
			Input  int64        `json:"input_tokens"`
			Output int64        `json:"output_tokens"`
			Cache  tokenDetails `json:"input_tokens_details"`
		}
	}
}

// responses speaks OpenAI's Responses API, which is asked to store nothing.
func (a *attempt) responses(ctx context.Context, e *exchange) error {
	service := responses.NewResponseService(a.openAIOptions()...)
	stream := service.NewStreaming(ctx, param.Override[responses.ResponseNewParams](a.responsesBody(e)))
	defer stream.Close()
	items := map[int]*piece{}
	for stream.Next() {
		var event responsesEvent
		data := []byte(stream.Current().RawJSON())
		if err := json.Unmarshal(data, &event); err != nil {
			return fmt.Errorf("a part of the reply cannot be read: %w", err)
		}
		u := event.Response.Usage
		e.count(u.Input, u.Output, u.Cache)
		switch event.Type {
		case "error":
			return &refusal{body: data}
		case "response.failed":
			return &refusal{body: event.Response.Error}
		case "response.completed":
			e.stop = EndTurn
		case "response.incomplete":
			if e.stop = MaxTokens; event.Response.Incomplete.Reason == "content_filter" {
				e.stop = Refusal
			}
		default:
			items[event.Index] = e.growItem(items[event.Index], event)
		}
	}
	return stream.Err()
}

func (e *exchange) growItem(p *piece, event responsesEvent) *piece {
	item, done := event.Item, event.Type == "response.output_item.done"
	switch {
	case event.Type == "response.output_text.delta" || event.Type == "response.refusal.delta":
		return e.say(p, event.Delta)
	case item.Type == "function_call" && done:
		p = e.add(&piece{call: &Call{ID: item.CallID, Name: item.Name}})
		e.write(p, item.Arguments)
	case item.Type == "reasoning":
		if p == nil || p.thinking == nil {
			p = e.add(&piece{thinking: &Thinking{}})
		}
		p.thinking.Signature = item.Encrypted
	case p != nil && strings.HasPrefix(event.Type, "response.reasoning_"):
		e.write(p, event.Delta)
	}
	return p
}

func (a *attempt) responsesBody(e *exchange) object {
	body := object{"model": e.name, "store": false, "input": a.responsesInput(e)}
	if e.System != "" {
		body["instructions"] = e.System
	}
	if !withoutReasoning.MatchString(e.name) {
		body["include"] = []string{"reasoning.encrypted_content"}
	}
	if effort := e.effort(); effort != "" {
		body["reasoning"] = object{"effort": effort}
	}
	if e.info.limited || e.MostOutput > 0 {
		body["max_output_tokens"] = e.mostOutput()
	}
	if len(e.Tools) > 0 {
		var tools []object
		for _, tool := range e.Tools {
			tools = append(tools, object{"type": "function", "name": shortName(tool.Name), "description": tool.Description, "parameters": tool.Schema, "strict": false})
		}
		if body["tools"] = tools; e.NoCalls {
			body["tool_choice"] = "none"
		}
	}
	return body
}

func (a *attempt) responsesInput(e *exchange) (items []object) {
	for _, r := range e.rounds() {
		for _, result := range r.results {
			items = append(items, object{"type": "function_call_output", "call_id": result.CallID, "output": responsesContent(a.resultContents(result))})
		}
		if r.user != nil {
			items = append(items, object{"role": "user", "content": responsesContent(a.contents(r.user))})
		}
		for _, text := range r.system {
			items = append(items, object{"role": "developer", "content": text})
		}
		for _, part := range r.reply {
			switch call := part.Call; {
			case part.Block != nil:
				items = append(items, object{"role": "assistant", "content": part.Block.Text})
			case call != nil:
				items = append(items, object{"type": "function_call", "call_id": call.ID, "name": shortName(call.Name), "arguments": string(call.Input)})
			case part.Thinking.Signature != "":
				items = append(items, object{"type": "reasoning", "summary": []any{}, "encrypted_content": part.Thinking.Signature})
			}
		}
	}
	return items
}

func responsesContent(all []content) (parts []object) {
	for _, c := range all {
		switch {
		case c.image != "":
			parts = append(parts, object{"type": "input_image", "image_url": c.image})
		case c.file != "":
			parts = append(parts, object{"type": "input_file", "filename": c.name, "file_data": c.file})
		default:
			parts = append(parts, object{"type": "input_text", "text": c.text})
		}
	}
	return parts
}
