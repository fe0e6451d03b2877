package model

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/packages/param"
)

// chatChunk has the fields that other endpoints add to OpenAI's.
type chatChunk struct {
	Choices []struct {
		Finish string `json:"finish_reason"`
		Delta  struct {
			Content, Refusal, Reasoning string
			ReasoningContent            string     `json:"reasoning_content"`
			Details                     []object   `json:"reasoning_details"`
			Calls                       []chatCall `json:"tool_calls"`
		}
	}
	Usage struct {
		Prompt int64        `json:"prompt_tokens"`
		Output int64        `json:"completion_tokens"`
		Cache  tokenDetails `json:"prompt_tokens_details"`
	}
}

type chatCall struct {
	Index    int
	ID       string
	Extra    json.RawMessage `json:"extra_content"`
	Function struct {
		Name      string
		Arguments json.RawMessage
	}
}

// chatReader puts a chat completion together.
type chatReader struct {
	*exchange
	text, thinking *piece
	details        []object
	calls          map[int]*piece
}

// chat speaks OpenAI's chat completions.
func (a *attempt) chat(ctx context.Context, e *exchange) error {
	service := openai.NewChatCompletionService(a.openAIOptions()...)
	stream := service.NewStreaming(ctx, param.Override[openai.ChatCompletionNewParams](a.chatBody(e)))
	defer stream.Close()
	r := chatReader{exchange: e, calls: map[int]*piece{}}
	for stream.Next() {
		var chunk chatChunk
		if err := json.Unmarshal([]byte(stream.Current().RawJSON()), &chunk); err != nil {
			return fmt.Errorf("a part of the reply cannot be read: %w", err)
		}
		if err := r.read(chunk); err != nil {
			return err
		}
	}
	if r.details != nil {
		r.thinking.thinking.Details, _ = json.Marshal(r.details) // it was JSON
	}
	return stream.Err()
}

func (r *chatReader) read(chunk chatChunk) error {
	r.count(chunk.Usage.Prompt, chunk.Usage.Output, chunk.Usage.Cache)
	for _, choice := range chunk.Choices {
		delta := choice.Delta
		if text := cmp.Or(delta.ReasoningContent, delta.Reasoning); text != "" || len(delta.Details) > 0 {
			if r.thinking == nil {
				r.thinking = r.add(&piece{thinking: &Thinking{Field: "reasoning"}})
			}
			if delta.ReasoningContent != "" {
				r.thinking.thinking.Field = "reasoning_content"
			}
			r.write(r.thinking, text)
		}
		for _, detail := range delta.Details {
			r.addDetail(detail)
		}
		r.text = r.say(r.text, delta.Content+delta.Refusal)
		for _, call := range delta.Calls {
			r.addCall(call)
		}
		switch choice.Finish {
		case "":
		case "error", "abort":
			return &refusal{}
		default:
			r.stop = cmp.Or(map[string]Stop{"length": MaxTokens, "content_filter": Refusal}[choice.Finish], EndTurn)
		}
	}
	return nil
}

// addDetail joins the pieces of one text, since its signature is for the whole.
func (r *chatReader) addDetail(detail object) {
	field := map[string]string{"reasoning.text": "text", "reasoning.summary": "summary"}[fmt.Sprint(detail["type"])]
	identity := func(d object) string { return fmt.Sprint(d["type"], d["index"]) }
	if field == "" || r.details == nil || identity(r.details[len(r.details)-1]) != identity(detail) {
		if detail != nil {
			r.details = append(r.details, detail)
		}
		return
	}
	last := r.details[len(r.details)-1]
	for name, value := range detail {
		if text, _ := value.(string); name == field {
			before, _ := last[field].(string)
			last[field] = before + text
		} else if text != "" {
			last[name] = text
		}
	}
}

// addCall does not trust the index, which some endpoints leave out or keep at 0.
func (r *chatReader) addCall(call chatCall) {
	p := r.calls[call.Index]
	if p == nil || p.call.Name != "" && call.Function.Name != "" && (call.ID != "" && call.ID != p.call.ID || json.Valid([]byte(p.text.String())) && call.ID == "") {
		p = r.add(&piece{call: &Call{}})
		r.calls[call.Index] = p
	}
	p.call.ID, p.call.Name = cmp.Or(p.call.ID, call.ID), cmp.Or(p.call.Name, call.Function.Name)
	if len(call.Extra) > 0 && string(call.Extra) != "null" {
		p.call.Extra = call.Extra
	}
	var arguments string
	if json.Unmarshal(call.Function.Arguments, &arguments) != nil {
		arguments = string(call.Function.Arguments) // an object, where it should be a string that holds one
	}
	r.write(p, arguments)
}
