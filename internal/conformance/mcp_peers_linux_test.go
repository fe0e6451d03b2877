package conformance

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// needNode is need for programs that want a newer Node than the system's.
func (w *world) needNode(program string) {
	w.t.Helper()
	w.setenv("PATH", binDir+":"+os.Getenv("PATH"))
	w.need(program)
}

// toolModel is a model that calls each tool in turn, and keeps the last request that offered them.
type toolModel struct {
	calls []mcp.CallToolParams
	mu    sync.Mutex
	last  string
}

func (m *toolModel) ServeHTTP(out http.ResponseWriter, r *http.Request) {
	data, _ := io.ReadAll(r.Body)
	if r.URL.Path != "/v1/messages" {
		http.NotFound(out, r)
		return
	}
	block, delta, reason := mcpArgs{"type": "text", "text": ""}, mcpArgs{"type": "text_delta", "text": "All done."}, "end_turn"
	step := strings.Count(string(data), `"tool_use_id"`)
	if strings.Contains(string(data), `"name":"mcp__paddock__bash"`) {
		m.mu.Lock()
		m.last = string(data)
		m.mu.Unlock()
		if step < len(m.calls) {
			input, _ := json.Marshal(m.calls[step].Arguments)
			block = mcpArgs{"type": "tool_use", "id": fmt.Sprint("call_", step), "name": "mcp__paddock__" + m.calls[step].Name, "input": mcpArgs{}}
			delta, reason = mcpArgs{"type": "input_json_delta", "partial_json": string(input)}, "tool_use"
		}
	}
	usage := mcpArgs{"input_tokens": 1, "output_tokens": 1}
	out.Header().Set("Content-Type", "text/event-stream")
	for _, event := range []mcpArgs{
		{"type": "message_start", "message": mcpArgs{"id": fmt.Sprint("msg_", step), "type": "message", "role": "assistant", "content": []any{}, "usage": usage}},
		{"type": "content_block_start", "index": 0, "content_block": block},
		{"type": "content_block_delta", "index": 0, "delta": delta},
		{"type": "content_block_stop", "index": 0},
		{"type": "message_delta", "delta": mcpArgs{"stop_reason": reason}, "usage": usage},
		{"type": "message_stop"},
	} {
		data, _ := json.Marshal(event)
		_, _ = fmt.Fprintf(out, "event: %s\ndata: %s\n\n", event["type"], data)
	}
}

func TestMCPWithClaudeCode(t *testing.T) {
	t.Parallel()
	for _, transport := range []string{"stdio", "http"} {
		t.Run(transport, func(t *testing.T) {
			w := newWorld(t, outside)
			w.needNode("claude")
			picture := base64.StdEncoding.EncodeToString(w.writePicture("dot.png"))
			w.write("~/private", "the home's secret")
			s := w.serveTCP("127.0.0.1", greetClient)
			model := &toolModel{calls: []mcp.CallToolParams{
				{Name: "write", Arguments: mcpArgs{"file_path": "note", "content": "a grey heron"}},
				{Name: "edit", Arguments: mcpArgs{"file_path": "note", "old_string": "grey", "new_string": "purple"}},
				*bashCall("cat note"),
				{Name: "read", Arguments: mcpArgs{"file_path": "dot.png"}},
				*bashCall("cat ~/private"),
				*connectCall(s.at("a.test")),
			}}
			provider := httptest.NewServer(model)
			defer provider.Close()
			w.env = append(w.env, "ANTHROPIC_BASE_URL="+provider.URL, "ANTHROPIC_API_KEY=scripted", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1")

			flags := pinned("--allow", "told.test")
			add := append([]string{"claude", "mcp", "add", "paddock", "--", "paddock", "mcp", "-C", w.workspace}, flags...)
			if transport == "http" {
				_, address, token := w.serveMCP(flags...)
				add = []string{"claude", "mcp", "add", "--transport", "http", "paddock", address, "--header", "Authorization: Bearer " + token}
			}
			w.finish(w.command(add...)).ok()
			w.finish(w.command("claude", "-p", "do the task", "--tools", "", "--allowedTools", "mcp__paddock")).ok().shows("All done.")

			w.holds("note", "a purple heron")
			w.saw(s, 0)
			model.mu.Lock()
			defer model.mu.Unlock()
			for text, want := range map[string]bool{
				"a purple heron": true, "told.test": true, `"data":"` + picture: true, "No such file": true, "--allow a.test": true,
				"the home's secret": false, `"name":"Bash"`: false, `"name":"Read"`: false,
			} {
				if strings.Contains(model.last, text) != want {
					t.Errorf("the model was sent %q: %t", text, !want)
				}
			}
		})
	}
}

// The tool's other scenarios call fixtures by name (tools-call-*, elicitation-*,
// json-schema-2020-12, server-sse-polling), or need what the server does not
// declare (resources-*, prompts-*, completion-complete, logging-set-level).
func TestMCPConformance(t *testing.T) {
	w := newWorld(t, outside)
	w.needNode("conformance")
	_, address, token := w.serveMCP()
	target, err := url.Parse(address)
	must(t, err)
	// The tool cannot send a token. This adds one, and leaves Host and Origin as they came.
	proxy := httptest.NewServer(&httputil.ReverseProxy{Transport: bearer(token), Rewrite: func(r *httputil.ProxyRequest) {
		r.Out.URL.Scheme, r.Out.URL.Host = target.Scheme, target.Host
		// Read first: a server that starts its answer closes a body that is still being forwarded.
		if body, err := io.ReadAll(r.In.Body); err == nil && len(body) > 0 {
			r.Out.Body = io.NopCloser(bytes.NewReader(body))
		}
	}})
	defer proxy.Close()
	for _, scenario := range []string{"server-initialize", "ping", "tools-list", "server-sse-multiple-streams", "dns-rebinding-protection"} {
		w.finish(w.command("conformance", "server", "--url", proxy.URL+target.Path, "--scenario", scenario)).
			ok().shows(" 0 failed, 0 warnings").omits("Passed: 0/")
	}
}

func TestMCPServerOfAnotherUnderRun(t *testing.T) {
	w := newWorld(t, outside)
	w.needNode("mcp-server-everything")
	w.setenv("KEPT_OUT", "the host's own")
	server, transport := w.pipeTo("run", "--env", "PASSED=on purpose", "--", "mcp-server-everything", "stdio")
	// With roots, which the SDK offers by default, the server would stay to ask for them.
	c := w.connectMCP(server, transport, withSessions, &mcp.ClientOptions{Capabilities: &mcp.ClientCapabilities{}})
	got, err := c.CallTool(t.Context(), &mcp.CallToolParams{Name: "get-env", Arguments: mcpArgs{}})
	must(t, err)
	env, _ := got.Content[0].(*mcp.TextContent)
	if env == nil || !strings.Contains(env.Text, "PADDOCK_SANDBOX") || !strings.Contains(env.Text, "on purpose") || strings.Contains(env.Text, "KEPT_OUT") {
		t.Errorf("the server has the environment %+v", env)
	}
	must(t, server.stdin.Close())
	server.wait().ok()
}
