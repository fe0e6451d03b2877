package model

import (
	"context"
	"slices"
	"strings"

	"github.com/anthropics/anthropic-sdk-go"
	"github.com/anthropics/anthropic-sdk-go/option"
	"github.com/anthropics/anthropic-sdk-go/packages/param"

	"github.com/paddock/paddock/internal/server/wire"
)

const leastBudget = 1024

var (
	cacheMark = &wire.Tagged{Type: "ephemeral"}
	budgets   = map[string]int64{"low": 2048, "medium": 8192, "high": 16384}
)

// messages speaks Anthropic's Messages API.
func (a *attempt) messages(ctx context.Context, e *exchange) error {
	options := []option.RequestOption{option.WithBaseURL(a.provider.baseURL + "/"), option.WithHTTPClient(a), option.WithMaxRetries(0)}
	if secret := string(a.key.secret); a.key.variable == tokenVariable {
		options = append(options, option.WithAuthToken(secret))
	} else if secret != "" {
		options = append(options, option.WithAPIKey(secret))
	}
	if e.info.traits&boundThinking != 0 {
		options = append(options, option.WithHeader("anthropic-beta", "thinking-binding-controls-2026-08-01"))
	}
	// Unlike a Client, a service looks for no credentials of its own.
	service := anthropic.NewMessageService(options...)
	stream := service.NewStreaming(ctx, param.Override[anthropic.MessageNewParams](e.messagesBody()))
	defer stream.Close()
	blocks := map[int64]*piece{}
	var reason anthropic.StopReason
	for stream.Next() {
		switch event := stream.Current(); event.Type {
		case "message_start":
			u := event.Message.Usage
			e.usage = Usage{u.InputTokens, u.OutputTokens, u.CacheReadInputTokens, u.CacheCreationInputTokens}
		case "content_block_start":
			blocks[event.Index] = e.startBlock(event.ContentBlock)
		case "content_block_delta":
			blocks[event.Index] = e.growBlock(blocks[event.Index], event.Delta)
		case "message_delta":
			u, was := event.Usage, e.usage
			e.usage = Usage{max(u.InputTokens, was.Input), u.OutputTokens, max(u.CacheReadInputTokens, was.CacheRead), max(u.CacheCreationInputTokens, was.CacheWrite)}
			reason, e.counted = event.Delta.StopReason, u.OutputTokens > 0
		case "message_stop":
			if reason == anthropic.StopReasonModelContextWindowExceeded {
				return &Error{Fault: ContextSize, Message: "the reply has filled the model's context"}
			}
			if e.stop = Stop(reason); e.stop != MaxTokens && e.stop != Refusal {
				e.stop = EndTurn
			}
		}
	}
	if e.stop != "" {
		return nil
	}
	return stream.Err()
}

func (e *exchange) startBlock(block anthropic.ContentBlockStartEventContentBlockUnion) *piece {
	switch block.Type {
	case "thinking", "redacted_thinking":
		p := e.add(&piece{thinking: &Thinking{Signature: block.Signature, Redacted: block.Data}})
		e.write(p, block.Thinking)
		return p
	case "tool_use":
		return e.add(&piece{call: &Call{ID: block.ID, Name: block.Name}})
	}
	return e.say(nil, block.Text)
}

func (e *exchange) growBlock(p *piece, delta anthropic.MessageStreamEventUnionDelta) *piece {
	if p == nil {
		return e.say(nil, delta.Text)
	}
	if p.thinking != nil {
		p.thinking.Signature += delta.Signature
	}
	e.write(p, delta.Text+delta.Thinking+delta.PartialJSON)
	return p
}

func (e *exchange) messagesBody() object {
	rounds := e.rounds()
	body := object{"model": e.name, "max_tokens": e.mostOutput(), "messages": e.claudeMessages(rounds)}
	system := e.System
	if e.info.traits&systemMessages == 0 {
		system = e.wholeSystem(rounds)
	}
	if strings.TrimSpace(system) != "" {
		body["system"] = []object{{"type": "text", "text": system, "cache_control": cacheMark}}
	}
	if len(e.Tools) > 0 {
		var tools []object
		for _, tool := range e.Tools {
			tools = append(tools, object{"name": tool.Name, "description": tool.Description, "input_schema": tool.Schema})
		}
		tools[len(tools)-1]["cache_control"], body["tools"] = cacheMark, tools
		if e.NoCalls {
			body["tool_choice"] = object{"type": "none"}
		}
	}
	if e.info.traits&takesEffort != 0 {
		body["output_config"] = object{"effort": e.effort()}
	}
	switch budget := min(budgets[e.effort()], e.mostOutput()/2); {
	case e.info.traits&boundThinking != 0:
		// A session's tools can change, and its start be compacted. Else each request after that would be refused.
		body["thinking"] = object{"type": "adaptive", "block_binding": object{"prefix_mismatch_behavior": "drop_block"}}
	case e.info.traits&adaptive != 0:
		body["thinking"] = object{"type": "adaptive"}
	case budget >= leastBudget && !beganWithoutThinking(rounds):
		body["thinking"] = object{"type": "enabled", "budget_tokens": budget}
	}
	return body
}

// claudeBlock is a block of the user's, or a tool's result.
type claudeBlock struct {
	wire.Block
	CallID  string       `json:"tool_use_id,omitempty"`
	IsError bool         `json:"is_error,omitempty"`
	Cache   *wire.Tagged `json:"cache_control,omitempty"`
}

func (e *exchange) claudeMessages(rounds []*round) (messages []object) {
	for i, r := range rounds {
		var told []claudeBlock
		for _, result := range r.results {
			told = append(told, claudeBlock{Block: wire.Block{Type: "tool_result", Content: unmixed(result.Content)}, CallID: result.CallID, IsError: result.IsError})
		}
		for _, block := range r.user {
			told = append(told, claudeBlock{Block: block})
		}
		// The last mark writes the cache. The one before finds what the previous request wrote, however many blocks lie between.
		if i >= len(rounds)-2 {
			told[len(told)-1].Cache = cacheMark
		}
		messages = append(messages, object{"role": "user", "content": told})
		if r.system != nil && e.info.traits&systemMessages != 0 {
			messages = append(messages, object{"role": "system", "content": strings.Join(r.system, "\n\n")})
		}
		if r.reply != nil {
			messages = append(messages, object{"role": "assistant", "content": claudeReply(r.reply)})
		}
	}
	return messages
}

// unmixed turns search results into text unless a tool's result has nothing else, as the API requires.
func unmixed(blocks []wire.Block) []wire.Block {
	if !slices.ContainsFunc(blocks, func(b wire.Block) bool { return b.Type != "search_result" }) {
		return blocks
	}
	for i, block := range blocks {
		if block.Type == "search_result" {
			text, _ := AsText(block)
			blocks[i] = wire.Text(text)
		}
	}
	return blocks
}

func claudeReply(parts []Part) (blocks []any) {
	for _, part := range parts {
		switch {
		case part.Block != nil:
			blocks = append(blocks, part.Block)
		case part.Call != nil:
			blocks = append(blocks, object{"type": "tool_use", "id": part.Call.ID, "name": part.Call.Name, "input": part.Call.Input})
		case part.Thinking.Redacted != "":
			blocks = append(blocks, object{"type": "redacted_thinking", "data": part.Thinking.Redacted})
		case part.Thinking.Signature != "":
			blocks = append(blocks, object{"type": "thinking", "thinking": part.Thinking.Text, "signature": part.Thinking.Signature})
		}
	}
	return blocks
}
