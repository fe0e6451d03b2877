package e2e

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/paddock/paddock/internal/scripted"
)

func TestATurnCallsMCPTools(t *testing.T) {
	t.Parallel()
	type input struct {
		Word string `json:"word"`
	}
	var calls atomic.Int64
	release := make(chan struct{})
	tools := mcp.NewServer(&mcp.Implementation{Name: "words", Version: "1"}, nil)
	for _, name := range []string{"echo", "guarded", "off"} {
		mcp.AddTool(tools, &mcp.Tool{Name: name}, func(_ context.Context, _ *mcp.CallToolRequest, in input) (*mcp.CallToolResult, any, error) {
			if calls.Add(1); in.Word == "hang" {
				<-release
			}
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: name + " " + in.Word}}}, nil, nil
		})
	}
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return tools }, nil)
	remote := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer the-token" {
			http.Error(out, "who?", http.StatusUnauthorized)
			return
		}
		handler.ServeHTTP(out, r)
	}))
	t.Cleanup(remote.Close)
	defer close(release)

	s := newStage(t, "")
	must(t, s.Stop())
	s.Config += "[defaults]\npolicy = \"ceiling.toml\"\n"
	s.Files = map[string]string{"ceiling.toml": fmt.Sprintf("[network]\nmode = \"allowlist\"\nallow = [%q]\n", remote.Listener.Addr())}
	s.start()
	params := s.params(s.ok("POST", "/v1/agents", fmt.Sprintf(`{"name":"a","model":%q,"mcp_servers":[{"type":"url","name":"words","url":%q}],
		"tools":[{"type":"mcp_toolset","mcp_server_name":"words","configs":[
			{"name":"echo","permission_policy":{"type":"always_allow"}},{"name":"off","enabled":false}]}]}`, stageModel, remote.URL))["id"].(string))
	call := func(tool, word string) scripted.Step {
		return scripted.Call("mcp__words__"+tool, scripted.Args{"word": word})
	}

	// Without the credential, the turn goes on without the server.
	d := s.talkWith(params)
	d.play()
	wantTexts(t, d.idle("end_turn").errors(), "mcp_authentication_failed_error retrying")

	vault := s.ok("POST", "/v1/vaults", `{"display_name":"v"}`)["id"].(string)
	s.ok("POST", "/v1/vaults/"+vault+"/credentials", fmt.Sprintf(`{"auth":{"type":"static_bearer","mcp_server_url":%q,"token":"the-token"}}`, remote.URL))
	params.VaultIDs = []string{vault}
	d = s.talkWith(params)
	script := d.play(scripted.Together(call("echo", "a"), call("off", "b"), call("guarded", "c")), call("echo", "hang"))
	events := d.idle("requires_action")
	ask := events.of("agent.mcp_tool_use")[1]
	if ask.Name != "guarded" || ask.MCPServerName != "words" || ask.EvaluatedPermission != "ask" || calls.Load() != 1 {
		t.Fatalf("the server has had %d calls, after\n%s", calls.Load(), events)
	}
	s.Kill()
	s.start()
	d.listen()
	d.send(userAllows(ask.ID))
	soon(t, "the last call runs", func() bool { return calls.Load() == 3 })
	d.send(userInterrupt())
	results := d.idle("end_turn").of("agent.mcp_tool_result")
	wantTexts(t, results.texts(), "guarded c", "interrupted:")
	wantTexts(t, s.shown(script).Tools, "mcp__words__echo", "mcp__words__guarded")
	wantTexts(t, s.shown(script).Results(), "echo a", "no tool", "guarded c")
	if results[0].MCPToolUseID != ask.ID || calls.Load() != 3 {
		t.Errorf("the server has had %d calls, with the results\n%s", calls.Load(), results)
	}
}
