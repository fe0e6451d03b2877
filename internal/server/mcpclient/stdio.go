package mcpclient

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/paddock/paddock/internal/server/wire"
)

const (
	// A server may send so many messages and bytes from the start of one operation to the next. It would
	// otherwise fill the SDK's queue, even while the session is idle.
	mostUnasked      = 10_000
	mostUnaskedBytes = 4 * mostMessage
	// writeTime is how long a server may leave its input unread. No context ends a write.
	writeTime = 5 * time.Second
	// exitTime is how long to wait for the status of a server whose pipes have closed.
	exitTime   = 2 * time.Second
	mostStderr = 600
)

var errDeaf = errors.New("it does not read its standard input")

// Process is a server in a sandbox. Close kills it.
type Process interface {
	io.ReadWriteCloser
	Done() <-chan struct{}
	Wait() error
	Stderr() string
	// Stale reports that it must be started anew.
	Stale() bool
}

// Starter starts a stdio server in the session's sandbox. Its error is safe to show.
type Starter func(context.Context, wire.MCPServer) (Process, error)

// StartWith says how the stdio servers are started from now on. Until it is called, they fail.
func (c *Client) StartWith(start Starter) {
	for _, s := range c.servers {
		s.mu.Lock()
		s.start = start
		s.mu.Unlock()
	}
}

// child is one run of a stdio server, and the SDK's transport to it. Its methods do nothing for nil, which a remote server has.
type child struct {
	process         Process
	messages, bytes atomic.Int64
	// fault is why it was killed, if it was.
	fault  atomic.Pointer[error]
	killed atomic.Bool
}

func (s *server) connectStdio(ctx context.Context, client *mcp.Client) (*mcp.ClientSession, error) {
	s.mu.Lock()
	start := s.start
	s.mu.Unlock()
	if s.child.Store(nil); start == nil {
		return nil, errors.New("the session has no sandbox to start it in")
	}
	process, err := start(ctx, s.MCPServer)
	if err != nil {
		return nil, err
	}
	c := &child{process: process}
	s.child.Store(c)
	session, err := client.Connect(ctx, c, nil)
	if err != nil {
		c.kill()
	}
	return session, err
}

// Connect implements mcp.Transport.
func (c *child) Connect(ctx context.Context) (mcp.Connection, error) {
	conn, err := (&mcp.IOTransport{Reader: pipes{c}, Writer: pipes{c}, MaxLineLength: mostMessage}).Connect(ctx)
	return counted{conn, c}, err
}

func (c *child) begin() {
	if c != nil {
		c.messages.Store(0)
		c.bytes.Store(0)
	}
}

func (c *child) stale() bool { return c != nil && (c.killed.Load() || c.process.Stale()) }

func (c *child) kill() {
	if c != nil {
		c.killed.Store(true)
		_ = c.process.Close() // it cannot fail
	}
}

// fail kills it, and keeps the cause unless that only follows from an earlier kill.
func (c *child) fail(cause error) error {
	if !c.killed.Load() {
		c.fault.CompareAndSwap(nil, &cause)
	}
	c.kill()
	return cause
}

// awaitExit lets the status and the last words of one that is ending arrive.
func (c *child) awaitExit() {
	select {
	case <-c.process.Done():
		if err := c.process.Wait(); err != nil {
			_ = c.fail(err)
		} else {
			_ = c.fail(errors.New("it has exited"))
		}
	case <-time.After(exitTime):
	}
}

// explain puts the real cause in place of the SDK's, and adds the end of standard error.
func (c *child) explain(cause string, timedOut bool) string {
	if c == nil {
		return cause
	} else if fault := c.fault.Load(); fault != nil && !timedOut {
		cause = (*fault).Error()
	}
	if tail := c.process.Stderr(); tail != "" {
		tail = strings.ReplaceAll(tail[max(0, len(tail)-mostStderr):], "\x00", "")
		cause = fmt.Sprintf("%.300s; its standard error ends with: %s", cause, tail)
	}
	return cause
}

// pipes are a child's standard input and output.
type pipes struct{ c *child }

func (p pipes) Read(data []byte) (int, error) {
	n, err := p.c.process.Read(data)
	if p.c.bytes.Add(int64(n)) > mostUnaskedBytes {
		return 0, p.c.fail(fmt.Errorf("it has sent more than %d MiB for one request", mostUnaskedBytes>>20))
	} else if errors.Is(err, io.EOF) {
		p.c.awaitExit()
	}
	return n, err
}

func (p pipes) Write(data []byte) (int, error) {
	deaf := time.AfterFunc(writeTime, func() { _ = p.c.fail(errDeaf) })
	n, err := p.c.process.Write(data)
	if deaf.Stop(); err != nil {
		p.c.awaitExit()
	}
	return n, err
}

func (p pipes) Close() error {
	p.c.kill()
	return nil
}

// counted is a connection that bounds the number of messages.
type counted struct {
	mcp.Connection
	c *child
}

func (c counted) Read(ctx context.Context) (jsonrpc.Message, error) {
	message, err := c.Connection.Read(ctx)
	switch {
	case errors.Is(err, io.EOF):
		_ = c.c.fail(errors.New("it has closed its standard output"))
	case err != nil:
		_ = c.c.fail(fmt.Errorf("its standard output must hold only JSON-RPC messages, of at most %d MiB each: %.200s", mostMessage>>20, err.Error()))
	case c.c.messages.Add(1) > mostUnasked:
		return nil, c.c.fail(fmt.Errorf("it has sent more than %d messages for one request", mostUnasked))
	}
	return message, err
}
