package model

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/paddock/paddock/internal/server/wire"
)

type object = map[string]any

// exchange is a request, and its reply as it comes in.
type exchange struct {
	Request
	info Info
	// name is the model's at its provider.
	name string

	parts []*piece
	usage Usage
	// counted is set once the provider has given the final usage.
	counted bool
	stop    Stop
}

// piece is a part that is still growing: a text if it is neither thinking nor a call.
type piece struct {
	index    int
	text     strings.Builder
	thinking *Thinking
	call     *Call
}

func (e *exchange) add(p *piece) *piece {
	p.index, e.parts = len(e.parts), append(e.parts, p)
	return p
}

func (e *exchange) write(p *piece, text string) {
	p.text.WriteString(text)
	if text != "" && p.call == nil && e.OnDelta != nil {
		e.OnDelta(Delta{Part: p.index, Thinking: p.thinking != nil, Text: text})
	}
}

// say adds to a text, which it starts if p is nil. So no text is empty.
func (e *exchange) say(p *piece, text string) *piece {
	if text == "" {
		return p
	}
	if p == nil {
		p = e.add(&piece{})
	}
	e.write(p, text)
	return p
}

func (e *exchange) mostOutput() int64 {
	return min(cmp.Or(e.MostOutput, e.info.MostOutput), e.info.MostOutput)
}

func (e *exchange) effort() string {
	if e.Model.Effort == nil {
		return e.info.UsualEffort
	}
	return e.Model.Effort.Type
}

func (e *exchange) message() (Message, Stop) {
	message, stop := Message{Role: Assistant, Model: e.info.ID}, e.stop
	if stop == ToolUse {
		stop = EndTurn // endpoints confuse the two, so the calls decide
	}
	used := map[string]bool{"": true}
	for _, earlier := range e.Messages {
		for _, call := range earlier.Calls() {
			used[call.ID] = true
		}
	}
	for _, p := range e.parts {
		part := Part{Thinking: p.thinking, Call: p.call}
		switch {
		case p.thinking != nil:
			p.thinking.Text = p.text.String()
		case p.call != nil:
			e.finishCall(p, used)
			if stop == EndTurn {
				stop = ToolUse
			}
		default:
			part.Block = new(wire.Text(p.text.String()))
		}
		message.Parts = append(message.Parts, part)
	}
	return message, stop
}

func (e *exchange) finishCall(p *piece, used map[string]bool) {
	call, input := p.call, strings.TrimSpace(p.text.String())
	if used[call.ID] {
		call.ID = wire.NewID("call")
	}
	used[call.ID] = true
	for _, tool := range e.Tools {
		if shortName(tool.Name) == call.Name {
			call.Name = tool.Name
		}
	}
	call.Input = json.RawMessage("{}")
	switch whole := strings.HasPrefix(input, "{") && json.Valid([]byte(input)); {
	case call.Name == "":
		call.Name, call.Invalid = "unnamed", "The call names no tool."
	case e.stop == Refusal:
		call.Invalid = "The reply was stopped, so this call was not run."
	case whole:
		if err := wire.CheckUnambiguous([]byte(input)); err != nil {
			call.Invalid = fmt.Sprintf("The JSON of the arguments is refused, so the call was not run: %v.", err)
		} else {
			call.Input = json.RawMessage(input)
		}
	case e.stop == MaxTokens:
		call.Invalid = "The reply reached its limit in the middle of this call, so it was not run. Do it in smaller steps."
	case input != "" && input != "null":
		call.Invalid = fmt.Sprintf("The arguments must be one JSON object, so the call was not run. They began: %.200s", input)
	}
}

// used estimates what a provider has not counted, so that no reply is free, not even an interrupted one.
func (e *exchange) used() Usage {
	usage := e.usage.bounded()
	if usage.Total() == usage.Output {
		usage.Input = e.Estimate()
	}
	if !e.counted {
		size := 0
		for _, p := range e.parts {
			size += p.text.Len()
		}
		usage.Output = max(usage.Output, tokensIn(size))
	}
	return usage
}
