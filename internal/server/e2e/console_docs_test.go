//go:build docs

package e2e

import (
	"testing"

	"github.com/paddock/paddock/internal/server/servertest"
)

// TestConsoleTimes prints the figures of docs/performance.md, and judges none of them.
func TestConsoleTimes(t *testing.T) {
	newConsole(t, servertest.Options{}).flows("transcript-times")
}

// TestConsolePicture rewrites docs/console.png.
func TestConsolePicture(t *testing.T) {
	ceiling := "[network]\nallow = ['*.example.com']\n[network.hosts]\n'registry.example.com' = '127.0.0.1'\n"
	options := servertest.Options{Config: "[defaults]\npolicy = 'ceiling.toml'\n", Files: map[string]string{"ceiling.toml": ceiling}}
	newConsole(t, options).flows("picture")
}
