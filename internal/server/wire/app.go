package wire

import (
	"encoding/json"
	"time"
)

// AppMediaType is that of an MCP App's page.
const AppMediaType = "text/html;profile=mcp-app"

// AppMark is in the result of an MCP tool that has an app. The app's ID is that of the call's event.
type AppMark struct {
	ResourceURI string `json:"resource_uri"`
	// Error says why there is no app to show.
	Error string `json:"error,omitempty"`
}

// App is what an MCP App starts from. Its JSON is a stored format.
type App struct {
	ID            string `json:"id"`
	Type          string `json:"type"`
	SessionID     string `json:"session_id"`
	ThreadID      string `json:"session_thread_id,omitempty"`
	MCPServerName string `json:"mcp_server_name"`
	ResourceURI   string `json:"resource_uri"`
	// Tool and Result are MCP's Tool and CallToolResult.
	Tool      json.RawMessage `json:"tool"`
	Input     json.RawMessage `json:"input"`
	Result    json.RawMessage `json:"result"`
	CreatedAt time.Time       `json:"created_at"`
}

// AppResource is an app's page. Its JSON is a stored format.
type AppResource struct {
	URI      string `json:"uri"`
	MIMEType string `json:"mime_type"`
	Text     string `json:"text"`
	// Domains and Permissions are what it asks for.
	Domains     []string `json:"domains"`
	Permissions []string `json:"permissions"`
}

// The statuses of an AppCall.
const (
	AppCallRefused = "refused"
	AppCallAsking  = "asking"
	AppCallDenied  = "denied"
	AppCallStarted = "started"
	AppCallDone    = "done"
	AppCallFailed  = "failed"
)

// AppCall records an app's call of a tool. Its JSON is a stored format.
type AppCall struct {
	ID            string          `json:"id"`
	Type          string          `json:"type"`
	AppID         string          `json:"app_id"`
	MCPServerName string          `json:"mcp_server_name"`
	Name          string          `json:"name"`
	Input         json.RawMessage `json:"input"`
	Status        string          `json:"status"`
	// Reason says why it was refused, or has failed.
	Reason string `json:"reason,omitempty"`
	// KeyID has sent it, and AnsweredBy has allowed or denied it.
	KeyID      string    `json:"key_id"`
	AnsweredBy string    `json:"answered_by,omitempty"`
	CreatedAt  time.Time `json:"created_at"`
	// Result is MCP's CallToolResult. Only the request that runs the call gets it.
	Result json.RawMessage `json:"result,omitempty"`
}

// AppCallParams calls a tool of an app's server.
type AppCallParams struct {
	Name  string          `json:"name"`
	Input json.RawMessage `json:"input"`
}

// AppAnswerParams answers a call that is asking.
type AppAnswerParams struct {
	Result string `json:"result"`
}
