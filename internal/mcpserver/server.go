// Package mcpserver serves a sandbox's tools over the Model Context Protocol.
package mcpserver

import (
	"context"
	"fmt"
	"io"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/paddock/paddock/internal/remote"
	"github.com/paddock/paddock/internal/tools/spec"
)

const (
	// maxMessage bounds one message from a client.
	maxMessage = 16 << 20
	// maxOpen and maxOpenBytes bound the requests whose answers a client has not yet taken.
	maxOpen      = 256
	maxOpenBytes = 4 * maxMessage
	// idleLimit is how long an HTTP session lasts without a request.
	idleLimit = time.Hour
	// farewell bounds the wait for the last results to reach a client.
	farewell = 2 * time.Second
	// sessionless is the first protocol version with no sessions, and no requests from the server.
	sessionless = "2026-07-28"
)

var errBusy = &jsonrpc.Error{
	Code: jsonrpc.CodeInvalidRequest,
	Message: fmt.Sprintf("too many requests are open, so this one did not run: the most is %d, with %d MiB in all\nwait for an answer, and send it again",
		maxOpen, maxOpenBytes>>20),
}

// Config says what to serve.
type Config struct {
	Sandbox      *remote.Sandbox
	Tools        []spec.Tool
	Instructions string
	// Version is Paddock's.
	Version string
}

// Server serves one sandbox. Its end cancels no call: those that still run are
// interrupted when the sandbox ends, or this process does.
type Server struct {
	box       *remote.Sandbox
	mcp       *mcp.Server
	questions questions
	parked    parking
	// stream is nil over HTTP.
	stream *stream
	// open has the requests for a tool that have not been answered.
	open load
}

// load counts requests, and the size of their parameters.
type load struct{ count, bytes atomic.Int64 }

// add reports whether they are still within the bounds. Either way, remove must follow.
func (l *load) add(size int) bool {
	count, bytes := l.count.Add(1), l.bytes.Add(int64(size))
	return count <= maxOpen && bytes <= maxOpenBytes
}

func (l *load) remove(size int) {
	l.count.Add(-1)
	l.bytes.Add(-int64(size))
}

// New prepares a server.
func New(config Config) *Server {
	s := &Server{box: config.Sandbox, questions: questions{box: config.Sandbox, next: make(chan question)}}
	s.mcp = mcp.NewServer(&mcp.Implementation{Name: "paddock", Title: "Paddock", Version: config.Version}, &mcp.ServerOptions{
		Instructions: config.Instructions,
		Capabilities: &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{}},
	})
	for _, tool := range config.Tools {
		// This form leaves the arguments unchecked, so that the sandbox rejects and records bad ones.
		s.mcp.AddTool(describe(tool), s.handle)
	}
	return s
}

// ServeStreams serves one client, until its input or ctx ends.
func (s *Server) ServeStreams(ctx context.Context, in io.ReadCloser, out io.WriteCloser) error {
	s.stream = newStream(in, out)
	session, err := s.mcp.Connect(context.WithoutCancel(ctx), s.stream, nil)
	if err != nil {
		return err
	}
	ended := make(chan error, 1)
	go func() { ended <- session.Wait() }()
	select {
	case err := <-ended:
		if err != nil {
			return fmt.Errorf("cannot talk to the client: %w\nstart paddock mcp from an MCP client, with the stdio transport", err)
		}
	case <-ctx.Done():
		s.drain()
	}
	return nil
}

// drain gives the requests that are open a moment to be answered. Closing a
// session would drop their results.
func (s *Server) drain() {
	for deadline := time.Now().Add(farewell); s.open.count.Load() > 0 && time.Now().Before(deadline); {
		time.Sleep(time.Millisecond)
	}
}
