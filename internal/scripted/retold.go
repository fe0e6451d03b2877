package scripted

import (
	"encoding/json"
	"strings"
)

// unfold reads a conversation that paddockd has retold to a new harness, in one user's message, as the
// messages that it stands for. So a script goes on from where it was, as a model would.
func unfold(messages []Message) (all []Message) {
	for _, message := range messages {
		if message.Role != "user" || !strings.Contains(message.Text, "\n{\"from\":") {
			all = append(all, message)
			continue
		}
		for line := range strings.Lines(message.Text) {
			told := struct{ From, Tool, Text string }{From: "user", Text: line}
			_ = json.Unmarshal([]byte(line), &told) // any other line is the user's
			if last := len(all) - 1; told.From != "assistant" || last < 0 || all[last].Role != "assistant" {
				all = append(all, Message{Role: told.From, Text: told.Text})
			}
		}
	}
	return all
}
