package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/anthropics/anthropic-sdk-go"

	"github.com/paddock/paddock/internal/scripted"
)

func (s *stage) stdioAgent(configs string, env map[string]string, command ...string) anthropic.BetaSessionNewParams {
	s.t.Helper()
	server, _ := json.Marshal(map[string]any{"type": "stdio", "name": "local", "command": command[0], "args": command[1:], "env": env})
	return s.params(s.ok("POST", "/v1/agents", fmt.Sprintf(`{"name":"a","model":%q,"mcp_servers":[%s],"tools":[
		{"type":"mcp_toolset","mcp_server_name":"local","default_config":{"permission_policy":{"type":"always_allow"}},"configs":[%s]}]}`, stageModel, server, configs))["id"].(string))
}

// TestAStdioServerRunsInTheSandbox has the protocol's own example server, which .ci/agents installs.
func TestAStdioServerRunsInTheSandbox(t *testing.T) {
	t.Parallel()
	needSandboxes(t)
	tools := cmp.Or(os.Getenv("PADDOCK_TOOLS"), "/opt/paddock-ci")
	everything := filepath.Join(tools, "agents", "node_modules", "@modelcontextprotocol", "server-everything", "dist", "index.js")
	if _, err := os.Stat(everything); err != nil {
		t.Skip("the MCP example server is not installed; run .ci/agents")
	}
	var allowed, strayed atomic.Int64
	port, files := pinnedSite(t, func(out http.ResponseWriter, in *http.Request) {
		if strings.HasPrefix(in.Host, "a.test:") {
			allowed.Add(1)
		} else {
			strayed.Add(1)
		}
		_, _ = io.WriteString(out, "a page")
	})
	files["ceiling.toml"] += fmt.Sprintf("[files]\nread = [%q, %q]\n", filepath.Join(tools, "agents"), filepath.Join(tools, "node22"))
	s := newStage(t, "")
	must(t, s.Stop())
	s.Config, s.Files = s.Config+"[defaults]\npolicy = 'ceiling.toml'\n", files
	s.start()
	vault := s.ok("POST", "/v1/vaults", `{"display_name":"v"}`)["id"].(string)
	s.ok("POST", "/v1/vaults/"+vault+"/credentials", `{"auth":{"type":"environment_variable","secret_name":"KEY","secret_value":"the-real-value","networking":{"type":"limited","allowed_hosts":["a.test"]}}}`)

	// Before it becomes the server, it notes its start, and which of a file of the host's and one that is lent it sees.
	hosts := filepath.Join(s.Dir, "ca.pem")
	const wrapper = `echo started >>count; echo made >/mnt/session/outputs/made; export SEEN="$(ls "$HOSTS" "$2" 2>/dev/null)"; unset HOSTS; exec "$@"`
	marker := "mark-" + vault
	params := s.stdioAgent(`{"name":"echo","permission_policy":{"type":"always_ask"}},{"name":"get-sum","enabled":false}`,
		map[string]string{"OWN": "a b $KEY", "HOSTS": hosts}, "sh", "-c", wrapper, "sh", filepath.Join(tools, "node22", "bin", "node"), everything, "stdio", marker)
	params.EnvironmentID, params.VaultIDs = s.limitedTo("a.test"), []string{vault}
	d := s.talkWith(params)
	call := func(tool string, args scripted.Args) scripted.Step { return scripted.Call("mcp__local__"+tool, args) }
	download := func(host string) scripted.Step {
		return call("gzip-file-as-resource", scripted.Args{"name": "page.gz", "data": "https://" + host + port})
	}
	echo := call("echo", scripted.Args{"message": "hi"})
	d.play(call("get-env", scripted.Args{}), download("a.test"), download("b.test"), call("get-sum", scripted.Args{"a": 1, "b": 2}), echo)
	events := d.idle("requires_action")
	results := events.of("agent.mcp_tool_result").texts()
	if wantTexts(t, results, "PATH", "page.gz", "fetch failed"); t.Failed() {
		t.Fatal(events)
	}
	wantTexts(t, events.toolTexts(), "no tool")
	var env map[string]string
	must(t, json.Unmarshal([]byte(results[0]), &env))
	if !strings.HasPrefix(env["KEY"], "paddock") || env["OWN"] != "a b $KEY" || env["SEEN"] != everything || env["PWD"] != "/workspace" || env["ANTHROPIC_API_KEY"] != "" {
		t.Errorf("its environment is %v", env)
	}
	if allowed.Load() != 1 || strayed.Load() != 0 || d.counted() != "started\n" {
		t.Errorf("it has made %d allowed requests and %d others, and its starts are %q", allowed.Load(), strayed.Load(), d.counted())
	}

	// A new mount starts the sandbox anew, and the server with it.
	_, err := s.client.Beta.Sessions.Resources.Add(t.Context(), d.id, anthropic.BetaSessionResourceAddParams{
		BetaManagedAgentsFileResourceParams: anthropic.BetaManagedAgentsFileResourceParams{Type: "file", FileID: s.uploadFile("in.txt", "in").ID, MountPath: anthropic.String("/workspace/in.txt")},
	})
	must(t, err)
	d.send(userAllows(events.of("agent.mcp_tool_use").last().ID))
	wantTexts(t, d.idle("end_turn").of("agent.mcp_tool_result").texts(), "Echo: hi")

	d.play(call("trigger-long-running-operation", scripted.Args{"duration": 600, "steps": 1}))
	d.until("agent.mcp_tool_use")
	d.send(userInterrupt())
	wantTexts(t, d.idle("end_turn").of("agent.mcp_tool_result").texts(), "interrupted:")
	outputs, err := s.client.Beta.Files.List(t.Context(), anthropic.BetaFileListParams{ScopeID: anthropic.String(d.id)})
	must(t, err)
	if problems := heardEvents(d.heard).of("session.error"); len(problems) > 0 || d.counted() != "started\nstarted\n" || processesWith(marker) != 1 || !strings.Contains(outputs.RawJSON(), `"made"`) {
		t.Errorf("its starts are %q, %d run, and the outputs are %s, after\n%s", d.counted(), processesWith(marker), outputs.RawJSON(), problems)
	}
	s.ok("POST", "/v1/sessions/"+d.id, `{"agent":{"tools":[],"mcp_servers":[]}}`)
	d.play()
	d.idle("end_turn")
	soon(t, "the server has ended", func() bool { return processesWith(marker) == 0 })
	s.wantNoCopy("the-real-value")
}

func TestAStdioServerThatFailsIsExplained(t *testing.T) {
	t.Parallel()
	needSandboxes(t)
	s := newStage(t, "")
	for want, command := range map[string][]string{
		"cannot start it in the sandbox: no-such-program":                         {"no-such-program"},
		"it exited with status 3; its standard error ends with: the token is bad": {"sh", "-c", "echo the token is bad >&2; sleep 600 & exit 3"},
		"only JSON-RPC messages":                                                  {"sh", "-c", "echo Welcome; exec sleep 600"},
	} {
		d := s.talkWith(s.stdioAgent("", nil, command...))
		d.play()
		events := d.idle("end_turn")
		if wantTexts(t, events.errors(), "mcp_connection_failed_error"); !strings.Contains(events.String(), want) {
			t.Errorf("want %q in\n%s", want, events)
		}
	}

	// One that never answers does not hold up an interrupt, and is not left running.
	marker := "mark-" + s.environment
	d := s.talkWith(s.stdioAgent("", nil, "bash", "-c", "exec -a "+marker+" sleep 600"))
	d.play()
	soon(t, "it runs", func() bool { return processesWith(marker) > 0 })
	d.send(userInterrupt())
	wantTexts(t, d.idle("end_turn").errors())
	soon(t, "it has ended", func() bool { return processesWith(marker) == 0 })
}

// countingServer answers each call with the number of calls that it has had.
const countingServer = `while read -r line; do
	[[ $line =~ \"id\":([0-9]+) ]] || continue
	case $line in
	*'"initialize"'*) answer='"result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"c","version":"1"}}' ;;
	*'"tools/list"'*) answer='"result":{"tools":[{"name":"count","inputSchema":{"type":"object"}}]}' ;;
	*'"tools/call"'*) answer='"result":{"content":[{"type":"text","text":"call '$((++calls))' in '$PWD'"}]}' ;;
	*) answer='"error":{"code":-32601,"message":"unknown"}' ;;
	esac
	echo "{\"jsonrpc\":\"2.0\",\"id\":${BASH_REMATCH[1]},$answer}"
done`

func TestAThreadRunsAStdioServerOfItsOwn(t *testing.T) {
	t.Parallel()
	needSandboxes(t)
	s := newStage(t, "")
	marker := "mark-" + s.environment
	const toolset = `{"type":"mcp_toolset","mcp_server_name":"local","default_config":{"permission_policy":{"type":"always_allow"}}}`
	servers := func(name string) string {
		return fmt.Sprintf(`,"mcp_servers":[{"type":"stdio","name":"local","command":"bash","args":["-c",%q,%q]}]`, countingServer, name)
	}
	roster := fmt.Sprintf(`,"multiagent":{"type":"coordinator","agents":[%q,%q]}`,
		s.namedAgent("helper", servers(marker), toolset), s.namedAgent("stranger", servers("another"), toolset))
	d := s.talkWith(s.params(s.namedAgent("lead", servers(marker)+roster, toolset)))
	count := scripted.Call("mcp__local__count", scripted.Args{})
	shared, unshared := scripted.Script(count, count), scripted.Script(count)
	d.play(count, scripted.Together(delegate(shared), scripted.Call("start_thread", scripted.Args{"agent": "stranger", "task": unshared})))
	d.idle("end_turn")
	wantTexts(t, s.shown(shared).Results(), "call 1 in /workspace", "call 2 in /workspace")
	wantTexts(t, s.shown(unshared).Results(), "no tool")

	// The thread's ends when it is idle, and the lead's goes on.
	soon(t, "one is left", func() bool { return processesWith(marker) == 1 })
	d.play(count)
	wantTexts(t, d.idle("end_turn").of("agent.mcp_tool_result").texts(), "call 2 in")
}
