package conformance

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/scripted"
)

// piTurn is what followed one prompt.
type piTurn struct {
	p      *piProcess
	prompt string
	events []piEvent
}

func (p *piProcess) turn(prompt string, from int) piTurn { return piTurn{p, prompt, p.events()[from:]} }

// sent returns the turn's last request to the model.
func (t piTurn) sent() scripted.ChatRequest {
	t.p.t.Helper()
	request, ok := t.p.rig.model.Last(t.prompt)
	t.p.check(ok, "the model never got the prompt")
	return request
}

// system returns the system prompt.
func (t piTurn) system() piText {
	t.p.t.Helper()
	return piText{p: t.p, what: "the system prompt", text: t.sent().System}
}

// result returns that of the script's nth tool call, counting from 0.
func (t piTurn) result(n int) piText {
	t.p.t.Helper()
	id := scripted.CallIDs(t.prompt)[n]
	i := slices.IndexFunc(t.events, func(e piEvent) bool { return e.Type == "tool_execution_end" && e.ToolCallID == id })
	t.p.check(i >= 0, "call %d has no result", n)
	e := t.events[i]
	return piText{t.p, fmt.Sprintf("the result of call %d (%s)", n, e.ToolName), piContent(e.Result), e.IsError, e.Result}
}

// answer returns the model's last text.
func (t piTurn) answer() piText {
	answer := piText{p: t.p, what: "the answer"}
	for _, e := range t.events {
		if e.role() == "assistant" {
			answer.text = e.text()
		}
	}
	return answer
}

// shown returns the notifications, and the messages that extensions added. It has
// failed if one was an error.
func (t piTurn) shown() piText {
	shown := piText{p: t.p, what: "what pi showed"}
	for _, e := range t.events {
		if e.Method == "notify" || e.role() == "custom" || e.Type == "extension_error" {
			shown.text += piColours.ReplaceAllString(e.text(), "") + e.Error + "\n"
			shown.isError = shown.isError || e.NotifyType == "error" || e.Type == "extension_error"
		}
	}
	return shown
}

// role says whose message an event completes, if any.
func (e piEvent) role() string {
	var message struct{ Role string }
	if e.Type == "message_end" {
		_ = json.Unmarshal(e.Message, &message)
	}
	return message.Role
}

// piText is a text from pi. Its checks can be chained.
type piText struct {
	p          *piProcess
	what, text string
	isError    bool
	// raw is the whole of a result, with its details.
	raw json.RawMessage
}

func (x piText) check(holds bool, want string) piText {
	x.p.t.Helper()
	x.p.check(holds, "want %s in %s:\n%.6000s\n", want, x.what, x.text)
	return x
}

func (x piText) ok() piText {
	x.p.t.Helper()
	return x.check(!x.isError, "no error")
}

func (x piText) failed() piText {
	x.p.t.Helper()
	return x.check(x.isError, "an error")
}

func (x piText) shows(texts ...string) piText {
	x.p.t.Helper()
	for _, text := range texts {
		x.check(strings.Contains(x.text, text), fmt.Sprintf("%q", text))
	}
	return x
}

func (x piText) omits(texts ...string) piText { //nolint:unparam // chained like the others
	x.p.t.Helper()
	for _, text := range texts {
		x.check(!strings.Contains(x.text, text), fmt.Sprintf("no %q", text))
	}
	return x
}
