// Package model asks language models for replies, whoever provides them.
package model

import (
	"encoding/json"
	"strings"

	"github.com/paddock/paddock/internal/server/wire"
)

// Role says whose a message is.
type Role string

// The roles. The results of tools are the User's.
const (
	User      Role = "user"
	Assistant Role = "assistant"
	System    Role = "system"
)

// Message is one of a transcript. Its JSON is a stored format.
//
// Each Call needs a Result before the next Assistant message. Beyond that any order will do:
// the messages between two replies are joined, results are moved to the front, and empty texts are left out.
type Message struct {
	Role  Role   `json:"role"`
	Parts []Part `json:"parts"`
	// Model wrote an Assistant message. Its thinking is shown to no other model.
	Model string `json:"model,omitempty"`
}

// Part has exactly one of its fields.
type Part struct {
	// Block is a text, an image, a document or a search result. A source of the type "file" must have been replaced by the file's data.
	Block    *wire.Block `json:"block,omitempty"`
	Thinking *Thinking   `json:"thinking,omitempty"`
	Call     *Call       `json:"call,omitempty"`
	Result   *Result     `json:"result,omitempty"`
}

// Thinking goes back to its model unchanged.
type Thinking struct {
	Text      string `json:"text,omitempty"`
	Signature string `json:"signature,omitempty"`
	// Redacted stands in place of the other two.
	Redacted string `json:"redacted,omitempty"`
	// Field is where an OpenAI-compatible endpoint put the text, and Details is OpenRouter's reasoning_details.
	Field   string          `json:"field,omitempty"`
	Details json.RawMessage `json:"details,omitempty"`
}

// Call asks for a tool to be run.
type Call struct {
	// ID is unique in the transcript.
	ID   string `json:"id"`
	Name string `json:"name"`
	// Input is always an object.
	Input json.RawMessage `json:"input"`
	// Invalid, if set, says why the model's arguments could not be read. The
	// call must not be run: answer it with this text as an error.
	Invalid string `json:"invalid,omitempty"`
	// Extra is what an endpoint wants back with the call, such as a signature of Gemini's.
	Extra json.RawMessage `json:"extra,omitempty"`
}

// Result answers a Call.
type Result struct {
	CallID  string       `json:"call_id"`
	Content []wire.Block `json:"content,omitempty"`
	IsError bool         `json:"is_error,omitempty"`
}

// NewMessage returns a message of blocks.
func NewMessage(role Role, blocks ...wire.Block) Message {
	message := Message{Role: role}
	for _, block := range blocks {
		message.Parts = append(message.Parts, Part{Block: &block})
	}
	return message
}

// Text joins the message's texts.
func (m Message) Text() string {
	var text strings.Builder
	for _, part := range m.Parts {
		if part.Block != nil {
			text.WriteString(part.Block.Text)
		}
	}
	return text.String()
}

// Calls returns the message's calls.
func (m Message) Calls() (calls []Call) {
	for _, part := range m.Parts {
		if part.Call != nil {
			calls = append(calls, *part.Call)
		}
	}
	return calls
}
