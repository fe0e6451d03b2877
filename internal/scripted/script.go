package scripted

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
)

// Args are a tool call's arguments.
type Args = map[string]any

// Step is one reply of the Chat model. The functions below make them.
type Step struct {
	Calls  []ToolCall `json:",omitempty"`
	Text   string     `json:",omitempty"`
	Gates  []string   `json:",omitempty"`
	Status int        `json:",omitempty"`
	Manner Manner     `json:",omitzero"`
	// ahead marks what Script adds to the next step.
	ahead bool
}

// ToolCall is one call in a Step.
type ToolCall struct {
	Tool string
	Args Args
}

// Call calls a tool.
func Call(tool string, args Args) Step { return Step{Calls: []ToolCall{{tool, args}}} }

// Bash calls the tool bash.
func Bash(command string) Step { return Call("bash", Args{"command": command}) }

// Together makes the calls of several steps, after their texts, in one reply.
func Together(steps ...Step) (all Step) {
	for _, step := range steps {
		all.Calls = append(all.Calls, step.Calls...)
		all.Text += step.Text
	}
	return all
}

// Say ends the turn with a text. Later steps follow a message that holds no script.
func Say(text string) Step { return Step{Text: text} }

// Refuse answers with an HTTP error.
func Refuse(status int) Step { return Step{Status: status} }

// Wait holds back the next reply until the test calls Chat.Open.
func Wait(gate string) Step { return Step{Gates: []string{gate}, ahead: true} }

// Earlier stands, anywhere in a string argument or a text, for a match in the
// latest tool result or user message that has one: its first group, or else all of it.
func Earlier(pattern string) string { return "⟦" + regexp.MustCompile(pattern).String() + "⟧" }

type script struct {
	ID    string
	Steps []Step
}

// Script returns a prompt that makes the Chat model take the steps, and then give
// its Answer. It is one word, so it may stand in other text or in a step of
// another script. No two are equal.
func Script(steps ...Step) string {
	s := script{ID: rand.Text()[:8]}
	var ahead Step
	for _, step := range append(slices.Clone(steps), Say(Answer)) {
		if step.ahead {
			ahead.Gates = append(ahead.Gates, step.Gates...)
			ahead.Manner.add(step.Manner)
			continue
		}
		step.Gates, step.Manner, ahead = ahead.Gates, ahead.Manner, Step{}
		s.Steps = append(s.Steps, step)
	}
	return "script:" + base64.RawURLEncoding.EncodeToString([]byte(encode(s))) + ":end"
}

var (
	scriptPattern  = regexp.MustCompile(`script:([\w-]+):end`)
	earlierPattern = regexp.MustCompile(`(?s)⟦(.*?)⟧`)
)

// findScript returns the first script in a text, and the word that holds it.
func findScript(text string) (s script, word string) {
	match := scriptPattern.FindStringSubmatch(text)
	if match == nil {
		return s, ""
	}
	data, err := base64.RawURLEncoding.DecodeString(match[1])
	if err != nil || json.Unmarshal(data, &s) != nil {
		return script{}, ""
	}
	return s, match[0]
}

func (s script) callID(step, call int) string { return fmt.Sprintf("call_%s_%d_%d", s.ID, step, call) }

// CallIDs returns the ids that the model gives to the calls of a script, in order.
func CallIDs(prompt string) (ids []string) {
	s, _ := findScript(prompt)
	for i, step := range s.Steps {
		for j := range step.Calls {
			ids = append(ids, s.callID(i, j))
		}
	}
	return ids
}

// recall fills in what Earlier has left open.
type recall struct {
	messages []Message
	missing  []string
}

func (r *recall) text(text string) string {
	return earlierPattern.ReplaceAllStringFunc(text, func(reference string) string {
		pattern := regexp.MustCompile(earlierPattern.FindStringSubmatch(reference)[1])
		for _, message := range slices.Backward(r.messages) {
			if match := pattern.FindStringSubmatch(message.Text); match != nil && (message.Role == "tool" || message.Role == "user") {
				return match[min(1, len(match)-1)]
			}
		}
		r.missing = append(r.missing, pattern.String())
		return ""
	})
}

func (r *recall) value(value any) any {
	switch value := value.(type) {
	case string:
		return r.text(value)
	case []any:
		for i := range value {
			value[i] = r.value(value[i])
		}
	case Args:
		for key := range value {
			value[key] = r.value(value[key])
		}
	}
	return value
}
