package wire

import (
	"encoding/json"
	"time"
)

// The types of the events that this server takes or makes.
const (
	UserMessage      = "user.message"
	UserInterrupt    = "user.interrupt"
	ToolConfirmation = "user.tool_confirmation"
	CustomToolResult = "user.custom_tool_result"
	SystemMessage    = "system.message"

	AgentMessage       = "agent.message"
	AgentThinking      = "agent.thinking"
	AgentToolUse       = "agent.tool_use"
	AgentToolResult    = "agent.tool_result"
	AgentMCPToolUse    = "agent.mcp_tool_use"
	AgentMCPToolResult = "agent.mcp_tool_result"
	AgentCustomToolUse = "agent.custom_tool_use"
	ContextCompacted   = "agent.thread_context_compacted"

	StatusRunning     = "session.status_running"
	StatusIdle        = "session.status_idle"
	StatusRescheduled = "session.status_rescheduled"
	StatusTerminated  = "session.status_terminated"
	SessionError      = "session.error"
	SessionUsed       = "session.usage"
	SessionUpdated    = "session.updated"
	SessionDeleted    = "session.deleted"

	RequestStart = "span.model_request_start"
	RequestEnd   = "span.model_request_end"
)

// The reasons for which a session is idle.
const (
	EndTurn          = "end_turn"
	RequiresAction   = "requires_action"
	RetriesExhausted = "retries_exhausted"
	BudgetReached    = "budget_reached"
	Refusal          = "refusal"
)

// Event has the fields of every type of event. Its JSON is a stored format.
type Event struct {
	ID   string `json:"id"`
	Type string `json:"type"`
	// ProcessedAt is null while a message is queued.
	ProcessedAt *time.Time `json:"processed_at"`
	Content     []Block    `json:"content,omitzero"`
	IsError     *bool      `json:"is_error,omitempty"`

	// A call has these.
	Name                string          `json:"name,omitempty"`
	MCPServerName       string          `json:"mcp_server_name,omitempty"`
	Input               json.RawMessage `json:"input,omitempty"`
	EvaluatedPermission string          `json:"evaluated_permission,omitempty"`
	Evaluation          *Evaluation     `json:"evaluation,omitempty"`

	// What answers a call has some of these.
	ToolUseID       string  `json:"tool_use_id,omitempty"`
	MCPToolUseID    string  `json:"mcp_tool_use_id,omitempty"`
	CustomToolUseID string  `json:"custom_tool_use_id,omitempty"`
	Result          string  `json:"result,omitempty"`
	DenyMessage     *string `json:"deny_message,omitempty"`
	// State is how an outside harness says that a call has ended. It extends the API.
	State string `json:"state,omitempty"`
	// App is set in the result of a tool that has an MCP App. It extends the API.
	App *AppMark `json:"app,omitempty"`

	StopReason  *StopReason     `json:"stop_reason,omitempty"`
	StopDetails json.RawMessage `json:"stop_details,omitempty"`
	Error       *Failure        `json:"error,omitempty"`

	// Entry is what a request that starts goes to. It extends the API.
	Entry          *Entry        `json:"entry,omitempty"`
	RequestStartID string        `json:"model_request_start_id,omitempty"`
	ModelUsage     *RequestUsage `json:"model_usage,omitempty"`
	Usage          *SessionUsage `json:"usage,omitempty"`

	// An update has those that it has changed. Budget is a Budget or null.
	Budget   json.RawMessage `json:"budget,omitempty"`
	Agent    *SessionAgent   `json:"agent,omitempty"`
	Metadata Metadata        `json:"metadata,omitempty"`
	Title    *string         `json:"title,omitempty"`

	// Job is set in a system message of the server's own, which tells of a background job's end. It extends the API.
	Job string `json:"job,omitempty"`

	ThreadFields
}

// StopReason says why a session is idle, and which calls it waits for.
type StopReason struct {
	Type     string   `json:"type"`
	EventIDs []string `json:"event_ids,omitempty"`
}

// Failure is the error of a session.error.
type Failure struct {
	Type    string `json:"type"`
	Message string `json:"message"`
	// RetryStatus is "retrying" if the session goes on, and "exhausted" if its turn ends.
	RetryStatus   Tagged `json:"retry_status"`
	MCPServerName string `json:"mcp_server_name,omitempty"`
	RepositoryURL string `json:"repository_url,omitempty"`
	// Attempts are the failures so far of an agent that has fallbacks. It extends the API.
	Attempts []Attempt `json:"attempts,omitempty"`
}

// RequestUsage counts the tokens of one request to a model.
type RequestUsage struct {
	Input      int64 `json:"input_tokens"`
	Output     int64 `json:"output_tokens"`
	CacheRead  int64 `json:"cache_read_input_tokens"`
	CacheWrite int64 `json:"cache_creation_input_tokens"`
}

// SendParams sends events to a session.
type SendParams struct {
	Events []json.RawMessage `json:"events"`
}

// SentEvents answers a send.
type SentEvents struct {
	Data []Event `json:"data"`
}
