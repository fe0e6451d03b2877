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

// Printed is the answer of a command that gives a reason.
type Printed struct {
	Verdict string `json:"verdict"`
	Reason  string `json:"reason"`
}

// Program returns a Config.Program that runs a command on the host. The command
// gets the question as JSON on its input, and prints allow, deny or defer, or a Printed.
func Program(runner hostcmd.Runner, args []string) func(context.Context, Inquiry) (Verdict, error) {
	return func(ctx context.Context, q Inquiry) (Verdict, error) {
		input, err := json.Marshal(struct {
			Version int    `json:"version"`
			Kind    string `json:"kind"`
			Inquiry
		}{1, "network", q})
		if err != nil {
			return Verdict{}, err
		}
		output, err := runner.Output(ctx, args, append(input, '\n'))
		if failure, ok := errors.AsType[*hostcmd.Error](err); ok && failure.Stderr != "" {
			return Verdict{}, fmt.Errorf("%w: %s", err, firstLine(failure.Stderr))
		}
		if err != nil {
			return Verdict{}, err
		}
		return readVerdict(strings.TrimSpace(string(output)))
	}
}

func readVerdict(output string) (Verdict, error) {
	var printed Printed
	if json.Unmarshal([]byte(output), &printed) != nil {
		printed = Printed{Verdict: output}
	}
	// Once, so that it is asked again, and may change its mind.
	answer, known := map[string]Answer{"allow": Once, "deny": Deny, "defer": ""}[printed.Verdict]
	if !known {
		return Verdict{}, fmt.Errorf(`it printed "%s", not allow, deny or defer`, firstLine(output))
	}
	return Verdict{answer, printed.Reason}, nil
}

func firstLine(s string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(s), "\n")
	return text.Escape(line[:min(len(line), 200)])
}
