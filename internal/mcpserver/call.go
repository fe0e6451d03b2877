package mcpserver

import (
	"context"
	"errors"
	"fmt"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/paddock/paddock/internal/api"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/tools/spec"
)

// call is a tool that runs. It can outlast the request that started it.
type call struct {
	cancel   context.CancelFunc
	progress chan api.ToolProgress
	// questions is nil if the client cannot be asked.
	questions <-chan question
	// done is closed once result is set.
	done   chan struct{}
	result spec.Result
}

func (s *Server) handle(ctx context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	size := len(req.Params.Arguments)
	fits := s.open.add(size)
	context.AfterFunc(ctx, func() { s.open.remove(size) }) // the SDK ends ctx once it has sent the result
	// A stream keeps to the bounds itself, for requests of every kind.
	if !fits && s.stream == nil {
		return nil, errBusy
	}
	place := s.stream.claim(req.ID)
	if req.Params.RequestState == "" {
		return s.await(ctx, req, s.start(req, place))
	}
	if place != nil {
		place.pass()
	}
	c, err := s.parked.resume(req.Params)
	if err != nil {
		return nil, err
	}
	return s.await(ctx, req, c)
}

func (s *Server) start(req *mcp.CallToolRequest, place *ticket) *call {
	// Not the request's context, which also ends in a shutdown.
	ctx, cancel := context.WithCancel(context.Background())
	c := &call{cancel: cancel, progress: make(chan api.ToolProgress, 1), done: make(chan struct{})}
	// If the watch fails there is nobody to ask, and the call reports a sandbox that has ended.
	if canAsk(req) && s.questions.hold() == nil {
		c.questions = s.questions.next
	}
	var progress func(api.ToolProgress)
	if req.Params.GetProgressToken() != nil {
		progress = func(p api.ToolProgress) {
			select {
			case c.progress <- p:
			default: // a slow client must not hold up the call
			}
		}
	}
	go func() {
		defer close(c.done)
		defer cancel()
		if c.questions != nil {
			defer s.questions.release()
		}
		var recorded func()
		if place != nil {
			recorded = place.pass
			defer place.pass()
			select {
			case <-place.turn:
			case <-ctx.Done():
			}
		}
		var err error
		if c.result, err = s.box.CallToolInOrder(ctx, req.Params.Name, req.Params.Arguments, progress, recorded); err != nil && c.result.State == "" {
			c.result = spec.Result{State: spec.Interrupted, Text: err.Error()}
		}
	}()
	return c
}

// await attends to a call for as long as one request lasts.
func (s *Server) await(ctx context.Context, req *mcp.CallToolRequest, c *call) (*mcp.CallToolResult, error) {
	asking, withdraw := context.WithCancel(ctx)
	defer withdraw()
	for {
		select {
		case <-c.done:
			return present(c.result), nil
		case p := <-c.progress:
			notify(ctx, req, p)
		case q := <-c.questions:
			if req.ProtocolVersion() >= sessionless {
				return s.parked.park(req.Params.Name, c, q), nil
			}
			go elicit(asking, req.Session, q)
		case <-ctx.Done():
			// Any other cause is a connection that has ended, which is not the user's doing.
			cause := context.Cause(ctx)
			if !errors.Is(cause, context.Canceled) {
				return nil, cause
			}
			c.cancel()
			<-c.done
			return present(c.result), nil
		}
	}
}

func notify(ctx context.Context, req *mcp.CallToolRequest, p api.ToolProgress) {
	token := req.Params.GetProgressToken()
	if token == nil {
		return
	}
	message := fmt.Sprintf("%d bytes of output", p.Bytes)
	if p.LastLine != "" {
		message += ": " + text.Escape(p.LastLine)
	}
	// Progress must grow each time, as only the time does. A client that has gone ends ctx.
	_ = req.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ProgressToken: token, Progress: float64(p.ElapsedMS) / 1000, Message: message})
}
