package wire

import (
	"encoding/json"
	"strings"
	"time"
)

// The types of the events of threads.
const (
	ThreadCreated     = "session.thread_created"
	ThreadRunning     = "session.thread_status_running"
	ThreadIdle        = "session.thread_status_idle"
	ThreadRescheduled = "session.thread_status_rescheduled"
	ThreadTerminated  = "session.thread_status_terminated"
	MessageSent       = "agent.thread_message_sent"
	MessageReceived   = "agent.thread_message_received"
)

// The types of a Multiagent, of its parts, and of an agent that is defined for one thread.
const (
	Coordinator        = "coordinator"
	Multiagent20261001 = "multiagent_20261001"
	Enabled            = "enabled"
	Disabled           = "disabled"
	InlineAgent        = "inline"
)

const threadPrefix = "sthr"

// NewThreadID names a child thread.
func NewThreadID() string { return NewID(threadPrefix) }

// IsThreadID tells a thread's ID from a session's.
func IsThreadID(id string) bool { return strings.HasPrefix(id, threadPrefix+"_") }

// PrimaryThreadID names the thread that every session has.
func PrimaryThreadID(session string) string {
	return threadPrefix + strings.TrimPrefix(session, "sesn")
}

// ThreadFields are those of an Event that concern threads.
type ThreadFields struct {
	SessionThreadID string `json:"session_thread_id,omitempty"`
	AgentName       string `json:"agent_name,omitempty"`
	FromThreadID    string `json:"from_session_thread_id,omitempty"`
	FromAgentName   string `json:"from_agent_name,omitempty"`
	ToThreadID      string `json:"to_session_thread_id,omitempty"`
	ToAgentName     string `json:"to_agent_name,omitempty"`
	// WorkflowRunID is null in a ThreadCreated.
	WorkflowRunID json.RawMessage `json:"workflow_run_id,omitempty"`
}

// Thread is one agent's conversation within a session.
type Thread struct {
	ID             string  `json:"id"`
	Type           string  `json:"type"`
	SessionID      string  `json:"session_id"`
	ParentThreadID *string `json:"parent_thread_id"`
	Status         string  `json:"status"`
	// Agent is a SessionAgent without multiagent, and if it is inline without an ID and a version.
	Agent      json.RawMessage `json:"agent"`
	Stats      ThreadStats     `json:"stats"`
	Usage      SessionUsage    `json:"usage"`
	CreatedAt  time.Time       `json:"created_at"`
	UpdatedAt  time.Time       `json:"updated_at"`
	ArchivedAt *time.Time      `json:"archived_at"`
	// WorkflowRunID is always null.
	WorkflowRunID *string `json:"workflow_run_id"`
}

// ThreadStats says how long a thread has run. StartupSeconds is always 0.
type ThreadStats struct {
	SessionStats
	StartupSeconds float64 `json:"startup_seconds"`
}

// Multiagent says which agents an agent may start as threads. Its JSON is a stored format.
type Multiagent struct {
	Type string `json:"type"`
	// Agents is a Coordinator's roster. An agent has references in it, and a session whole agents.
	Agents []json.RawMessage `json:"agents,omitzero"`
	// A Multiagent20261001 has these. Advisor and Workflows are always disabled.
	Subagents *Subagents `json:"subagents,omitempty"`
	Advisor   *Tagged    `json:"advisor,omitempty"`
	Workflows *Tagged    `json:"workflows,omitempty"`
}

// Subagents is the roster of a Multiagent20261001.
type Subagents struct {
	Type             string            `json:"type"`
	InlineAgents     *Tagged           `json:"inline_agents,omitempty"`
	PredefinedAgents []json.RawMessage `json:"predefined_agents,omitzero"`
}

// Roster returns the saved agents that may be started. Those of an agent have only an ID and a version.
func (m *Multiagent) Roster() (roster []SessionAgent) {
	if m == nil {
		return nil
	}
	entries := m.Agents
	if m.Subagents != nil {
		entries = m.Subagents.PredefinedAgents
	}
	roster = make([]SessionAgent, len(entries))
	for i, entry := range entries {
		_ = json.Unmarshal(entry, &roster[i]) // this server has encoded it
	}
	return roster
}

// WithRoster returns a copy that has other entries.
func (m Multiagent) WithRoster(entries []json.RawMessage) *Multiagent {
	entries = append([]json.RawMessage{}, entries...)
	if m.Subagents == nil {
		m.Agents = entries
	} else if m.Subagents.Type == Enabled {
		m.Subagents = &Subagents{Enabled, m.Subagents.InlineAgents, entries}
	}
	return &m
}

// AllowsInline reports whether the agent may define agents of its own.
func (m *Multiagent) AllowsInline() bool {
	return m != nil && m.Subagents != nil && m.Subagents.InlineAgents != nil && m.Subagents.InlineAgents.Type == Enabled
}

// InThread returns the agent as a thread or a session's roster shows it.
func (a *SessionAgent) InThread() json.RawMessage {
	var fields map[string]json.RawMessage
	data, _ := json.Marshal(a) // it came from JSON
	_ = json.Unmarshal(data, &fields)
	if delete(fields, "multiagent"); a.Type == InlineAgent {
		delete(fields, "id")
		delete(fields, "version")
	}
	data, _ = json.Marshal(fields)
	return data
}
