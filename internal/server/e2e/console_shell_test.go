package e2e

import (
	"testing"

	"github.com/paddock/paddock/internal/server/servertest"
)

// TestConsoleShell starts with no credential for a model, as a first visit may.
func TestConsoleShell(t *testing.T) {
	t.Parallel()
	newConsole(t, servertest.Options{Env: []string{"ANTHROPIC_API_KEY="}}).flows("shell")
}
