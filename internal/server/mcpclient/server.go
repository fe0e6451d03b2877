package mcpclient

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/paddock/paddock/internal/server/outbound"
	"github.com/paddock/paddock/internal/server/wire"
)

var errClosed = errors.New("the session has closed its connection")

// server is one of an agent's.
type server struct {
	wire.MCPServer
	courier  *courier
	patience time.Duration
	offers   mcp.ClientCapabilities
	// connecting is held by the one operation that connects.
	connecting chan struct{}
	// child is the latest run of a stdio server.
	child atomic.Pointer[child]

	mu       sync.Mutex
	start    Starter
	current  *connection
	failures int
	closed   bool
	// callFailed says how the last call went.
	callFailed bool
}

type connection struct {
	session *mcp.ClientSession
	child   *child
	// tools is nil until they have been listed. The server's mu guards it, and pages.
	tools []Tool
	pages map[string]*wire.AppResource
}

func newServer(s wire.MCPServer, route outbound.Route, tokens Tokens) *server {
	return &server{MCPServer: s, courier: newCourier(s.URL, route, tokens), patience: operationTime, connecting: make(chan struct{}, 1)}
}

func (s *server) stopped() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.failures >= mostFailures
}

func (s *server) whyStopped() string {
	return fmt.Sprintf("the MCP server %s is not used any more, after %d failures in a row", s.Name, mostFailures)
}

func (s *server) connection(ctx context.Context) (*connection, error) {
	select {
	case s.connecting <- struct{}{}:
		defer func() { <-s.connecting }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	s.mu.Lock()
	c, closed := s.current, s.closed
	s.mu.Unlock()
	switch {
	case closed: // its route may be one that the session no longer has
		return nil, errClosed
	case c != nil && !c.child.stale():
		c.child.begin()
		return c, nil
	case c != nil:
		s.drop(c)
	}
	session, err := s.connect(ctx)
	if err != nil {
		return nil, err
	}
	c = &connection{session: session, child: s.child.Load(), pages: map[string]*wire.AppResource{}}
	s.mu.Lock()
	s.current = c
	closed = s.closed
	s.mu.Unlock()
	if closed {
		s.drop(c)
		return nil, errClosed
	}
	go func() {
		_ = session.Wait() // the next operation connects again, and tells of a failure
		s.drop(c)
	}()
	return c, nil
}

// connect tries streamable HTTP, and then SSE if the server has refused that as an old one would.
func (s *server) connect(ctx context.Context) (*mcp.ClientSession, error) {
	client := mcp.NewClient(&mcp.Implementation{Name: "paddockd", Version: "1"}, &mcp.ClientOptions{Capabilities: &s.offers})
	if s.Type == wire.StdioServer {
		return s.connectStdio(ctx, client)
	}
	web := &http.Client{Transport: s.courier}
	session, err := client.Connect(ctx, &mcp.StreamableClientTransport{
		Endpoint: s.URL, HTTPClient: web, DisableStandaloneSSE: true, MaxRetries: 2, MaxEventSize: mostMessage,
	}, nil)
	first := s.courier.trouble()
	if err != nil && first.response != nil && slices.Contains([]int{400, 404, 405, 415}, first.response.StatusCode) {
		_ = s.courier.note(trouble{})
		session, err = client.Connect(ctx, &mcp.SSEClientTransport{Endpoint: s.URL, HTTPClient: web, MaxEventSize: mostMessage},
			&mcp.ClientSessionOptions{ProtocolVersion: "2025-11-25"})
	}
	if err == nil {
		_ = s.courier.note(trouble{}) // an older server refuses the first request
	}
	return session, err
}

func (s *server) drop(c *connection) {
	s.mu.Lock()
	if s.current == c {
		s.current = nil
	}
	s.mu.Unlock()
	c.child.kill()
	go func() {
		_ = c.session.Close() // it may wait for the server
		s.courier.plain.CloseIdleConnections()
		s.courier.confidential.CloseIdleConnections()
	}()
}

func (s *server) close() {
	s.mu.Lock()
	c := s.current
	s.closed = true
	s.mu.Unlock()
	if c != nil {
		s.drop(c)
	}
}

// operate runs f on a connection, within the time for one operation. It returns nil, and no failure, if ctx has ended.
func (s *server) operate(ctx context.Context, f func(context.Context, *connection) error) *Failure {
	bounded, cancel := context.WithTimeout(ctx, s.patience)
	defer cancel()
	var err error
	// A server that has forgotten the session has not acted on the request.
	for try := 0; try == 0 || try == 1 && errors.Is(err, mcp.ErrSessionMissing); try++ {
		_ = s.courier.note(trouble{})
		var c *connection
		if c, err = s.connection(bounded); err != nil {
			break
		}
		if err = f(bounded, c); err != nil && ctx.Err() == nil {
			s.drop(c)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if err == nil {
		s.failures = 0
	}
	if err == nil || ctx.Err() != nil {
		return nil
	}
	if !isForApp(ctx) {
		s.failures++
	}
	t := s.courier.trouble()
	failure, cause := &Failure{Type: ConnectionFailed, Server: s.Name, Exhausted: s.failures >= mostFailures}, t.explain(err)
	if bounded.Err() != nil {
		cause = "it did not answer in " + s.patience.String()
	} else if t.unauthorised() {
		failure.Type = AuthenticationFailed
	}
	cause = s.courier.redact(s.child.Load().explain(cause, bounded.Err() != nil))
	failure.Message = fmt.Sprintf("the MCP server %s has failed: %s", s.Name, strings.ToValidUTF8(cause[:min(len(cause), 1000)], ""))
	if failure.Exhausted {
		failure.Message += fmt.Sprintf("; after %d failures in a row it is not tried again", mostFailures)
	}
	return failure
}

func (s *server) tools(ctx context.Context) (tools []Tool, failure *Failure) {
	s.mu.Lock()
	if s.current != nil && !s.current.child.stale() {
		tools = s.current.tools
	}
	s.mu.Unlock()
	if tools != nil {
		return tools, nil
	}
	// A listing that follows a failed call must not pass for a recovery.
	s.mu.Lock()
	before := s.failures
	s.mu.Unlock()
	failure = s.operate(ctx, func(ctx context.Context, c *connection) (err error) {
		tools, err = s.list(ctx, c.session)
		s.mu.Lock()
		defer s.mu.Unlock()
		c.tools = tools
		return err
	})
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.callFailed {
		s.failures = max(s.failures, before)
	}
	return tools, failure
}

func (s *server) call(ctx context.Context, tool string, input json.RawMessage) (Answer, *Failure) {
	if s.stopped() {
		return unanswered(s.whyStopped()), nil
	}
	result := unanswered("the call was given up; the server may have acted on it")
	failure := s.operate(ctx, func(ctx context.Context, c *connection) error {
		answer, err := c.session.CallTool(ctx, &mcp.CallToolParams{Name: tool, Arguments: input})
		if s.isRefusal(err) {
			answer, err = &mcp.CallToolResult{IsError: true, Content: []mcp.Content{&mcp.TextContent{Text: err.Error()}}}, nil
		}
		if err == nil {
			result = Answer{convert(answer, s.courier.redact), answer, s.courier.redact}
		}
		return err
	})
	s.mu.Lock()
	if failure == nil || !isForApp(ctx) {
		s.callFailed = failure != nil
	}
	s.mu.Unlock()
	if failure != nil {
		result = unanswered(failure.Message + "; it may have acted on the call")
	}
	return result, failure
}

// isRefusal reports that the server works, and has refused one call.
func (s *server) isRefusal(err error) bool {
	// These may come with an HTTP error.
	if errors.Is(err, &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams}) || errors.Is(err, &jsonrpc.Error{Code: jsonrpc.CodeMethodNotFound}) {
		return true
	}
	// The codes in between are the SDK's own.
	refusal, ok := errors.AsType[*jsonrpc.Error](err)
	t := s.courier.trouble()
	return ok && t.err == nil && t.response == nil && (refusal.Code < -32099 || refusal.Code > -32001)
}
