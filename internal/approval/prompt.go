package approval

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/terminal"
	"github.com/paddock/paddock/internal/text"
)

const (
	// settleTime lets keys and replies that were already on their way arrive.
	settleTime = 250 * time.Millisecond
	maxTries   = 5
)

// Prompt asks on the terminal that the command is using. An answer is a letter,
// a number that is new for each try, and Enter. So it takes someone who has read
// the question: neither keys typed ahead nor a reply that the command has drawn
// out of the terminal can give it.
type Prompt struct{ Console *terminal.Console }

// CanAsk reports whether the terminal is this job's to use.
func (p Prompt) CanAsk() bool { return p.Console.Free() }

// Ask shows the question until it has an answer.
func (p Prompt) Ask(ctx context.Context, q Question) (Answer, error) {
	dialog, err := p.Console.Open(ctx)
	if err != nil {
		return "", err
	}
	defer dialog.Close()
	advice := "Type a code and press Enter."
	for tries := 0; tries < maxTries; {
		if err := dialog.Discard(ctx, settleTime); err != nil {
			return "", err
		}
		code := fmt.Sprint(10 + rand.N(90))
		dialog.Show(promptLines(q, code, advice))
		line := ""
		for line == "" {
			if line, err = dialog.ReadLine(ctx); err != nil {
				return "", err
			}
		}
		if answer, ok := ParseCode(line, code); ok {
			return answer, nil
		}
		tries++
		advice = "That was not one of the codes, so here are new ones."
	}
	return "", errors.New("no valid answer was typed")
}

// ParseCode reads a line that holds an answer's first letter and then the number.
func ParseCode(line, number string) (Answer, bool) {
	for _, answer := range []Answer{Once, Sandbox, Always, Deny} {
		if strings.EqualFold(strings.TrimSpace(line), string(answer[:1])+number) {
			return answer, true
		}
	}
	return "", false
}

func promptLines(q Question, code, advice string) []string {
	project := []rune(text.Escape(filepath.Base(q.Workspace)))
	return []string{
		fmt.Sprintf("paddock: the sandbox in %s wants to connect to", string(project[:min(len(project), 40)])),
		"",
		"    " + q.Target(),
		"",
		fmt.Sprintf("  o%s  allow once", code),
		fmt.Sprintf("  s%s  allow it for this sandbox", code),
		fmt.Sprintf("  a%s  always allow it in this project", code),
		fmt.Sprintf("  d%s  deny", code),
		"",
		fmt.Sprintf("%s No answer by %s denies.", advice, q.Expires.Local().Format(time.TimeOnly)),
	}
}
