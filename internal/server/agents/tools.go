package agents

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/server/wire"
)

const (
	mostTools           = 256
	mostToolName        = 128
	mostToolDescription = 16_384
	mostSchemaBytes     = 64 << 10
)

var customName = regexp.MustCompile(`^[\w-]{1,128}$`)

type ruleParams struct {
	Enabled          *bool           `json:"enabled"`
	PermissionPolicy json.RawMessage `json:"permission_policy"`
}

type configParams struct {
	ruleParams
	Name string `json:"name"`
	Type string `json:"type"`
	webParams
}

type toolsetParams struct {
	Type          string         `json:"type"`
	MCPServerName string         `json:"mcp_server_name"`
	DefaultConfig ruleParams     `json:"default_config"`
	Configs       []configParams `json:"configs"`
}

func tools(given []json.RawMessage, list string) ([]wire.AgentTool, error) {
	if len(given) > mostTools+mostServers+1 {
		return nil, tooManyTools(list)
	}
	all := make([]wire.AgentTool, len(given))
	for i, data := range given {
		at := item(list, i)
		kind, err := wire.Variant(data, at)
		switch {
		case err != nil:
		case kind == wire.CustomTool:
			all[i], err = customTool(data, at)
		case kind == wire.BuiltinToolset || kind == wire.MCPToolset:
			all[i], err = toolset(data, at)
		default:
			err = wire.Invalid("%s.type: must be %s, %s or %s", at, wire.BuiltinToolset, wire.MCPToolset, wire.CustomTool)
		}
		if err != nil {
			return nil, err
		}
	}
	return all, nil
}

func tooManyTools(list string) error {
	return wire.Invalid("%s: at most %d tools are allowed, over all toolsets", list, mostTools)
}

func customTool(data json.RawMessage, at string) (tool wire.AgentTool, err error) {
	var p struct {
		Type        string          `json:"type"`
		Name        string          `json:"name"`
		Description string          `json:"description"`
		InputSchema json.RawMessage `json:"input_schema"`
	}
	if err := wire.Decode(data, &p, at); err != nil {
		return tool, err
	}
	var schema struct {
		Properties map[string]json.RawMessage
		Required   []string
	}
	switch kind, _ := wire.Variant(p.InputSchema, at); {
	case !customName.MatchString(p.Name):
		return tool, wire.Invalid("%s.name: must have 1 to %d letters, digits, underscores and hyphens", at, mostToolName)
	case strings.HasPrefix(p.Name, "mcp__"):
		return tool, wire.Invalid("%s.name: names that start with mcp__ are kept for the tools of MCP servers", at)
	case kind != "object" || json.Unmarshal(p.InputSchema, &schema) != nil:
		return tool, wire.Invalid("%s.input_schema: must be a JSON Schema whose type is object", at)
	case len(p.InputSchema) > mostSchemaBytes:
		return tool, wire.Invalid("%s.input_schema: may have at most %d bytes", at, mostSchemaBytes)
	}
	tool = wire.AgentTool{Type: p.Type, Name: p.Name, Description: p.Description, InputSchema: p.InputSchema}
	return tool, wire.CheckLength(at+".description", p.Description, 1, mostToolDescription)
}

func toolset(data json.RawMessage, at string) (set wire.AgentTool, err error) {
	var p toolsetParams
	if err := wire.Decode(data, &p, at); err != nil {
		return set, err
	}
	builtin := p.Type == wire.BuiltinToolset
	usual := wire.ToolRule{Enabled: true, PermissionPolicy: wire.Tagged{Type: wire.AlwaysAsk}}
	switch {
	case len(p.Configs) > mostTools:
		return set, tooManyTools(at + ".configs")
	case builtin && p.MCPServerName != "":
		return set, wire.Invalid("%s.mcp_server_name: only an %s has one", at, wire.MCPToolset)
	case builtin:
		usual.PermissionPolicy.Type = wire.AlwaysAllow
	}
	if usual, err = p.DefaultConfig.over(usual, at+".default_config"); err != nil {
		return set, err
	}
	set = wire.AgentTool{Type: p.Type, MCPServerName: p.MCPServerName, DefaultConfig: &usual, Configs: []wire.ToolConfig{}}
	for i, given := range p.Configs {
		at := item(at+".configs", i)
		config, err := given.resolve(usual, builtin, at)
		if err != nil {
			return set, err
		} else if configures(set, config.Name) {
			return set, wire.Invalid("%s.name: %q is configured twice", at, config.Name)
		}
		set.Configs = append(set.Configs, config)
	}
	return set, nil
}

func configures(set wire.AgentTool, name string) bool {
	return slices.ContainsFunc(set.Configs, func(c wire.ToolConfig) bool { return c.Name == name })
}

func builtinConfig(name string, rule wire.ToolRule) wire.ToolConfig {
	config := wire.ToolConfig{Name: name, Type: name, ToolRule: rule}
	if name == wire.WebFetch {
		config.URLSources = json.RawMessage("null")
	}
	return config
}

func (p ruleParams) over(rule wire.ToolRule, at string) (_ wire.ToolRule, err error) {
	if p.Enabled != nil {
		rule.Enabled = *p.Enabled
	}
	if p.PermissionPolicy != nil {
		rule.PermissionPolicy, err = tagged(p.PermissionPolicy, at+".permission_policy", wire.AlwaysAllow, wire.AlwaysAsk, wire.Auto)
	}
	return rule, err
}

func (p configParams) resolve(usual wire.ToolRule, builtin bool, at string) (config wire.ToolConfig, err error) {
	rule, err := p.over(usual, at)
	if err == nil && builtin {
		err = p.check(p.Name, at)
	} else if err == nil {
		err = p.check("", at)
	}
	switch {
	case err != nil:
		return config, err
	case !builtin && p.Type != "":
		return config, wire.Invalid("%s.type: only a built-in tool has one", at)
	case !builtin:
		return wire.ToolConfig{Name: p.Name, ToolRule: rule}, wire.CheckLength(at+".name", p.Name, 1, mostToolName)
	case !wire.IsWebTool(p.Name) && !slices.Contains(wire.BuiltinTools, p.Name):
		return config, wire.Invalid("%s.name: must be one of %s, web_fetch, web_search", at, strings.Join(wire.BuiltinTools, ", "))
	case cmp.Or(p.Type, p.Name) != p.Name:
		return config, wire.Invalid("%s.type: must be %s, like its name", at, p.Name)
	}
	config = builtinConfig(p.Name, rule)
	config.WebOptions = p.WebOptions
	return config, nil
}

// checkTogether checks the tools against each other, and against the MCP servers.
func checkTogether(agent *wire.SessionAgent, in string) error {
	seen, count := map[[3]string]bool{}, 0
	for i, tool := range agent.Tools {
		at, key := item(in+"tools", i), [3]string{tool.Type, tool.Name, tool.MCPServerName}
		switch {
		case seen[key]:
			return wire.Invalid("%s: %q is given twice", at, cmp.Or(tool.Name, tool.MCPServerName, tool.Type))
		case tool.Type == wire.BuiltinToolset:
			count += len(wire.BuiltinTools)
		case tool.Type == wire.CustomTool && agent.BuiltinRule(tool.Name).Enabled:
			return wire.Invalid("%s.name: %q is a built-in tool; choose another name, or disable that tool", at, tool.Name)
		case tool.Type == wire.CustomTool:
			count++
		case !slices.ContainsFunc(agent.MCPServers, func(s wire.MCPServer) bool { return s.Name == tool.MCPServerName }):
			return wire.Invalid("%s.mcp_server_name: %smcp_servers has no server named %.255q", at, in, tool.MCPServerName)
		default:
			count += len(tool.Configs)
		}
		seen[key] = true
	}
	for i, server := range agent.MCPServers {
		if !seen[[3]string{wire.MCPToolset, "", server.Name}] {
			return wire.Invalid("%s: no %s in %stools names %q; add one, or remove the server", item(in+"mcp_servers", i), wire.MCPToolset, in, server.Name)
		}
	}
	if count > mostTools {
		return tooManyTools(in + "tools")
	}
	return nil
}
