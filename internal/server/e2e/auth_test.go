package e2e

import (
	"bufio"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/anthropics/anthropic-sdk-go"
	"github.com/creack/pty"

	"github.com/paddock/paddock/internal/server/servertest"
)

func TestARunningServerFollowsAuth(t *testing.T) {
	t.Parallel()
	r := serve(t, servertest.Options{Env: []string{"ANTHROPIC_BASE_URL=" + scriptedModel(t).AnthropicURL, "TEAM_KEY=sk-hidden-team"}})
	want := func(status int, text, source string) {
		t.Helper()
		wantStatus(t, r.do(r.Key, "POST", "/v1/agents", `{"name":"a","model":"claude-opus-5"}`), status, text)
		out, err := r.Run("auth", "status")
		if must(t, err); !strings.Contains(strings.Split(out, "\n")[1], source) || strings.Contains(out, "hidden") {
			t.Errorf("want %q, and no key, in:\n%s", source, out)
		}
	}
	auth := func(args ...string) {
		t.Helper()
		_, err := r.Run(append([]string{"auth"}, args...)...)
		must(t, err)
	}
	want(400, "paddockd auth set anthropic", "none")
	wantInJSON(t, r.ok("GET", "/v1/models", ""), `"data":[]`)

	piped := r.Command("auth", "set", "anthropic", "--data", r.Data)
	piped.Stdin = strings.NewReader("\ufeffsk-hidden-piped\r\n")
	must(t, piped.Run())
	want(200, "agent_", "stored, a literal")
	seen := map[string]bool{}
	pages := r.client.Models.ListAutoPaging(t.Context(), anthropic.ModelListParams{Limit: anthropic.Int(3)})
	for pages.Next() {
		seen[pages.Current().ID] = true
	}
	if must(t, pages.Err()); !seen["claude-fable-5"] || !seen["claude-sonnet-5-5"] {
		t.Errorf("got %v", seen)
	}
	wantStatus(t, r.do(r.Key, "GET", "/v1/models/claude-opus-9", ""), 404, "unknown")

	auth("set", "anthropic", "${TEAM_KEY}")
	want(200, "agent_", "from variables")
	auth("set", "anthropic", "sk$hidden")
	want(400, "unset", "unset")
	auth("set", "anthropic", "sk-hidden-other", "--base-url", "https://a.test")
	want(400, "another base URL", "another base URL")

	// One who may run auth with a config of their own has not thereby allowed the server anything.
	ran := filepath.Join(r.Dir, "ran")
	command := "!touch " + ran + "; echo sk-hidden-printed"
	r.wantRefusal("allow_commands", "auth", "set", "anthropic", command)
	r.Config = "[models]\nallow_commands = true\n"
	auth("set", "anthropic", command)
	r.Config = ""
	want(400, "allow_commands", "a command")
	if _, err := os.Stat(ran); err == nil {
		t.Error("a command has run without being allowed")
	}
	must(t, r.Stop())
	r.Config = "[models]\nallow_commands = true\n"
	r.start()
	want(200, "agent_", "ready")

	auth("remove", "anthropic")
	want(400, "paddockd auth set anthropic", "none")
	r.wantRefusal("no credential is stored", "auth", "remove", "anthropic")
	r.wantRefusal("no such provider", "auth", "set", "sk-hidden-misplaced")
	r.wantRefusal("it is empty", "auth", "set", "anthropic")
	r.wantRefusal("--base-url", "auth", "set", "vllm", "sk-hidden-vllm")
	r.wantNoCopy("sk-hidden")
}

func TestAuthDoesNotShowWhatIsTyped(t *testing.T) {
	t.Parallel()
	r := prepare(t, servertest.Options{})
	cmd := r.Command("auth", "set", "openai", "--data", r.Data)
	terminal, err := pty.Start(cmd)
	must(t, err)
	defer terminal.Close()
	screen := bufio.NewReader(terminal)
	_, err = screen.ReadString(':')
	must(t, err)
	_, err = terminal.WriteString("sk-typed\r")
	must(t, err)
	shown, _ := io.ReadAll(screen) // a terminal ends with an error
	must(t, cmd.Wait())
	stored, err := os.ReadFile(filepath.Join(r.Data, "auth.json"))
	if must(t, err); strings.Contains(string(shown), "sk-typed") || !strings.Contains(string(stored), `"sk-typed"`) {
		t.Errorf("it has shown %q, and stored %s", shown, stored)
	}
}
