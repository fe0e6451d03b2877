package conformance

import (
	"context"
	"encoding/json"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/paddock/paddock/internal/registry"
	"github.com/paddock/paddock/internal/tools/journal"
	"github.com/paddock/paddock/internal/tools/spec"
	"github.com/paddock/paddock/internal/view"
)

// The newest protocol version with sessions, and the first without.
const withSessions, sessionless = "2025-11-25", "2026-07-28"

// mcpWay is one way for a client to reach the server.
type mcpWay struct {
	http    bool
	version string
}

// eachMCPWay runs a test over both transports, with and without sessions.
func eachMCPWay(t *testing.T, k kind, test func(*world, mcpWay)) {
	t.Parallel()
	for transport, overHTTP := range map[string]bool{"stdio": false, "http": true} {
		for _, version := range []string{withSessions, sessionless} {
			t.Run(transport+"/"+version, func(t *testing.T) { test(newWorld(t, k), mcpWay{overHTTP, version}) })
		}
	}
}

// mcpClient is the SDK's client, and the server that it talks to.
type mcpClient struct {
	*mcp.ClientSession
	w      *world
	server *process
}

// bearer is a transport that adds a token.
type bearer string

func (b bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+string(b))
	return http.DefaultTransport.RoundTrip(r)
}

// serveMCP starts an HTTP server. The token is the one that it printed, if any.
func (w *world) serveMCP(args ...string) (server *process, url, token string) {
	w.t.Helper()
	server = w.launch(w.paddock(append([]string{"mcp", "--http"}, args...)...)).expect("send the")
	found := regexp.MustCompile(`(http://\S+)\s+send the (?:header Authorization: Bearer (\S+))?`).FindStringSubmatch(server.stderr.String())
	return server, found[1], found[2]
}

// pipeTo starts paddock with pipes on its input and output.
func (w *world) pipeTo(args ...string) (*process, mcp.Transport) {
	w.t.Helper()
	cmd := w.paddock(args...)
	in, err := cmd.StdinPipe()
	must(w.t, err)
	// Not StdoutPipe, which loses the last output when the process ends.
	out, theirs, err := os.Pipe()
	must(w.t, err)
	defer theirs.Close()
	cmd.Stdout = theirs
	p := w.launch(cmd)
	p.stdin = in
	return p, &mcp.IOTransport{Reader: out, Writer: in}
}

// mcp starts "paddock mcp", and connects to it.
func (w *world) mcp(way mcpWay, options *mcp.ClientOptions, args ...string) *mcpClient {
	w.t.Helper()
	if !way.http {
		server, transport := w.pipeTo(append([]string{"mcp"}, args...)...)
		return w.connectMCP(server, transport, way.version, options)
	}
	server, url, token := w.serveMCP(args...)
	return w.connectMCP(server, overHTTP(url, token), way.version, options)
}

func overHTTP(url, token string) mcp.Transport {
	// With no retry, the end of the listening stream would overtake a last result on another connection.
	return &mcp.StreamableClientTransport{Endpoint: url, HTTPClient: &http.Client{Transport: bearer(token)}, MaxRetries: 1}
}

func (w *world) connectMCP(server *process, transport mcp.Transport, version string, options *mcp.ClientOptions) *mcpClient {
	w.t.Helper()
	client := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, options)
	session, err := client.Connect(w.t.Context(), transport, &mcp.ClientSessionOptions{ProtocolVersion: version})
	if err != nil {
		w.t.Fatalf("cannot connect: %v\n%s", err, server.stderr.String())
	}
	w.t.Cleanup(func() { _ = session.Close() })
	if got := session.InitializeResult().ProtocolVersion; got != version {
		w.t.Fatalf("the protocol version is %s, want %s", got, version)
	}
	return &mcpClient{session, w, server}
}

type mcpArgs = map[string]any

func bashCall(command string) *mcp.CallToolParams {
	return &mcp.CallToolParams{Name: "bash", Arguments: mcpArgs{"command": command}}
}

// begin starts a call. The function that it returns waits for the end.
func (c *mcpClient) begin(ctx context.Context, params *mcp.CallToolParams) func() (*mcp.CallToolResult, error) {
	var result *mcp.CallToolResult
	ended := make(chan error, 1)
	go func() {
		var err error
		result, err = c.CallTool(ctx, params)
		ended <- err
	}()
	return func() (*mcp.CallToolResult, error) {
		err := <-ended
		return result, err
	}
}

// gives checks a call's state, and that both forms of its result hold the texts.
func (c *mcpClient) gives(params *mcp.CallToolParams, state spec.State, texts ...string) spec.Result {
	c.w.t.Helper()
	return c.ends(c.begin(c.w.t.Context(), params), state, texts...)
}

func (c *mcpClient) ends(wait func() (*mcp.CallToolResult, error), state spec.State, texts ...string) (result spec.Result) {
	t := c.w.t
	t.Helper()
	got, err := wait()
	if err != nil {
		t.Fatalf("the call failed: %v\n%s", err, c.server.stderr.String())
	}
	data, err := json.Marshal(got.StructuredContent)
	must(t, err)
	must(t, json.Unmarshal(data, &result))
	content, _ := got.Content[0].(*mcp.TextContent)
	if result.State != state || got.IsError != (state != spec.Success) || content == nil || content.Text != result.Text {
		t.Fatalf("got %s with isError %t and the content %+v, want the state %s", data, got.IsError, content, state)
	}
	for _, want := range texts {
		if !strings.Contains(result.Text, want) {
			t.Fatalf("the text %q lacks %q", result.Text, want)
		}
	}
	return result
}

// longCall starts a command that never ends, and waits until it runs.
func (c *mcpClient) longCall(ctx context.Context) func() (*mcp.CallToolResult, error) {
	c.w.t.Helper()
	wait := c.begin(ctx, bashCall("touch begun; sleep 1000"))
	eventually(c.w.t, "the command runs", func() bool { return c.w.exists("begun") })
	return wait
}

// recorded waits for the end of a sandbox's last call, and checks its state.
func (w *world) recorded(name string, want spec.State) {
	w.t.Helper()
	_, dirs, err := view.Locate(w.env)
	must(w.t, err)
	entry, err := registry.Open(dirs).Find(name)
	must(w.t, err)
	var last journal.Record
	eventually(w.t, "the call's end is recorded", func() bool {
		calls, _, err := journal.Read(entry.Dir, true)
		must(w.t, err)
		last = calls[len(calls)-1]
		return !last.Ended.IsZero()
	})
	if last.State != want {
		w.t.Fatalf("the call is recorded as %s, want %s", last.State, want)
	}
}
