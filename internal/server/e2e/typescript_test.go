package e2e

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/paddock/paddock/internal/server/servertest"
)

// TestTypeScriptSDK runs the tests in typescript/, with the Node and the SDK that .ci/agents installs.
func TestTypeScriptSDK(t *testing.T) {
	t.Parallel()
	needSandboxes(t)
	tools := cmp.Or(os.Getenv("PADDOCK_TOOLS"), "/opt/paddock-ci")
	modules := filepath.Join(tools, "agents", "sdk", "node_modules")
	if _, err := os.Stat(modules); err != nil {
		t.Skip("the TypeScript SDK is not installed; run .ci/agents")
	}
	dir := t.TempDir()
	must(t, os.Symlink(modules, filepath.Join(dir, "node_modules")))
	sources, _ := filepath.Glob("typescript/*.*")
	for _, source := range sources {
		data, err := os.ReadFile(source)
		must(t, err)
		must(t, os.WriteFile(filepath.Join(dir, filepath.Base(source)), data, 0o600))
	}
	r := serveScripted(t, servertest.Options{
		Config: "[defaults]\npolicy = \"ceiling.toml\"\n",
		Files:  map[string]string{"ceiling.toml": "[network]\nallow = [\"a.test\"]\nhosts = { \"a.test\" = \"127.0.0.1\" }\n"},
	})
	node := exec.CommandContext(t.Context(), filepath.Join(tools, "node22", "bin", "node"),
		"--experimental-strip-types", "--test", "--test-concurrency=1", "--test-timeout=300000", "--test-reporter=spec")
	node.Dir, node.Env = dir, []string{
		"SERVER_URL=" + r.URL, "SERVER_KEY=" + r.Key, "READER_KEY=" + r.key("default", "read-only"), "STRANGER_KEY=" + r.key("other", "admin"),
		"SITE_URL=" + strings.Replace(guardedSite(t), "127.0.0.1", "a.test", 1),
	}
	out, err := node.CombinedOutput()
	if t.Logf("%s", out); err != nil || !regexp.MustCompile(`pass [1-9]\d`).Match(out) {
		t.Errorf("node has failed, or run too few tests: %v", err)
	}
	r.wantNoCopy("secret-static", "secret-refresh", "secret-renewed", "secret-variable", providerKey)
}

// guardedSite has a token endpoint, and at each other /NAME an MCP server that wants the token secret-NAME.
func guardedSite(t *testing.T) string {
	door := mcp.NewServer(&mcp.Implementation{Name: "door"}, nil)
	mcp.AddTool(door, &mcp.Tool{Name: "knock"}, func(context.Context, *mcp.CallToolRequest, struct{}) (*mcp.CallToolResult, any, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "come in"}}}, nil, nil
	})
	tools := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return door }, &mcp.StreamableHTTPOptions{Stateless: true, DisableLocalhostProtection: true})
	site := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/token" && r.FormValue("refresh_token") == "secret-refresh":
			out.Header().Set("Content-Type", "application/json")
			_, _ = io.WriteString(out, `{"access_token": "secret-renewed", "token_type": "Bearer", "expires_in": 3600}`)
		case r.Header.Get("Authorization") == "Bearer secret-"+r.URL.Path[1:]:
			tools.ServeHTTP(out, r)
		default:
			out.WriteHeader(http.StatusUnauthorized)
		}
	}))
	t.Cleanup(site.Close)
	return site.URL
}
