//go:build linux

package main

import (
	"cmp"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/paddock/paddock"
)

// measureGrep compares a call of the grep tool with ripgrep outside a sandbox, on a
// copy of Go's source, and fails unless both find the same lines.
func measureGrep(l *lab) ([]line, error) {
	const literal = "ErrUnexpectedEOF"
	result := line{what: "`grep` for a literal in Go's source", peer: "`rg --hidden`", unit: "ms"}
	if _, err := exec.LookPath("rg"); err != nil {
		result.absent = errMissing
		return []line{result.atMost(2)}, nil
	}
	goroot, rootErr := output(exec.CommandContext(l.ctx, "go", "env", "GOROOT"))
	// Ripgrep reads .gitignore only in a repository.
	dir, err := l.repository("grep")
	if err := cmp.Or(rootErr, err); err != nil {
		return nil, err
	}
	copying := l.command(dir, "sh", "-c", `cp -R "$0/src/." . && chmod -R u+w . && sync -f .`, goroot)
	if _, err := output(copying); err != nil {
		return nil, err
	}
	policy, err := paddock.LoadPolicy(paddock.PolicyOptions{Workspace: dir, Environ: copying.Env})
	if err != nil {
		return nil, err
	}
	box, err := paddock.Start(l.ctx, policy, paddock.WithBinary(l.paddock))
	if err != nil {
		return nil, err
	}
	defer box.Close()

	rg := []string{"rg", "--hidden", "--glob=!.git", "--line-number", literal}
	want, err := output(l.command(dir, rg...))
	if err != nil {
		return nil, err
	}
	got, err := l.medians(30, func() (float64, error) {
		began := time.Now()
		found, err := box.Call(l.ctx, "grep", map[string]any{"pattern": literal, "limit": 10_000, "max_output_chars": 200_000})
		took := millisecondsSince(began)
		if err == nil && !slices.Equal(sortedLines(found.Text), sortedLines(want)) {
			err = fmt.Errorf("grep and ripgrep differ: %d lines and %d, starting %.200q", len(sortedLines(found.Text)), len(sortedLines(want)), found.Text)
		}
		return took, err
	}, l.timed(dir, rg...))
	if err != nil {
		return nil, err
	}
	result.ours, result.theirs = got[0], got[1]
	return []line{result.atMost(2)}, nil
}

func sortedLines(text string) []string {
	return slices.Sorted(strings.SplitSeq(strings.TrimSpace(text), "\n"))
}
