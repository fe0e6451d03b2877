package wire

import (
	"encoding/json"
	"slices"
	"time"
)

// The types of an agent's tools, and the permission policies.
const (
	BuiltinToolset = "agent_toolset_20260401"
	MCPToolset     = "mcp_toolset"
	CustomTool     = "custom"

	AlwaysAllow = "always_allow"
	AlwaysAsk   = "always_ask"
)

// BuiltinTools are the tools of BuiltinToolset that run in a sandbox.
var BuiltinTools = []string{"bash", "edit", "read", "write", "glob", "grep"}

// Tagged is a union's member that has only a type.
type Tagged struct {
	Type string `json:"type"`
}

// Agent is one version of an agent.
type Agent struct {
	SessionAgent
	Metadata   Metadata   `json:"metadata"`
	CreatedAt  time.Time  `json:"created_at"`
	UpdatedAt  time.Time  `json:"updated_at"`
	ArchivedAt *time.Time `json:"archived_at"`
}

// SessionAgent is the part of an agent that a session keeps a copy of.
type SessionAgent struct {
	ID                string       `json:"id"`
	Type              string       `json:"type"`
	Version           int          `json:"version"`
	Name              string       `json:"name"`
	Description       *string      `json:"description"`
	System            *string      `json:"system"`
	Model             ModelConfig  `json:"model"`
	Runtime           Runtime      `json:"runtime"`
	Fallbacks         []Fallback   `json:"fallbacks,omitempty"`
	Tools             []AgentTool  `json:"tools"`
	MCPServers        []MCPServer  `json:"mcp_servers"`
	Skills            []AgentSkill `json:"skills"`
	ExecutionIdentity Tagged       `json:"execution_identity"`
	Multiagent        *Multiagent  `json:"multiagent"`
}

// ModelConfig names a model and how hard it works.
type ModelConfig struct {
	ID string `json:"id"`
	// Effort is nil for a model that takes none.
	Effort *Tagged `json:"effort,omitempty"`
	Speed  string  `json:"speed"`
}

// AgentTool is a toolset or a custom tool.
type AgentTool struct {
	Type string `json:"type"`
	// A toolset has these.
	MCPServerName string       `json:"mcp_server_name,omitempty"`
	DefaultConfig *ToolRule    `json:"default_config,omitempty"`
	Configs       []ToolConfig `json:"configs,omitzero"`
	// A custom tool has these.
	Name        string          `json:"name,omitempty"`
	Description string          `json:"description,omitempty"`
	InputSchema json.RawMessage `json:"input_schema,omitempty"`
}

// ToolRule says whether a tool is on offer, and whether a call needs a confirmation.
type ToolRule struct {
	Enabled          bool   `json:"enabled"`
	PermissionPolicy Tagged `json:"permission_policy"`
}

// Asks reports whether a call needs a confirmation.
func (r ToolRule) Asks() bool { return r.PermissionPolicy.Type != AlwaysAllow }

// ToolConfig is the rule for one tool of a toolset.
type ToolConfig struct {
	Name string `json:"name"`
	// Type repeats a built-in tool's name.
	Type string `json:"type,omitempty"`
	ToolRule
	WebOptions
	// URLSources is web_fetch's, and is null.
	URLSources json.RawMessage `json:"url_sources,omitempty"`
}

// MCPServer is a server of tools: a remote one, or a program that runs in the session's sandbox.
type MCPServer struct {
	Type string `json:"type"`
	Name string `json:"name"`
	URL  string `json:"url,omitempty"`
	// A StdioServer has these.
	Command string            `json:"command,omitempty"`
	Args    []string          `json:"args,omitempty"`
	Env     map[string]string `json:"env,omitempty"`
}

// AgentSkill refers to a skill. Its Version may be "latest".
type AgentSkill struct {
	Type    string `json:"type"`
	SkillID string `json:"skill_id"`
	Version string `json:"version"`
}

// BuiltinRule returns the rule for a tool of the built-in toolset. An unknown tool is not enabled.
func (a *SessionAgent) BuiltinRule(tool string) ToolRule {
	if IsWebTool(tool) {
		return a.WebTool(tool).ToolRule
	} else if !slices.Contains(BuiltinTools, tool) {
		return ToolRule{}
	}
	return a.rule(BuiltinToolset, "", tool)
}

// MCPRule returns the rule for a tool of an MCP server.
func (a *SessionAgent) MCPRule(server, tool string) ToolRule { return a.rule(MCPToolset, server, tool) }

func (a *SessionAgent) rule(kind, server, tool string) ToolRule {
	for _, set := range a.Tools {
		if set.Type != kind || set.MCPServerName != server {
			continue
		}
		for _, config := range set.Configs {
			if config.Name == tool {
				return config.ToolRule
			}
		}
		return *set.DefaultConfig
	}
	return ToolRule{}
}

// CustomTools returns the tools that the client runs.
func (a *SessionAgent) CustomTools() (tools []Tool) {
	for _, tool := range a.Tools {
		if tool.Type == CustomTool {
			tools = append(tools, Tool{Name: tool.Name, Description: tool.Description, Schema: tool.InputSchema})
		}
	}
	return tools
}
