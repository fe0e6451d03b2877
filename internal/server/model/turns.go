package model

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/server/wire"
)

// nothing stands in where providers refuse what is empty.
const nothing = "(empty)"

// round is what a model is told, and then its reply. The last round has no reply.
type round struct {
	results []Result
	user    []wire.Block
	system  []string
	reply   []Part
}

// rounds puts a transcript in the one order that every provider takes. What
// comes later never changes a round that has a reply, so that it stays cached.
func (e *exchange) rounds() []*round {
	rounds := []*round{{}}
	for _, message := range e.adopted() {
		last := rounds[len(rounds)-1]
		if last.reply != nil {
			last = &round{}
			rounds = append(rounds, last)
		}
		if message.Role == Assistant {
			last.reply = e.replied(message)
			continue
		}
		for _, part := range message.Parts {
			switch {
			case part.Result != nil:
				last.results = append(last.results, filled(*part.Result))
			case part.Block == nil || blank(*part.Block):
			case message.Role == System:
				last.system = append(last.system, part.Block.Text)
			default:
				last.user = append(last.user, *part.Block)
			}
		}
	}
	if rounds[len(rounds)-1].reply != nil {
		rounds = append(rounds, &round{})
	}
	for _, r := range rounds {
		if r.results == nil && r.user == nil {
			r.user = []wire.Block{wire.Text(nothing)}
		}
	}
	return rounds
}

func (e *exchange) replied(message Message) (parts []Part) {
	said := 0
	for _, part := range message.Parts {
		if part.Thinking != nil && message.Model == e.info.ID {
			parts = append(parts, part)
		} else if part.Call != nil || part.Block != nil && !blank(*part.Block) {
			parts = append(parts, part)
			said = len(parts)
		}
	}
	if said == 0 {
		return nil
	}
	return parts[:said] // thinking that has led to nothing is refused
}

func blank(block wire.Block) bool { return block.Type == "text" && strings.TrimSpace(block.Text) == "" }

func filled(result Result) Result {
	if result.Content = slices.DeleteFunc(slices.Clone(result.Content), blank); len(result.Content) == 0 && result.IsError {
		result.Content = []wire.Block{wire.Text(nothing)}
	}
	return result
}

// wholeSystem is the system prompt for a model that takes no system message later on.
func (e *exchange) wholeSystem(rounds []*round) string {
	texts := []string{e.System}
	for _, r := range rounds {
		texts = append(texts, r.system...)
	}
	return strings.TrimPrefix(strings.Join(texts, "\n\n"), "\n\n")
}

// sourceOf is for an image or a document.
func sourceOf(block wire.Block) (source wire.Source) {
	_ = json.Unmarshal(block.Source, &source) // it was checked when it came in
	return source
}

// AsText returns a text, a search result or a document of plain text.
func AsText(block wire.Block) (string, bool) {
	var heading, body string
	switch block.Type {
	case "text":
		return block.Text, true
	case "search_result":
		heading = fmt.Sprintf("Search result %q from %s", block.Title, block.Source)
		for _, inner := range block.Content {
			body += "\n" + inner.Text
		}
		return heading + body, true
	case "document":
		if source := sourceOf(block); source.Type == "text" {
			return strings.TrimSpace(fmt.Sprintf("Document %q %s", block.Title, block.Context)) + "\n" + source.Data, true
		}
	}
	return "", false
}
