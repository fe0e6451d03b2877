// Package testkit holds what the rigs of many packages' tests need.
package testkit

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// Eventually waits for something of which no event tells. Its limit is for hangs, and far from honest work.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	Poll(t, 2*time.Minute, 10*time.Millisecond, what, holds)
}

// Poll is Eventually with a limit and a pace of the caller's.
func Poll(t testing.TB, limit, pause time.Duration, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(limit); !holds(); time.Sleep(pause) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// Program builds paddock or paddockd into dir, unless PADDOCK_TEST_BIN or PADDOCKD_TEST_BIN names it.
func Program(dir, name string) (path string, err error) {
	if path = os.Getenv(strings.ToUpper(name) + "_TEST_BIN"); path != "" {
		return path, nil
	}
	path = filepath.Join(dir, name)
	// Without debugging information it links in half the time.
	build := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-w", "-o", path, "github.com/paddock/paddock/cmd/"+name)
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("cannot build %s: %w\n%s", name, err, out)
	}
	return path, nil
}
