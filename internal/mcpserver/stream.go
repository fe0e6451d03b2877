package mcpserver

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"io"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// stream is the stdio transport. Only it sees the order of calls, as the SDK handles each in a goroutine.
type stream struct {
	mcp.Connection
	in  io.ReadCloser
	out *lineWriter
	// unsent has each request until its answer has been written.
	unsent load

	mu sync.Mutex
	// open has the requests that have not been answered.
	open map[jsonrpc.ID]*request
	// last is closed once the newest call has passed its turn on.
	last chan struct{}
}

type request struct {
	// ticket is nil if this is no tool call, or the handler has claimed it.
	ticket *ticket
	// silent is set if its protocol version forbids an answer after a cancellation.
	silent, cancelled bool
	size              int
}

// ticket is a call's place in the order.
type ticket struct {
	turn <-chan struct{}
	// pass lets the next call start, but not before this one's turn has come.
	pass func()
}

func newStream(in io.ReadCloser, out io.WriteCloser) *stream {
	s := &stream{in: in, out: &lineWriter{WriteCloser: out}, open: map[jsonrpc.ID]*request{}, last: make(chan struct{})}
	close(s.last)
	return s
}

func (s *stream) Connect(ctx context.Context) (_ mcp.Connection, err error) {
	lines := &lineReader{Closer: s.in, in: bufio.NewReaderSize(s.in, 64<<10), out: s.out}
	s.Connection, err = (&mcp.IOTransport{Reader: lines, Writer: s.out, MaxLineLength: -1}).Connect(ctx)
	return s, err
}

func (s *stream) Read(ctx context.Context) (jsonrpc.Message, error) {
	for {
		message, err := s.Connection.Read(ctx)
		if errors.Is(err, io.EOF) || errors.Is(err, errInput) || ctx.Err() != nil {
			return message, err
		}
		if err != nil {
			s.out.refuse(jsonrpc.CodeInvalidRequest, "the line is not a JSON-RPC 2.0 message\ncheck its jsonrpc, id and method")
			continue
		}
		req, ok := message.(*jsonrpc.Request)
		switch {
		case !ok || !req.IsCall():
			return message, nil
		case !s.admit(req):
			s.out.refuse(jsonrpc.CodeInvalidRequest, "an open request has the same id\ngive each request its own")
		case s.unsent.add(len(req.Params)):
			return message, nil
		default:
			// If the client does not read, this waits, and no more is taken from it.
			_ = s.Write(ctx, &jsonrpc.Response{ID: req.ID, Error: errBusy}) // one that has gone shows in the next read
		}
	}
}

// admit refuses an id that is in use: the SDK would never answer, and so never free the ticket.
func (s *stream) admit(req *jsonrpc.Request) bool {
	var params struct {
		Meta struct {
			Version string `json:"io.modelcontextprotocol/protocolVersion"`
		} `json:"_meta"`
	}
	_ = json.Unmarshal(req.Params, &params) // the SDK reports bad ones
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.open[req.ID] != nil {
		return false
	}
	r := &request{silent: params.Meta.Version >= sessionless, size: len(req.Params)}
	s.open[req.ID] = r
	if req.Method == "tools/call" {
		turn, next := s.last, make(chan struct{})
		s.last = next
		r.ticket = &ticket{turn, sync.OnceFunc(func() {
			go func() {
				<-turn
				close(next)
			}()
		})}
	}
	return true
}

// claim hands over a request's ticket, which the caller must pass. There is none over HTTP.
func (s *stream) claim(id jsonrpc.ID) (t *ticket) {
	if s == nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if r := s.open[id]; r != nil {
		t, r.ticket = r.ticket, nil
	}
	return t
}

// DropResponse is how the SDK tells a transport that the client has cancelled a request.
func (s *stream) DropResponse(id jsonrpc.ID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if r := s.open[id]; r != nil {
		r.cancelled = true
	}
}

func (s *stream) Write(ctx context.Context, message jsonrpc.Message) error {
	if response, ok := message.(*jsonrpc.Response); ok {
		if r := s.finish(response.ID); r != nil {
			defer s.unsent.remove(r.size)
			if r.silent && r.cancelled {
				return nil
			}
		}
	}
	return s.Connection.Write(ctx, message)
}

// finish forgets a request, and returns it if it was open.
func (s *stream) finish(id jsonrpc.ID) *request {
	if t := s.claim(id); t != nil { // it never reached the handler
		t.pass()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	r := s.open[id]
	delete(s.open, id)
	return r
}
