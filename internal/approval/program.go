package approval

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/paddock/paddock/internal/hostcmd"
	"github.com/paddock/paddock/internal/text"
)

// Program returns a Config.Program that runs a command on the host. The command
// gets the question as JSON on its input, and prints allow, deny or defer.
func Program(runner hostcmd.Runner, args []string) func(context.Context, Question) (Answer, error) {
	return func(ctx context.Context, q Question) (Answer, error) {
		input, err := json.Marshal(struct {
			Version int    `json:"version"`
			Kind    string `json:"kind"`
			Question
		}{1, "network", q})
		if err != nil {
			return "", err
		}
		output, err := runner.Output(ctx, args, append(input, '\n'))
		if failure, ok := errors.AsType[*hostcmd.Error](err); ok && failure.Stderr != "" {
			return "", fmt.Errorf("%w: %s", err, firstLine(failure.Stderr))
		}
		if err != nil {
			return "", err
		}
		switch word := strings.TrimSpace(string(output)); word {
		case "allow":
			return Once, nil // so that it is asked again, and may change its mind
		case "deny":
			return Deny, nil
		case "defer":
			return "", nil
		default:
			return "", fmt.Errorf(`it printed "%s", not allow, deny or defer`, firstLine(word))
		}
	}
}

func firstLine(s string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(s), "\n")
	return text.Escape(line[:min(len(line), 200)])
}
