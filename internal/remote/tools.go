package remote

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/paddock/paddock/internal/api"
	"github.com/paddock/paddock/internal/control"
	"github.com/paddock/paddock/internal/link"
	"github.com/paddock/paddock/internal/tools/spec"
)

// maxArgs leaves room in a request of the control API.
const maxArgs = 15 << 20

// CallTool uses one of the agent's tools. The error says that the sandbox could not
// be reached. When ctx ends the call is cancelled, and its result still returned.
// progress may be nil.
func (s *Sandbox) CallTool(ctx context.Context, tool string, args json.RawMessage, progress func(api.ToolProgress)) (spec.Result, error) {
	return s.CallToolInOrder(ctx, tool, args, progress, nil)
}

// CallToolInOrder is CallTool for a call that waits for the earlier ones that it depends on.
// recorded is told once it has its place. If that is nil, the call waits for none.
func (s *Sandbox) CallToolInOrder(ctx context.Context, tool string, args json.RawMessage, progress func(api.ToolProgress), recorded func()) (spec.Result, error) {
	select {
	case <-ctx.Done():
		return spec.Result{State: spec.Cancelled, Text: "[cancelled before it started]"}, nil
	case <-s.Done():
		return spec.Result{}, s.Explain(link.ErrClosed)
	default:
	}
	if len(args) > 0 {
		var err error
		// As they will be sent, since escapes make them grow.
		if args, err = json.Marshal(args); err != nil {
			return spec.Result{State: spec.Rejected, Text: "the arguments are not JSON\npass them as an object"}, nil
		}
	}
	if len(args)+len(tool) > maxArgs {
		return spec.Result{State: spec.Rejected, Text: fmt.Sprintf("the arguments take more than %d MiB\ndo it in parts", maxArgs>>20)}, nil
	}
	// Not ended by ctx: a closed connection would count as an interruption.
	opening, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
	defer cancel()
	var started api.ToolStarted
	conn, err := control.Open(opening, s.Dir, api.ToolsCall, api.ToolCall{Tool: tool, Args: args, InOrder: recorded != nil}, &started)
	if err != nil {
		return spec.Result{}, describe(s.Entry, err)
	}
	defer conn.Close()
	if recorded != nil {
		recorded()
	}
	returned := make(chan struct{})
	defer close(returned)
	go func() {
		// Any failure here shows in the next read.
		select {
		case <-ctx.Done():
			_ = json.NewEncoder(conn).Encode(api.ToolCancel{Cancel: true})
		case <-s.Done():
			_ = conn.CloseWrite()
		case <-returned:
			return
		}
		_ = conn.SetReadDeadline(time.Now().Add(patience))
	}()
	for lines := json.NewDecoder(conn); ; {
		var event api.ToolEvent
		switch err := lines.Decode(&event); {
		case err != nil:
			return spec.Result{
				ID: started.ID, State: spec.Interrupted,
				Text: "[interrupted: the sandbox stopped answering; the call may have done part of its work, and is not run again]",
			}, nil
		case event.Result != nil:
			return *event.Result, nil
		case event.Progress != nil && progress != nil:
			progress(*event.Progress)
		}
	}
}

// Instructions tell a model what the sandbox allows, and what to do on a denial.
func (s *Sandbox) Instructions(ctx context.Context) (instructions string, err error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	err = Call(ctx, s.Entry, api.ToolsInstructions, nil, &instructions)
	return instructions, err
}
