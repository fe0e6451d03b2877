package bridge

import (
	"encoding/json"

	"github.com/paddock/paddock/internal/tools/spec"
)

// Kind says what an Event tells of.
type Kind string

// The kinds, each with the fields that it sets.
const (
	TextDelta Kind = "text_delta" // Text: a piece of the thread's next Text, which may never come
	Text      Kind = "text"       // Text: a whole message
	Thinking  Kind = "thinking"   // Text, which may be empty
	// ToolStart has Call. It comes once for a call, and if the call must be allowed first, Permission comes in its place.
	ToolStart Kind = "tool_start"
	// Permission has Call, which waits for Conn.Answer. It comes only for tools whose rule is Ask. It follows a ToolStart
	// for the same call only where the protocol does not tell in time that it will ask.
	Permission Kind = "permission"
	// ToolEnd has Call, State, Text and perhaps Images. Every call gets one before its ThreadEnd, TurnEnd or Failed.
	ToolEnd Kind = "tool_end"
	// ThreadStart has Parent, Name, and Text for the subagent's task. A thread that has ended may start again.
	ThreadStart Kind = "thread_start"
	// ThreadEnd has Stop, and Text for the subagent's answer or failure. Every thread gets one before TurnEnd or Failed.
	ThreadEnd Kind = "thread_end"
	Compacted Kind = "compacted" // the harness has shortened its context
	TurnEnd   Kind = "turn_end"  // Stop, and Text for the cause of StopError
	Failed    Kind = "failed"    // Text: why the harness has ended
)

// Stop says why a turn or a thread has ended.
type Stop string

// The stops.
const (
	StopDone        Stop = "done"
	StopInterrupted Stop = "interrupted"
	StopError       Stop = "error"
)

// Event is one thing that a harness has done. Its texts are valid UTF-8, and bounded.
type Event struct {
	Kind Kind
	// Thread is the harness's ID for a subagent, and empty for the main conversation. So is Parent.
	Thread, Parent string
	Name, Text     string
	Images         []Image
	Call           Call
	// State is only what the protocol gives. A failure that it does not explain is spec.Error.
	State spec.State
	Stop  Stop
	// Unasked is set on Failed if the harness has run a call without the permission that it needed. Another start would do so too.
	Unasked bool
}

// Call is a use of a tool.
type Call struct {
	// ID is the harness's, and unique only among the calls that are open.
	ID string
	// Name is the API's where the tool is the same, and so is Input, which is always an object.
	Name  string
	Input json.RawMessage
	// Server is set for a tool of an MCP server.
	Server string
	// Follows names the API's tools whose rules hold for a tool that keeps a name of its own. The strictest counts.
	Follows []string
}
