package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/paddock/paddock/internal/scripted"
	"github.com/paddock/paddock/internal/server/servertest"
	"github.com/paddock/paddock/internal/server/wire"
)

const appToken = "a-token&of-the-app"

// appSite is an MCP server with apps, at every path. It notes what it is asked, and over which connection.
type appSite struct {
	*httptest.Server
	server *mcp.Server
	down   atomic.Bool

	mu sync.Mutex
	// heard has "tool@connection" for each call, and the URI of each read.
	heard []string
	// offered says of each connection whether it has advertised apps.
	offered []bool
	ended   int
}

func newAppSite(t *testing.T) *appSite {
	site := &appSite{server: mcp.NewServer(&mcp.Implementation{Name: "board", Version: "1"}, nil)}
	over := t.Context()
	for name, ui := range map[string]map[string]any{
		"show": {"resourceUri": "ui://board/page"}, "lost": {"resourceUri": "ui://board/lost"}, "plain": {"resourceUri": "ui://board/plain"},
		"full": {"resourceUri": "ui://board/full"}, "over": {"resourceUri": "ui://board/over"}, "wordy": {"resourceUri": "ui://board/page"},
		"remote": {"resourceUri": "https://board.test/page"}, "guarded": nil, "reviewed": nil, "off": nil,
		"hang": {"visibility": []string{"app"}}, "refresh": {"visibility": []string{"app"}}, "think": {"visibility": []string{"model"}},
	} {
		tool := &mcp.Tool{Name: name, InputSchema: map[string]any{"type": "object"}, Meta: mcp.Meta{"ui": ui}}
		site.server.AddTool(tool, func(ctx context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			if site.note(name + "@" + r.Session.ID()); name == "hang" {
				select {
				case <-ctx.Done():
				case <-over.Done():
				}
			}
			if name == "wordy" {
				return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "little"}}, Meta: mcp.Meta{"much": strings.Repeat("a", 4<<20)}}, nil
			}
			return &mcp.CallToolResult{
				Content: []mcp.Content{&mcp.TextContent{Text: name + " for the model"}}, Meta: mcp.Meta{"hint": "for the app"},
				StructuredContent: map[string]any{"input": r.Params.Arguments, "echo": r.Extra.Header.Get("Authorization")},
			}, nil
		})
	}
	for uri, kind := range map[string]string{"ui://board/page": wire.AppMediaType, "ui://board/other": wire.AppMediaType, "ui://board/plain": "text/plain"} {
		site.server.AddResource(&mcp.Resource{Name: uri, URI: uri}, func(context.Context, *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
			site.note(uri)
			asks := map[string]any{"csp": map[string]any{"connectDomains": []string{"https://api.board.test"}}, "permissions": map[string]any{"camera": struct{}{}}}
			return &mcp.ReadResourceResult{Contents: []*mcp.ResourceContents{{URI: uri, MIMEType: kind, Blob: []byte("<p>" + uri + " " + appToken), Meta: mcp.Meta{"ui": asks}}}}, nil
		})
	}
	for uri, size := range map[string]int{"ui://board/full": 5 << 20, "ui://board/over": 5<<20 + 1} {
		site.server.AddResource(&mcp.Resource{Name: uri, URI: uri}, func(context.Context, *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
			return &mcp.ReadResourceResult{Contents: []*mcp.ResourceContents{{URI: uri, MIMEType: wire.AppMediaType, Text: strings.Repeat("a", size)}}}, nil
		})
	}
	site.server.AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, r mcp.Request) (mcp.Result, error) {
			if hello, ok := r.GetParams().(*mcp.InitializeParams); ok {
				site.mu.Lock()
				site.offered = append(site.offered, strings.Contains(fmt.Sprint(hello.Capabilities.Extensions["io.modelcontextprotocol/ui"]), wire.AppMediaType))
				site.mu.Unlock()
			}
			return next(ctx, method, r)
		}
	})
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return site.server }, nil)
	site.Server = httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, in *http.Request) {
		switch {
		case site.down.Load():
			out.WriteHeader(http.StatusBadGateway)
			return
		case in.URL.Path == "/ping":
			return
		case in.Method == http.MethodDelete:
			site.mu.Lock()
			site.ended++
			site.mu.Unlock()
		}
		handler.ServeHTTP(out, in)
	}))
	t.Cleanup(site.Close)
	return site
}

func (site *appSite) note(what string) {
	site.mu.Lock()
	defer site.mu.Unlock()
	site.heard = append(site.heard, what)
}

// asked returns what it has heard, and the number of connections that the calls have come over.
func (site *appSite) asked() (what string, connections int) {
	site.mu.Lock()
	defer site.mu.Unlock()
	var all []string
	used := map[string]bool{}
	for _, heard := range site.heard {
		name, connection, isCall := strings.Cut(heard, "@")
		if all = append(all, name); isCall {
			used[connection] = true
		}
	}
	return strings.Join(all, " "), len(used)
}

func (site *appSite) want(t *testing.T, what string, connections int) {
	t.Helper()
	if got, n := site.asked(); got != what || n != connections {
		t.Errorf("the MCP server has heard %q over %d connections, want %q over %d", got, n, what, connections)
	}
}

func (site *appSite) offers() []bool {
	site.mu.Lock()
	defer site.mu.Unlock()
	return slices.Clone(site.offered)
}

// open counts the connections that their client has not ended.
func (site *appSite) open() int {
	site.mu.Lock()
	defer site.mu.Unlock()
	return len(site.offered) - site.ended
}

func (site *appSite) ceiling() string {
	return fmt.Sprintf("[network]\nmode = \"allowlist\"\nallow = [%q, %q]\n[network.hosts]\n\"board.test\" = \"127.0.0.1\"\n", site.Listener.Addr(), site.named())
}

// named is the site's address for a sandbox, whose loopback is its own.
func (site *appSite) named() string {
	return strings.Replace(site.Listener.Addr().String(), "127.0.0.1", "board.test", 1)
}

// equipment gives an agent the site as the server "board".
func (site *appSite) equipment(path string) string {
	return fmt.Sprintf(`"mcp_servers":[{"type":"url","name":"board","url":%q}],"tools":[{"type":"mcp_toolset","mcp_server_name":"board",
		"default_config":{"permission_policy":{"type":"always_allow"}},"configs":[{"name":"off","enabled":false},
		{"name":"guarded","permission_policy":{"type":"always_ask"}},{"name":"reviewed","permission_policy":{"type":"auto"}}]}]`, site.URL+path)
}

// appStage is a stage that may reach an appSite.
func appStage(t *testing.T, config string) (*stage, *appSite) {
	t.Helper()
	site, s := newAppSite(t), newStage(t, config)
	must(t, s.Stop())
	s.Config += "[defaults]\npolicy = \"ceiling.toml\"\n"
	s.Files = map[string]string{"ceiling.toml": site.ceiling()}
	s.start()
	return s, site
}

func (s *stage) agentWith(fields string) string {
	s.t.Helper()
	return s.ok("POST", "/v1/agents", fmt.Sprintf(`{"name":"a","model":%q,%s}`, stageModel, fields))["id"].(string)
}

// shownApp is the path of an app.
type shownApp struct {
	*dialogue
	path string
}

// showApp has the model call a tool.
func (d *dialogue) showApp(tool string) (app shownApp, script string) {
	d.t.Helper()
	script = d.play(scripted.Call(tool, scripted.Args{"city": "Oslo"}))
	return d.appAt(d.idle("end_turn").of("agent.mcp_tool_use")[0].ID), script
}

func (d *dialogue) appAt(id string) shownApp {
	return shownApp{d, "/v1/paddock/sessions/" + d.id + "/apps/" + id}
}

func (a shownApp) call(tool string, header ...string) servertest.Response {
	a.t.Helper()
	return a.do(a.Key, "POST", a.path+"/calls", fmt.Sprintf(`{"name":%q,"input":{"n":1}}`, tool), header...)
}

func (a shownApp) ask(tool string) (id string) {
	a.t.Helper()
	var call wire.AppCall
	got := a.call(tool)
	wantStatus(a.t, got, 200, `"status":"asking"`)
	must(a.t, json.Unmarshal([]byte(got.Body), &call))
	return call.ID
}

func (a shownApp) answer(id, result string) servertest.Response {
	a.t.Helper()
	return a.do(a.Key, "POST", a.path+"/calls/"+id, fmt.Sprintf(`{"result":%q}`, result))
}

// record returns the session's calls, the oldest first.
func (a shownApp) record() string {
	a.t.Helper()
	var all []string
	for _, call := range slices.Backward(a.ok("GET", "/v1/paddock/sessions/"+a.id+"/app_calls", "")["data"].([]any)) {
		call := call.(map[string]any)
		all = append(all, fmt.Sprint(call["name"], ":", call["status"]))
	}
	return strings.Join(all, " ")
}
