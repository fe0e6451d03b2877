package paddock

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/paddock/paddock/internal/tools"
	"github.com/paddock/paddock/internal/tools/spec"
)

type (
	// Tool describes a tool to a model: its Name, its Description, and the JSON
	// Schema of its arguments.
	Tool = spec.Tool
	// Result is the outcome of a call. Its Text is all that a model needs to read,
	// and its State is what a program should go by.
	Result = spec.Result
	// State says how a call ended: "success", "error", "exit_nonzero", "timeout",
	// "signal", "cancelled", "rejected" or "interrupted".
	State = spec.State
	// Image is a picture in a Result.
	Image = spec.Image
)

// Tools lists the tools that Call takes.
func Tools() []Tool { return tools.List() }

// Call uses one of the agent's tools inside the sandbox. args is marshalled to JSON,
// so a model's own arguments can be passed as a json.RawMessage.
//
// Whatever goes wrong with the tool is in the Result: the error says only that the
// sandbox could not be reached. When ctx ends, the call is cancelled, and Call still
// returns the Result that was recorded.
func (s *Sandbox) Call(ctx context.Context, tool string, args any) (*Result, error) {
	raw, err := json.Marshal(args)
	if err != nil {
		return &Result{State: spec.Rejected, Text: fmt.Sprintf("the arguments are not JSON: %v\npass them as an object", err)}, nil
	}
	result, err := s.remote.CallTool(ctx, tool, raw, nil)
	if err != nil {
		return nil, err
	}
	return &result, nil
}
