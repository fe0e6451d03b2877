package wire

import "reflect"

// The tools of BuiltinToolset that the server runs itself, and not in a sandbox.
const (
	WebFetch  = "web_fetch"
	WebSearch = "web_search"
)

// The types of an MCPServer.
const (
	URLServer   = "url"
	StdioServer = "stdio"
)

// WebOptions narrow a web tool.
type WebOptions struct {
	AllowedDomains []string `json:"allowed_domains,omitempty"`
	BlockedDomains []string `json:"blocked_domains,omitempty"`
	// MaxContentTokens is web_fetch's.
	MaxContentTokens *int64 `json:"max_content_tokens,omitempty"`
}

// IsWebTool reports whether a name is that of a web tool.
func IsWebTool(name string) bool { return name == WebFetch || name == WebSearch }

// WebTool returns a web tool's config. One that an agent does not list is off, whatever its default_config says.
func (a *SessionAgent) WebTool(name string) ToolConfig {
	for _, set := range a.Tools {
		for _, config := range set.Configs {
			if set.Type == BuiltinToolset && config.Name == name {
				return config
			}
		}
	}
	return ToolConfig{}
}

// ChoosesWebTool reports whether an agent has a web tool on terms of its own, and not just as its default_config gives it.
func (a *SessionAgent) ChoosesWebTool(name string) bool {
	config := a.WebTool(name)
	for _, set := range a.Tools {
		if set.Type == BuiltinToolset && config.Enabled {
			return config.ToolRule != *set.DefaultConfig || !reflect.ValueOf(config.WebOptions).IsZero()
		}
	}
	return false
}

// IsStdio reports whether an MCP server is one that runs in the session's sandbox.
func (a *SessionAgent) IsStdio(server string) bool {
	for _, s := range a.MCPServers {
		if s.Name == server {
			return s.Type == StdioServer
		}
	}
	return false
}
