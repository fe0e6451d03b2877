package model

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/server/wire"
)

func TestAnotherModelsReplyIsAdopted(t *testing.T) {
	t.Parallel()
	const odd = "functions.bash:0"
	body := func(author string) string {
		e := &exchange{info: Info{ID: "claude-own", MostOutput: 32_000, UsualEffort: "high"}, Request: Request{Messages: []Message{
			NewMessage(User, wire.Text("go")),
			{Role: Assistant, Model: author, Parts: []Part{
				{Thinking: &Thinking{Text: "hmm", Signature: "signed", Field: "reasoning"}},
				{Call: &Call{ID: odd, Name: "bash", Input: json.RawMessage("{}"), Extra: json.RawMessage(`"extra-signed"`)}},
			}},
			{Role: User, Parts: []Part{{Result: &Result{CallID: odd}}}},
		}}}
		a := &attempt{provider: &provider{}}
		data, err := json.Marshal([]object{e.messagesBody(), a.chatBody(e), a.responsesBody(e)})
		if err != nil || e.Messages[1].Parts[1].Call.ID != odd {
			t.Fatalf("the transcript has changed, or %v", err)
		}
		return string(data)
	}
	own, foreign := body("claude-own"), body("lab/other")
	for _, text := range []string{odd, "hmm", `"signed"`, "extra-signed", "budget_tokens"} {
		if !strings.Contains(own, text) || strings.Contains(foreign, text) {
			t.Errorf("%s must be in\n%s\nand not in\n%s", text, own, foreign)
		}
	}
	_, id, _ := strings.Cut(foreign, `"id":"`)
	if id, _, _ = strings.Cut(id, `"`); !plainID.MatchString(id) || strings.Count(foreign, id) != 6 {
		t.Errorf("each call and its result must have the ID %s:\n%s", id, foreign)
	}
}
