package e2e

import (
	"testing"

	"github.com/paddock/paddock/internal/server/servertest"
)

func TestConsoleActivity(t *testing.T) {
	t.Parallel()
	port, files := pinnedSite(t, shout)
	files["ceiling.toml"] = "[network]\nallow = ['*.shop.test']\nca_files = ['ca.pem']\n[[network.rules]]\nhost = 'wiki.shop.test'\npaths = ['/open/']\n[network.hosts]\n"
	for _, name := range []string{"api.shop", "uploads.shop", "docs.shop", "tracker.shop", "wiki.shop", "closed"} {
		files["ceiling.toml"] += "'" + name + ".test' = '127.0.0.1'\n"
	}
	config := "[sessions]\napproval_timeout = '10m'\n[defaults]\npolicy = 'ceiling.toml'\n"
	newConsole(t, servertest.Options{Config: config, Files: files}).flows("activity", "SITE_PORT="+port)
}
