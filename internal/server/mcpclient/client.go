// Package mcpclient gives a session the tools of its agent's MCP servers.
package mcpclient

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/paddock/paddock/internal/server/outbound"
	"github.com/paddock/paddock/internal/server/wire"
)

// The types of a Failure.
const (
	ConnectionFailed     = "mcp_connection_failed_error"
	AuthenticationFailed = "mcp_authentication_failed_error"
)

const (
	operationTime = time.Minute
	// mostFailures in a row stop the use of a server, for as long as the Client lasts.
	mostFailures = 5
)

// Tokens gives the bearer token for a server, or "". If rejected is set, the server has refused that one.
type Tokens interface {
	Token(ctx context.Context, serverURL, rejected string) (string, error)
}

// Tool is one that a server offers. Its wire.Tool has the name that the model gets.
type Tool struct {
	wire.Tool
	Server, RemoteName string
	UI
}

// Failure is for a session.error event. Its message holds no secret.
type Failure struct {
	Type, Server, Message string
	// Exhausted says that the server will not be tried again.
	Exhausted bool
}

// Client holds a session's connections. It connects when first used, and its methods may be called concurrently.
type Client struct{ servers []*server }

// New opens nothing yet.
func New(servers []wire.MCPServer, route outbound.Route, tokens Tokens) *Client {
	c := new(Client)
	for _, s := range servers {
		c.servers = append(c.servers, newServer(s, route, tokens))
	}
	return c
}

// Tools lists the tools of the servers that work, in a stable order. A server that has been stopped
// is reported once. Each server's list is kept for as long as its connection.
func (c *Client) Tools(ctx context.Context) (tools []Tool, failures []Failure) {
	lists, failed := make([][]Tool, len(c.servers)), make([]*Failure, len(c.servers))
	var asking sync.WaitGroup
	for i, s := range c.servers {
		if !s.stopped() {
			asking.Go(func() { lists[i], failed[i] = s.tools(ctx) })
		}
	}
	asking.Wait()
	for i := range c.servers {
		if tools = append(tools, lists[i]...); failed[i] != nil {
			failures = append(failures, *failed[i])
		}
	}
	return tools, failures
}

// Call runs a tool, by its server's name for it. There is always a result, and a Failure too if the server was at fault.
func (c *Client) Call(ctx context.Context, serverName, tool string, input json.RawMessage) (Answer, *Failure) {
	if s := c.server(serverName); s != nil {
		return s.call(ctx, tool, input)
	}
	return unanswered(fmt.Sprintf("the agent no longer has the MCP server %q", serverName)), nil
}

// Close ends every connection, without waiting for the servers.
func (c *Client) Close() {
	for _, s := range c.servers {
		s.close()
	}
}

var unfit = regexp.MustCompile(`[^A-Za-z0-9_-]`)

// ModelName is a name that every model accepts, and that no other server's tool has.
func ModelName(server, tool string) string {
	const most = 64
	name := "mcp__" + server + "__" + tool
	if len(name) <= most && !unfit.MatchString(name) && !strings.Contains(server+"_", "__") {
		return name
	}
	// Its own prefix keeps a server from naming a tool so as to match this.
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q", server, tool))
	name = fmt.Sprintf("mcp_%x_%s", sum[:8], unfit.ReplaceAllString(tool, "_"))
	return name[:min(len(name), most)]
}

// Probe connects with one token and lists the tools. It returns the step that has failed, or nil.
func Probe(ctx context.Context, route outbound.Route, serverURL, token string) *wire.MCPProbe {
	s := newServer(wire.MCPServer{URL: serverURL}, route, oneToken(token))
	defer s.close()
	ctx, cancel := context.WithTimeout(ctx, s.patience)
	defer cancel()
	method := "initialize"
	c, err := s.connection(ctx)
	if err == nil {
		method = "tools/list"
		_, err = c.session.ListTools(ctx, nil)
	}
	if err == nil {
		return nil
	}
	return &wire.MCPProbe{Method: method, HTTPResponse: s.courier.trouble().response}
}

type oneToken string

func (t oneToken) Token(context.Context, string, string) (string, error) { return string(t), nil }
