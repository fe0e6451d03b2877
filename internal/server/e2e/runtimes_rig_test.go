package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/scripted"
	"github.com/paddock/paddock/internal/server/servertest"
)

// realKey is the real one, which no sandbox may see.
const realKey = "sk-real-0f3a9c51e7d24b68"

// outsideHarness is a real one, with the names that it gives its tools.
type outsideHarness struct {
	name, program, runtime, model string
	shell                         func(command string) scripted.Step
	// write is nil if it writes files through its shell.
	write func(path, content string) scripted.Step
}

func writesWith(tool, field string) func(path, content string) scripted.Step {
	return func(path, content string) scripted.Step {
		return scripted.Call(tool, scripted.Args{field: path, "content": content})
	}
}

// plainOpenCode is OpenCode as any ACP agent, with only what its user would set to work offline. No variable keeps it
// from fetching its plugin library, so that is made to look installed.
const plainOpenCode = `export OPENCODE_DISABLE_AUTOUPDATE=1 OPENCODE_DISABLE_MODELS_FETCH=1 OPENCODE_DISABLE_DEFAULT_PLUGINS=1 OPENCODE_PURE=1
export XDG_CONFIG_HOME=/tmp/config; mkdir -p /tmp/config/opencode/node_modules
echo '{"packages":{"":{"dependencies":{"@opencode-ai/plugin":"*"}}}}' >/tmp/config/opencode/package-lock.json
export OPENCODE_CONFIG_CONTENT='{"model":"own/{env:PADDOCK_MODEL}","permission":{"bash":"ask","external_directory":"allow"},"agent":{"title":{"disable":true}},"snapshot":false,
"provider":{"own":{"npm":"@ai-sdk/anthropic","options":{"baseURL":"{env:PADDOCK_MODEL_URL}/v1","apiKey":"{env:PADDOCK_MODEL_KEY}"},"models":{"{env:PADDOCK_MODEL}":{}}}}}'
exec opencode acp`

func acpRuntime(command ...string) string {
	list, _ := json.Marshal(command) // they are strings
	return fmt.Sprintf(`{"type":"acp","command":%s,"project_settings":true}`, list)
}

var (
	claudeCode = outsideHarness{
		"claude-code", "claude", `"claude-code"`, stageModel,
		func(command string) scripted.Step { return scripted.Call("Bash", scripted.Args{"command": command}) }, writesWith("Write", "file_path"),
	}
	codex = outsideHarness{
		"codex", "codex", `"codex"`, "openai/stage",
		func(command string) scripted.Step {
			return scripted.Call("exec_command", scripted.Args{"cmd": command, "yield_time_ms": 120_000})
		}, nil,
	}
	openCode = outsideHarness{"opencode", "opencode", `"opencode"`, stageModel, scripted.Bash, writesWith("write", "filePath")}
	piAgent  = outsideHarness{"pi", "pi", `"pi"`, stageModel, scripted.Bash, writesWith("write", "path")}
	anyACP   = outsideHarness{"acp", "opencode", acpRuntime("sh", "-c", plainOpenCode), stageModel, scripted.Bash, writesWith("write", "filePath")}
)

// installed returns the directories that hold the harnesses and Node, and the PATH that finds them.
func installed() (dirs, path []string) {
	for _, program := range []string{"node", "claude", "codex", "opencode", "pi"} {
		found, err := exec.LookPath(program)
		if err != nil {
			continue
		}
		path = append(path, filepath.Dir(found))
		file, _ := filepath.EvalSymlinks(found) // it has just been found
		if before, _, npm := strings.Cut(file, "/node_modules/"); npm {
			dirs = append(dirs, before+"/node_modules")
		} else {
			dirs = append(dirs, strings.TrimSuffix(filepath.Dir(file), "/bin"))
		}
		dirs = append(dirs, filepath.Dir(found))
	}
	slices.Sort(dirs)
	return slices.DeleteFunc(slices.Compact(dirs), func(dir string) bool { return dir == "" || strings.HasPrefix(dir+"/", "/usr/") }), append(path, "/usr/bin", "/bin")
}

// newHarnessStage is newStage with the harnesses shown to sessions. They reach only the hosts that network, which goes on in that table, allows.
func newHarnessStage(t *testing.T, config, network string) *stage {
	t.Helper()
	needSandboxes(t)
	model, err := scripted.StartChat()
	must(t, err)
	t.Cleanup(func() { must(t, model.Close()) })
	dirs, path := installed()
	read, _ := json.Marshal(append([]string{}, dirs...)) // they are strings
	s := &stage{model: model, rig: serve(t, servertest.Options{
		Config: "[sessions]\nretry_delay = \"1ms\"\n" + config + stageConfig + "[models.catalog.\"openai/stage\"]\ncontext = 100000\n[defaults]\npolicy = \"ceiling.toml\"\n",
		Files:  map[string]string{"ceiling.toml": fmt.Sprintf("[files]\nread = %s\n[env.set]\nPATH = %q\n[network]\n%s", read, strings.Join(path, ":"), network)},
		Env: []string{
			"ANTHROPIC_API_KEY=" + realKey, "ANTHROPIC_BASE_URL=" + model.AnthropicURL, "OPENAI_API_KEY=" + realKey, "OPENAI_BASE_URL=" + model.URL,
		},
	})}
	s.environment = s.ok("POST", "/v1/environments", `{"name":"stage"}`)["id"].(string)
	return s
}

// agentIn skips the test if the harness is not installed. more are further fields, each after a comma.
func (s *stage) agentIn(h outsideHarness, tools, more string) string {
	s.t.Helper()
	if _, err := exec.LookPath(h.program); err != nil {
		s.t.Skipf("%s is not installed", h.program)
	}
	return s.ok("POST", "/v1/agents", fmt.Sprintf(`{"name":"a","model":%q,"runtime":%s,"tools":[%s]%s}`, h.model, h.runtime, tools, more))["id"].(string)
}

func (s *stage) talkIn(h outsideHarness, tools string) *dialogue {
	s.t.Helper()
	return s.talkWith(s.params(s.agentIn(h, tools, "")))
}

// asked returns the one call that the session has gone idle for.
func (d *dialogue) asked() streamedEvent {
	d.t.Helper()
	events := d.idle("requires_action")
	ids := events.last().StopReason.EventIDs
	i := slices.IndexFunc(events, func(e streamedEvent) bool { return len(ids) == 1 && e.ID == ids[0] })
	if i < 0 || events[i].EvaluatedPermission != "ask" {
		d.t.Fatalf("want one call that asks, but got\n%s", events)
	}
	return events[i]
}

// held returns what a file of the session's holds.
func (d *dialogue) held(name string) string {
	data, _ := os.ReadFile(d.file(name)) // one that is missing is empty
	return string(data)
}

// wantWhole checks that every call has one result, and every request one end, and that the stream has given just the history.
func (d *dialogue) wantWhole() {
	d.t.Helper()
	open, history := map[string]bool{}, d.history()
	for i, e := range history {
		if i >= len(d.heard) || d.heard[i].ID != e.ID {
			d.t.Fatalf("the stream has not given %s in its place, but\n%s", e.RawJSON(), heardEvents(d.heard))
		}
		switch e.Type {
		case "agent.tool_use", "agent.mcp_tool_use", "span.model_request_start":
			open[e.ID] = true
		case "agent.tool_result", "agent.mcp_tool_result", "span.model_request_end":
			id := e.ToolUseID + e.MCPToolUseID + e.ModelRequestStartID
			if !open[id] {
				d.t.Errorf("%s ends nothing that is open", e.RawJSON())
			}
			delete(open, id)
		}
	}
	if len(open) > 0 {
		d.t.Errorf("%v have no end, in\n%s", open, heardEvents(d.heard))
	}
}
