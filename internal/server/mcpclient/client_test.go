package mcpclient

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/paddock/paddock/internal/server/outbound"
	"github.com/paddock/paddock/internal/server/wire"
)

const token = "the-real-token/0123"

var direct = outbound.Route{Dial: new(net.Dialer).DialContext}

func offer(s *mcp.Server, tool mcp.Tool, handle func(context.Context, *mcp.CallToolRequest) *mcp.CallToolResult) {
	if tool.InputSchema == nil {
		tool.InputSchema = map[string]any{"type": "object"}
	}
	s.AddTool(&tool, func(ctx context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return handle(ctx, r), nil
	})
}

func saying(text string) *mcp.CallToolResult {
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}}
}

func echoServer(pageSize int) *mcp.Server {
	s := mcp.NewServer(&mcp.Implementation{Name: "test"}, &mcp.ServerOptions{PageSize: pageSize})
	offer(s, mcp.Tool{Name: "echo"}, func(_ context.Context, r *mcp.CallToolRequest) *mcp.CallToolResult {
		return saying(string(r.Params.Arguments))
	})
	return s
}

func streamable(s *mcp.Server) http.Handler {
	return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return s }, nil)
}

func listen(t *testing.T, handler http.Handler) *httptest.Server {
	site := httptest.NewServer(handler)
	t.Cleanup(func() {
		site.CloseClientConnections()
		site.Close()
	})
	return site
}

func connectTo(t *testing.T, handler http.Handler, tokens Tokens) *Client {
	c := New([]wire.MCPServer{{Name: "docs", URL: listen(t, handler).URL + "/mcp"}}, direct, tokens)
	t.Cleanup(c.Close)
	return c
}

func callText(t *testing.T, c *Client, tool, input string) (string, *Failure) {
	t.Helper()
	result, failure := c.Call(t.Context(), "docs", tool, json.RawMessage(input))
	if failure != nil && !result.IsError {
		t.Errorf("%+v came with a good result", failure)
	}
	return result.Content[0].Text, failure
}

func needing(want string, next http.Handler) http.HandlerFunc {
	return func(out http.ResponseWriter, in *http.Request) {
		if got := in.Header.Get("Authorization"); got != "Bearer "+want {
			http.Error(out, "not "+got, http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(out, in)
	}
}

func TestBothTransportsCarryTheTokenAndMaskItsEcho(t *testing.T) {
	s := echoServer(0)
	for name, handler := range map[string]http.Handler{
		"streamable": streamable(s),
		"stateless":  mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return s }, &mcp.StreamableHTTPOptions{Stateless: true, JSONResponse: true}),
		"SSE":        mcp.NewSSEHandler(func(*http.Request) *mcp.Server { return s }, nil),
	} {
		t.Run(name, func(t *testing.T) {
			c := connectTo(t, needing(token, handler), oneToken(token))
			if tools, failures := c.Tools(t.Context()); len(tools) != 1 || tools[0].Name != "mcp__docs__echo" || failures != nil {
				t.Fatalf("got %+v, %+v", tools, failures)
			}
			if got, failure := callText(t, c, "echo", `{"a":"`+token+`"}`); got != `{"a":"*******************"}` || failure != nil {
				t.Errorf("got %s, %+v", got, failure)
			}
			// A refused call is no fault of the server's.
			if got, failure := callText(t, c, "absent", `{}`); !strings.Contains(got, "absent") || failure != nil {
				t.Errorf("got %s, %+v", got, failure)
			}
			_, failures := connectTo(t, needing(token, handler), oneToken("a-wrong-token")).Tools(t.Context())
			if len(failures) != 1 || failures[0].Type != AuthenticationFailed || strings.Contains(failures[0].Message, "a-wrong-token") {
				t.Errorf("got %+v", failures)
			}
		})
	}
}

type renewing struct{ renewed atomic.Int32 }

func (r *renewing) Token(_ context.Context, _, rejected string) (string, error) {
	if rejected != "" {
		r.renewed.Add(1)
	}
	return fmt.Sprint("token-number-", r.renewed.Load()), nil
}

func TestARejectedTokenIsRenewedOnce(t *testing.T) {
	tokens := new(renewing)
	c := connectTo(t, needing("token-number-1", streamable(echoServer(0))), tokens)
	if got, failure := callText(t, c, "echo", `{}`); got != "{}" || failure != nil || tokens.renewed.Load() != 1 {
		t.Errorf("got %s, %+v after %d renewals", got, failure, tokens.renewed.Load())
	}
}

func TestNothingGoesToAnotherOrigin(t *testing.T) {
	var reached atomic.Int32
	other := listen(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { reached.Add(1) })).URL
	working := streamable(echoServer(0))
	for name, handler := range map[string]http.HandlerFunc{
		"a redirect": http.RedirectHandler(other, http.StatusTemporaryRedirect).ServeHTTP,
		"an endpoint event": func(out http.ResponseWriter, in *http.Request) {
			if in.Method != http.MethodGet {
				out.WriteHeader(http.StatusMethodNotAllowed)
				return
			}
			out.Header().Set("Content-Type", "text/event-stream")
			_, _ = fmt.Fprintf(out, "event: endpoint\ndata: %s\n\n", other)
			_ = http.NewResponseController(out).Flush()
			<-in.Context().Done()
		},
		"the control": func(out http.ResponseWriter, in *http.Request) {
			if in.URL.Path == "/mcp" {
				http.Redirect(out, in, "/mcp/", http.StatusTemporaryRedirect)
			} else {
				working.ServeHTTP(out, in)
			}
		},
	} {
		if _, failures := connectTo(t, handler, oneToken(token)).Tools(t.Context()); (failures == nil) != (name == "the control") || reached.Load() > 0 {
			t.Errorf("%s: got %+v, and %d requests elsewhere", name, failures, reached.Load())
		}
	}
}

// farAway claims that its peer is public.
type farAway struct{ net.Conn }

func (c farAway) RemoteAddr() net.Addr {
	return &net.TCPAddr{IP: net.IPv4(203, 0, 113, 9), Port: c.Conn.RemoteAddr().(*net.TCPAddr).Port}
}

func TestATokenDoesNotTravelFarInClear(t *testing.T) {
	servers := []wire.MCPServer{{Name: "docs", URL: listen(t, streamable(echoServer(0))).URL}}
	route := outbound.Route{Dial: func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := direct.Dial(ctx, network, address)
		return farAway{conn}, err
	}}
	for _, sent := range []oneToken{"", token} {
		c := New(servers, route, sent)
		if _, failures := c.Tools(t.Context()); (failures != nil) != (sent != "") || failures != nil && !strings.Contains(failures[0].Message, "use https://") {
			t.Errorf("with %q: got %+v", sent, failures)
		}
		c.Close()
	}
}

func TestEachLimitHoldsAtItsEdge(t *testing.T) {
	many := func(pageSize int) func(int) *mcp.Server {
		return func(n int) *mcp.Server {
			s := echoServer(pageSize)
			for i := range n - 1 {
				offer(s, mcp.Tool{Name: fmt.Sprint("t", i)}, nil)
			}
			return s
		}
	}
	one := func(tool func(n int) mcp.Tool) func(int) *mcp.Server {
		return func(n int) *mcp.Server {
			s := echoServer(0)
			offer(s, tool(n), nil)
			return s
		}
	}
	for _, c := range []struct {
		most   int
		says   string
		server func(int) *mcp.Server
	}{
		{256, "256 tools", many(100)},
		{16, "16 pages", many(1)},
		{256, "256 characters", one(func(n int) mcp.Tool { return mcp.Tool{Name: strings.Repeat("n", n)} })},
		{16384, "16384 characters", one(func(n int) mcp.Tool { return mcp.Tool{Name: "t", Description: strings.Repeat("é", n)} })},
		{64 << 10, "64 KiB", one(func(n int) mcp.Tool {
			return mcp.Tool{Name: "t", InputSchema: map[string]any{"type": "object", "title": strings.Repeat("x", n-len(`{"title":"","type":"object"}`))}}
		})},
	} {
		if tools, failures := connectTo(t, streamable(c.server(c.most)), oneToken("")).Tools(t.Context()); len(tools) < 2 || failures != nil {
			t.Errorf("at %s: got %d tools, %+v", c.says, len(tools), failures)
		}
		tools, failures := connectTo(t, streamable(c.server(c.most+1)), oneToken("")).Tools(t.Context())
		if tools != nil || len(failures) != 1 || failures[0].Type != ConnectionFailed || !strings.Contains(failures[0].Message, c.says) {
			t.Errorf("past %s: got %d tools, %+v", c.says, len(tools), failures)
		}
	}
}

func TestFiveFailuresInARowStopAServer(t *testing.T) {
	var broken atomic.Bool
	var calls atomic.Int32
	working := streamable(echoServer(0))
	c := connectTo(t, http.HandlerFunc(func(out http.ResponseWriter, in *http.Request) {
		body, _ := io.ReadAll(in.Body)
		in.Body = io.NopCloser(bytes.NewReader(body))
		isCall := bytes.Contains(body, []byte("tools/call"))
		switch {
		case isCall && calls.Add(1) == 1:
			out.Header().Set("Content-Type", "application/json")
			_, _ = out.Write(bytes.Repeat([]byte(" "), mostMessage+1))
		case isCall && broken.Load():
			out.WriteHeader(http.StatusBadGateway)
		default:
			working.ServeHTTP(out, in)
		}
	}), oneToken(""))
	for i, fails := range []bool{true, true, true, true, false, true, true, true, true, true} {
		broken.Store(fails)
		c.Tools(t.Context()) // as before each request to the model
		if _, failure := callText(t, c, "echo", `{}`); (failure != nil) != fails || failure != nil && failure.Exhausted != (i == 9) {
			t.Fatalf("call %d: got %+v", i, failure)
		}
	}
	broken.Store(false)
	got, _ := callText(t, c, "echo", `{}`)
	if tools, failures := c.Tools(t.Context()); tools != nil || failures != nil || !strings.Contains(got, "not used any more") || calls.Load() != 10 {
		t.Errorf("got %q, %v and %v after %d calls", got, tools, failures, calls.Load())
	}
}

func TestASlowOrForgetfulServer(t *testing.T) {
	s, release := echoServer(0), make(chan struct{})
	offer(s, mcp.Tool{Name: "slow"}, func(context.Context, *mcp.CallToolRequest) *mcp.CallToolResult { <-release; return saying("late") })
	var handler atomic.Value
	handler.Store(streamable(s))
	c := connectTo(t, http.HandlerFunc(func(out http.ResponseWriter, in *http.Request) { handler.Load().(http.Handler).ServeHTTP(out, in) }), oneToken(""))
	defer close(release)
	for range 2 {
		if got, failure := callText(t, c, "echo", `{}`); got != "{}" || failure != nil {
			t.Errorf("got %s, %+v", got, failure)
		}
		handler.Store(streamable(s)) // it has restarted
	}
	given, giveUp := context.WithCancelCause(t.Context())
	giveUp(errors.New("an interrupt"))
	if result, failure := c.Call(given, "docs", "slow", nil); !result.IsError || failure != nil {
		t.Errorf("got %+v, %+v", result, failure)
	}
	c.servers[0].patience = 50 * time.Millisecond
	if got, failure := callText(t, c, "slow", `{}`); failure == nil || !strings.Contains(got, "did not answer in 50ms") {
		t.Errorf("got %s, %+v", got, failure)
	}
}

func TestResultsHoldOnlyWhatModelsTake(t *testing.T) {
	png := []byte("\x89PNG\r\n\x1a\n0000")
	result := convert(&mcp.CallToolResult{IsError: true, Content: []mcp.Content{
		&mcp.TextContent{}, &mcp.ImageContent{Data: png, MIMEType: "image/jpeg"}, &mcp.ImageContent{Data: []byte("<svg>"), MIMEType: "image/png"},
		&mcp.EmbeddedResource{Resource: &mcp.ResourceContents{URI: "a://b", Text: "inside"}}, &mcp.TextContent{Text: strings.Repeat("é", mostText)},
	}}, func(text string) string { return text })
	got, _ := json.Marshal(result)
	if want := `^{"Content":\[{"type":"image".*"image/png".*5 bytes of image/png are left out.*inside.*"é+"}.*too long.*"IsError":true[,}]`; !regexp.MustCompile(want).Match(got) {
		t.Errorf("got %.600s", got)
	}
	if got := convert(&mcp.CallToolResult{StructuredContent: map[string]int{"a": 1}}, strings.Clone).Content[0].Text; got != `{"a":1}` {
		t.Errorf("got %s", got)
	}
}

func TestModelNamesAreValidAndDistinct(t *testing.T) {
	valid, seen := regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`), map[string][2]string{}
	random, pieces := rand.New(rand.NewPCG(1, 2)), []string{"a", "_", "__", ".", "é", strings.Repeat("b", 30)}
	for range 5000 {
		var pair [2]string
		for i := range 2 + random.IntN(6) {
			pair[i%2] += pieces[random.IntN(len(pieces))]
		}
		name := ModelName(pair[0], pair[1])
		if other, taken := seen[name]; !valid.MatchString(name) || taken && other != pair {
			t.Fatalf("%q has the name %s, as has %q", pair, name, other)
		}
		seen[name] = pair
	}
}

func TestAClosedClientDoesNotConnectAgain(t *testing.T) {
	var requests atomic.Int32
	working := streamable(echoServer(0))
	c := connectTo(t, http.HandlerFunc(func(out http.ResponseWriter, in *http.Request) {
		if in.Method == http.MethodPost {
			requests.Add(1)
		}
		working.ServeHTTP(out, in)
	}), oneToken(""))
	if _, failure := callText(t, c, "echo", `{}`); failure != nil {
		t.Fatal(failure)
	}
	c.Close()
	before := requests.Load()
	if got, failure := callText(t, c, "echo", `{}`); failure == nil || requests.Load() != before {
		t.Errorf("got %s after %d more requests", got, requests.Load()-before)
	}
}
