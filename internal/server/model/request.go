package model

import "github.com/paddock/paddock/internal/server/wire"

// Request asks for one reply.
type Request struct {
	Model    wire.ModelConfig
	System   string
	Tools    []wire.Tool
	Messages []Message
	// NoCalls forbids calls, as for a summary, while the tools stay known and cached.
	NoCalls bool
	// MostOutput, if set, lowers the model's own limit on the reply's tokens.
	MostOutput int64
	// OnDelta, if set, is called from Stream's goroutine with each piece as it comes.
	OnDelta func(Delta)
}

// Delta is a piece of a reply's text or thinking.
type Delta struct {
	// Part is its index in the reply's Message.Parts.
	Part     int
	Thinking bool
	Text     string
}

// Stop is why a reply has ended.
type Stop string

// The reasons. Whatever the reason, each call in a reply needs a result.
const (
	EndTurn   Stop = "end_turn"
	ToolUse   Stop = "tool_use"
	MaxTokens Stop = "max_tokens"
	Refusal   Stop = "refusal"
)

// Reply is a model's answer.
type Reply struct {
	Message Message
	Stop    Stop
	Usage   Usage
	// Cost is 0 for a model without a price: see Models.Priced.
	Cost Cost
}

// Usage counts tokens. Input leaves out those that were read from the cache or written to it.
type Usage struct {
	Input      int64 `json:"input_tokens"`
	Output     int64 `json:"output_tokens"`
	CacheRead  int64 `json:"cache_read_input_tokens"`
	CacheWrite int64 `json:"cache_creation_input_tokens"`
}

// Total is how much of the context the request and its reply fill.
func (u Usage) Total() int64 { return u.Input + u.Output + u.CacheRead + u.CacheWrite }

// Cost is money, in billionths of a US dollar.
type Cost int64

// Cent is a hundredth of a dollar.
const Cent Cost = 10_000_000
