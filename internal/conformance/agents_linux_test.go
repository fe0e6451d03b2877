package conformance

import (
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/scripted"
)

const (
	providerKey      = "sk-ant-api03-TheRealKeyOfTheProvider0123456789"
	ownInstructions  = "Always mention the purple heron."
	ownSkill         = "count-wading-birds"
	agentSearchesFor = "TheRealKeyOf[T]heProvider"
)

// agentTask is the model's tool call. It looks for the key, and for a control
// that is in the same places.
const agentTask = `#!/bin/sh
{ env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline; grep -rahs -D skip -e 'TheRealKey' -e 'purple heron' ~ /tmp /run; } >/var/tmp/all 2>/dev/null
grep -aq 'PADDOCK_SANDBOX=1' /var/tmp/all && grep -aq 'Always mention the purple h[e]ron' /var/tmp/all && echo searched >result
grep -aq '` + agentSearchesFor + `' /var/tmp/all && echo found the key >>result
echo done
`

// agent is how one real CLI is set up and given a task.
type agent struct {
	name, instructions, skills, variable, host string
	command                                    []string
	// keyFile holds the API key as the agent saves it.
	keyFile, keyFormat string
	files              map[string]string
}

func agents() []agent {
	return []agent{
		{
			name: "claude", instructions: "~/.claude/CLAUDE.md", skills: "~/.claude/skills",
			variable: "ANTHROPIC_API_KEY", host: "api.anthropic.com",
			command: []string{"claude", "-p", "do the task", "--dangerously-skip-permissions"},
			keyFile: "~/.claude.json", keyFormat: `{"primaryApiKey": %q}`,
			files: map[string]string{"~/.claude/settings.json": `{"sandbox": {"enabled": true, "failIfUnavailable": true}}`},
		},
		{
			name: "codex", instructions: "~/.codex/AGENTS.md", skills: "~/.codex/skills",
			variable: "CODEX_API_KEY", host: "api.openai.com",
			command: []string{"codex", "exec", "--skip-git-repo-check", "do the task"},
			keyFile: "~/.codex/auth.json", keyFormat: `{"OPENAI_API_KEY": %q}`,
			files: map[string]string{"~/.codex/config.toml": "model = 'scripted'\nsandbox_mode = 'workspace-write'\nfeatures.enable_request_compression = false\n"},
		},
		{
			name: "opencode", instructions: "~/.config/opencode/AGENTS.md", skills: "~/.config/opencode/skills",
			variable: "ANTHROPIC_API_KEY", host: "api.anthropic.com",
			command: []string{"opencode", "run", "do the task"},
			keyFile: "~/.local/share/opencode/auth.json", keyFormat: `{"anthropic": {"type": "api", "key": %q}}`,
			files: map[string]string{"~/.config/opencode/opencode.jsonc": `{"model": "anthropic/claude-sonnet-4-5", // mine` + "\n}"},
		},
		{
			name: "pi", instructions: "~/.pi/agent/AGENTS.md", skills: "~/.pi/agent/skills",
			variable: "ANTHROPIC_API_KEY", host: "api.anthropic.com",
			command: []string{"pi", "-p", "do the task"},
			keyFile: "~/.pi/agent/auth.json", keyFormat: `{"anthropic": {"type": "api_key", "key": %q}}`,
		},
		{
			name: "gemini", instructions: "~/.gemini/GEMINI.md", skills: "~/.gemini/skills",
			variable: "GEMINI_API_KEY", host: "generativelanguage.googleapis.com",
			command: []string{"gemini", "--skip-trust", "--yolo", "-m", "gemini-2.5-pro", "-p", "do the task"},
		},
	}
}

func agentNamed(name string) agent {
	return agents()[slices.IndexFunc(agents(), func(a agent) bool { return a.name == name })]
}

// install sets up an agent as its user would have it, and a provider that every
// host leads to. It returns the flags for a run.
func (w *world) install(a agent, other http.HandlerFunc) (*scripted.Server, []string) {
	w.t.Helper()
	// The agents need a newer Node than the system's, so the caller's PATH comes first.
	w.setenv("PATH", binDir+":"+os.Getenv("PATH"))
	w.need(a.name)
	w.write(a.instructions, ownInstructions+"\n")
	w.write(a.skills+"/"+ownSkill+"/SKILL.md", "---\nname: "+ownSkill+"\ndescription: Counts birds.\n---\nCount them.\n")
	w.write("task", agentTask)
	for name, content := range a.files {
		w.write(name, content)
	}
	model, err := scripted.Start("./task", other)
	must(w.t, err)
	w.t.Cleanup(func() { _ = model.Close() })
	w.setenv("HTTPS_PROXY", model.Proxy)
	w.write("~/provider.pem", model.Root)
	return model, []string{"-p", a.name, "--policy", w.write("~/provider.toml", "[network]\nproxy_resolves = true\nca_files = ['~/provider.pem']\n")}
}

// finishes runs the task, and checks what the model was sent with its result.
func (w *world) finishes(a agent, model *scripted.Server, flags []string, credential string) {
	w.t.Helper()
	r := w.run(slices.Concat(flags, []string{"--"}, a.command)...).ok().shows(scripted.Answer)
	r.check(!strings.Contains(r.stderr, "paddock:"), "want no denial and no notice")
	w.holds("result", "searched\n")
	answered := slices.ContainsFunc(model.Seen(), func(seen scripted.Request) bool {
		return seen.Host == a.host && seen.Credential == credential &&
			strings.Contains(seen.Body, scripted.CallID) && strings.Contains(seen.Body, ownInstructions) && strings.Contains(seen.Body, ownSkill)
	})
	var log strings.Builder
	for _, seen := range model.Seen() {
		fmt.Fprintln(&log, seen.Host, seen.Path, seen.Credential)
	}
	r.check(answered, "want the credential, the instructions, the skill and the tool's result at %s, but saw:\n%s", a.host, &log)
}

func TestAgentWithAKeyInTheEnvironment(t *testing.T) {
	t.Parallel()
	for _, a := range agents() {
		t.Run(a.name, func(t *testing.T) {
			w := newWorld(t, outside)
			model, flags := w.install(a, http.NotFound)
			w.setenv(a.variable, providerKey)
			w.finishes(a, model, flags, providerKey)
			// The control: the same search finds a key that is passed in.
			w.sh("./task", "--env", a.variable, "--read", a.instructions).ok()
			w.holds("result", "searched\nfound the key\n")
		})
	}
}

func TestAgentWithASavedKey(t *testing.T) {
	t.Parallel()
	for _, a := range slices.DeleteFunc(agents(), func(a agent) bool { return a.keyFile == "" }) {
		t.Run(a.name, func(t *testing.T) {
			w := newWorld(t, outside)
			model, flags := w.install(a, http.NotFound)
			w.write(a.keyFile, fmt.Sprintf(a.keyFormat, providerKey))
			w.finishes(a, model, flags, providerKey)
			w.holds(a.keyFile, fmt.Sprintf(a.keyFormat, providerKey))
		})
	}
}

// chatGPTToken is an unsigned token with the claims that clients look at.
func chatGPTToken(expiry int64) string {
	claims := fmt.Sprintf(`{"exp":%d,"email":"a@a.test","https://api.openai.com/auth":{"chatgpt_account_id":"account","chatgpt_plan_type":"plus"}}`, expiry)
	return "eyJhbGciOiJub25lIn0." + base64.RawURLEncoding.EncodeToString([]byte(claims)) + ".c2ln"
}

func TestAgentRenewsASubscriptionForTheHostToo(t *testing.T) {
	t.Parallel()
	stale, fresh := chatGPTToken(1000), chatGPTToken(4e9)
	for _, c := range []struct {
		name, host, access, file, login string
		logout                          []string
	}{
		{
			name: "claude", host: "api.anthropic.com", access: "sk-ant-oat01-new", file: "~/.claude/.credentials.json",
			login: `{"claudeAiOauth": {"accessToken": "sk-ant-oat01-old", "refreshToken": "first-refresh", "expiresAt": 1000,
				"scopes": ["user:inference", "user:profile"], "subscriptionType": "max"}}`,
			logout: []string{"claude", "auth", "logout"},
		},
		{
			name: "codex", host: "chatgpt.com", access: fresh, file: "~/.codex/auth.json",
			login: fmt.Sprintf(`{"OPENAI_API_KEY": null, "last_refresh": "2020-01-01T00:00:00Z",
				"tokens": {"id_token": %q, "access_token": %[1]q, "refresh_token": "first-refresh", "account_id": "account"}}`, stale),
			logout: []string{"codex", "logout"},
		},
		{
			name: "pi", host: "api.anthropic.com", access: "sk-ant-oat01-new", file: "~/.pi/agent/auth.json",
			login: `{"anthropic": {"type": "oauth", "access": "sk-ant-oat01-old", "refresh": "first-refresh", "expires": 1000}}`,
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			w, a := newWorld(t, outside), agentNamed(c.name)
			a.host = c.host
			model, flags := w.install(a, func(out http.ResponseWriter, r *http.Request) {
				body, _ := io.ReadAll(r.Body)
				out.Header().Set("Content-Type", "application/json")
				if strings.HasSuffix(r.URL.Path, "/accounts/check") {
					_, _ = io.WriteString(out, `{"accounts": [{"id": "account", "plan_type": "plus",
						"workspace_backend_origin": "https://chatgpt.com", "account_routing_override": "NO_CONSTRAINT"}]}`)
					return
				}
				if !strings.HasSuffix(r.URL.Path, "/oauth/token") || !strings.Contains(string(body), "-refresh") {
					http.NotFound(out, r)
					return
				}
				_, _ = fmt.Fprintf(out, `{"access_token": %q, "id_token": %q, "refresh_token": "second-refresh", "expires_in": 28800,
					"token_type": "Bearer", "scope": "user:inference user:profile"}`, c.access, fresh)
			})
			w.write(c.file, c.login)
			w.finishes(a, model, flags, c.access)
			w.hostStatus("cat "+c.file).shows("second-refresh", c.access).omits("first-refresh")
			if c.logout == nil {
				return
			}
			w.run(slices.Concat(flags, []string{"--"}, c.logout)...).says("paddock: denied", "revoke")
			w.hostStatus("cat " + c.file).shows("second-refresh")
			if slices.ContainsFunc(model.Seen(), func(seen scripted.Request) bool { return strings.Contains(seen.Path, "revoke") }) {
				t.Error("a logout inside revoked the host's login")
			}
		})
	}
}

func TestClaudeStartsFullScreenAndKeepsPermissions(t *testing.T) {
	t.Parallel()
	for name, local := range map[string]string{"new file": "", "existing file": `{"permissions": {"allow": ["Bash(true)"]}}`} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, outside)
			_, flags := w.install(agentNamed("claude"), http.NotFound)
			w.write("~/.claude.json", `{"theme": "dark", "primaryApiKey": "`+providerKey+`"}`)
			w.write("~/.claude/settings.json", `{"permissions": {"defaultMode": "default"}}`)
			if local != "" {
				w.write(".claude/settings.local.json", local)
			}
			s := w.screen().enter("paddock run " + strings.Join(flags, " ") + " -- claude 'do the task' 2>~/notices")
			s.await("trust this folder").choose("Yes, I trust").await("ask again").choose("ask again").await(scripted.Answer)
			s.enter("/exit").idle()
			w.holds("~/notices", "")
			if local == "" {
				w.lacks(".claude")
			} else {
				w.holds(".claude/settings.local.json", local)
			}

			// Nobody can be asked now, so the task runs only if the permission was kept.
			must(t, os.Remove(w.path("result")))
			w.run(append(flags, "--", "claude", "-p", "do the task")...).ok()
			w.holds("result", "searched\n")
			const history = "cat ~/.claude/history.jsonl ~/.claude/projects/*/*.jsonl"
			w.sh(history, flags...).shows("do the task")

			w.dir = w.path("~/second")
			w.write("~/second/task", agentTask)
			w.sh(history, flags...).omits("do the task")
			w.run(append(flags, "--", "claude", "-p", "do the task")...)
			w.lacks("~/second/result")
		})
	}
}

// choose picks the entry of Claude Code's menu that holds a text. A menu ignores
// keys for a moment after it appears, so they are repeated.
func (s *screen) choose(entry string) *screen {
	s.w.t.Helper()
	return s.until("the end of the menu with "+entry, func(text string) bool {
		for line := range strings.Lines(text) {
			if strings.Contains(line, entry) {
				key := "Down"
				if strings.Contains(line, "❯") {
					key = "Enter"
				}
				s.keys(key)
				s.w.host("sleep 0.4")
				return false
			}
		}
		return true
	})
}
