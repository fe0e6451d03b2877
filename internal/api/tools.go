package api

import (
	"encoding/json"

	"github.com/paddock/paddock/internal/tools/journal"
	"github.com/paddock/paddock/internal/tools/output"
	"github.com/paddock/paddock/internal/tools/spec"
)

// The methods for the agent's tools.
const (
	// ToolsList returns []spec.Tool.
	ToolsList = "tools.list"
	// ToolsInstructions returns a string that tells a model what the sandbox allows.
	ToolsInstructions = "tools.instructions"
	// ToolsCall takes a ToolCall, and returns a ToolStarted. ToolEvent lines follow,
	// up to one with the result. Meanwhile the client may send a ToolCancel line.
	// If it closes its side instead, the call is interrupted.
	ToolsCall = "tools.call"
	// JobsList returns []journal.Record.
	JobsList = "jobs.list"
	// JobsOutput takes a JobParams, and returns a JobPage.
	JobsOutput = "jobs.output"
	// JobsKill takes a JobParams, and returns the job's journal.Record once it has ended.
	JobsKill = "jobs.kill"
)

// ToolCall asks for one use of a tool.
type ToolCall struct {
	Tool string          `json:"tool"`
	Args json.RawMessage `json:"args,omitempty"`
	// InOrder makes the call wait for the earlier such calls that it depends on.
	InOrder bool `json:"in_order,omitempty"`
	// Stream has the output of a plain bash or exec sent as it comes. The result's text
	// then holds only what neither the output nor the result's other fields tell.
	Stream bool `json:"stream,omitempty"`
}

// ToolStarted gives the ID under which a call was recorded, or 0 if it was not.
type ToolStarted struct {
	ID int64 `json:"id"`
}

// ToolEvent holds one of its fields.
type ToolEvent struct {
	Progress *ToolProgress `json:"progress,omitempty"`
	Output   string        `json:"output,omitempty"`
	Result   *spec.Result  `json:"result,omitempty"`
}

// ToolProgress tells of a call that is still running.
type ToolProgress struct {
	ElapsedMS int64 `json:"elapsed_ms"`
	// Bytes counts the output so far. LastLine is not escaped.
	Bytes    int64  `json:"bytes"`
	LastLine string `json:"last_line"`
}

// ToolCancel gives a call up at its user's wish. The result still comes.
type ToolCancel struct {
	Cancel bool `json:"cancel"`
}

// JobParams names a job, and for its output the byte to read from.
type JobParams struct {
	Job    string `json:"job"`
	Offset int64  `json:"offset,omitempty"`
}

// JobPageChars is the most that a JobPage holds.
const JobPageChars = 256 << 10

// JobPage is a job as it stands, and a part of its output.
type JobPage struct {
	Job journal.Record `json:"job"`
	output.Page
}
