package e2e

import (
	"testing"

	"github.com/paddock/paddock/internal/server/servertest"
)

func TestConsoleManage(t *testing.T) {
	t.Parallel()
	newConsole(t, servertest.Options{
		Config: "[workspaces.lab]\npolicy = \"lab.toml\"\nstorage_mib = 1\nspending_cap_usd = 50\n",
		Files:  map[string]string{"lab.toml": "[network]\nallow = [\"git.corp.example:443\", \"pypi.org:443\"]\n"},
	}).flows("manage")
}
