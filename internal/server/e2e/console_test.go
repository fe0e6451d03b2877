package e2e

import (
	"cmp"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/paddock/paddock/internal/scripted"
	"github.com/paddock/paddock/internal/server/servertest"
)

const consoleSource = "../console/web"

// consoleRig is a server with a scripted model, for flows in a browser.
type consoleRig struct {
	*rig
	model          *scripted.Chat
	node, chromium string
}

func newConsole(t *testing.T, options servertest.Options) *consoleRig {
	t.Helper()
	needSandboxes(t)
	chromium, err := exec.LookPath("chromium")
	if err != nil {
		t.Skip("chromium is not on PATH")
	}
	node := filepath.Join(cmp.Or(os.Getenv("PADDOCK_TOOLS"), "/opt/paddock-ci"), "node22", "bin", "node")
	if _, err := os.Stat(node); err != nil {
		t.Skip("Node 22 is not installed; run .ci/agents")
	}
	if _, err := os.Stat(filepath.Join(consoleSource, "node_modules", "playwright-core")); err != nil {
		t.Skip("the console's packages are not installed; run make console")
	}
	model := scriptedModel(t)
	options.Env = append([]string{"ANTHROPIC_BASE_URL=" + model.AnthropicURL, "ANTHROPIC_API_KEY=" + providerKey}, options.Env...)
	return &consoleRig{serve(t, options), model, node, chromium}
}

// flows runs web/flows/NAME.test.ts, with more variables.
func (c *consoleRig) flows(name string, env ...string) {
	c.t.Helper()
	control := httptest.NewServer(http.HandlerFunc(c.control))
	defer control.Close()
	home, err := os.MkdirTemp(scratch, "") // short, for Chromium's socket
	must(c.t, err)
	defer removeAll(home)
	args := []string{"--experimental-strip-types", "--no-warnings", "--test-reporter=spec"}
	if only := os.Getenv("PADDOCK_TEST_FLOWS"); only != "" {
		args = append(args, "--test-name-pattern="+only)
	}
	node := exec.CommandContext(c.t.Context(), c.node, append(args, filepath.Join("flows", name+".test.ts"))...)
	node.Dir, node.Env = consoleSource, append([]string{
		"HOME=" + home, "TMPDIR=" + home, "PATH=/usr/bin:/bin", "CHROMIUM=" + c.chromium, "SCREENSHOTS=" + os.Getenv("PADDOCK_TEST_SCREENSHOTS"),
		"SERVER_URL=" + c.URL, "CONTROL_URL=" + control.URL, "ADMIN_KEY=" + c.Key, "MEMBER_KEY=" + c.key("default", "member"),
		"READER_KEY=" + c.key("default", "read-only"), "STRANGER_KEY=" + c.key("other", "admin"),
	}, env...)
	out, err := node.CombinedOutput()
	if c.t.Logf("%s", out); err != nil || !regexp.MustCompile(`pass [1-9]`).Match(out) {
		c.t.Errorf("the flows have failed, or none has run: %v", err)
	}
}

// control does for a flow what only this side can.
func (c *consoleRig) control(out http.ResponseWriter, in *http.Request) {
	var (
		answer string
		err    error
	)
	switch in.URL.Path {
	case "/open":
		c.model.Open(in.FormValue("gate"))
	case "/kill":
		c.Kill()
	case "/start":
		err = c.Start()
	case "/auth":
		_, err = c.Run("auth", "set", "anthropic", providerKey)
	case "/key":
		answer, err = c.NewKey(in.FormValue("workspace"), in.FormValue("role"))
	default:
		err = os.ErrNotExist
	}
	if err != nil {
		http.Error(out, err.Error(), http.StatusInternalServerError)
	}
	_, _ = io.WriteString(out, answer)
}
