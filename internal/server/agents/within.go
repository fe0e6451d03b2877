package agents

import (
	"maps"
	"slices"

	"github.com/paddock/paddock/internal/server/web/domain"
	"github.com/paddock/paddock/internal/server/wire"
)

// Within returns a thread's agent with only what its parent may do too.
func Within(child, parent wire.SessionAgent) wire.SessionAgent {
	tools, servers := []wire.AgentTool{}, []wire.MCPServer{}
	for _, own := range child.Tools {
		name := own.MCPServerName
		if own.Type == wire.MCPToolset {
			server, shared := sharedServer(child, parent, name)
			if !shared {
				continue
			}
			name, server.Name = server.Name, name
			servers = append(servers, server)
		}
		i := slices.IndexFunc(parent.Tools, func(t wire.AgentTool) bool {
			return t.Type == own.Type && t.Name == own.Name && t.MCPServerName == name
		})
		if i >= 0 && own.Type == wire.CustomTool {
			tools = append(tools, own)
		} else if i >= 0 {
			tools = append(tools, toolsetWithin(own, parent.Tools[i]))
		}
	}
	child.Tools, child.MCPServers = tools, servers
	return child
}

// Withheld names the tools of a thread's agent that Within has taken away.
func Withheld(wanted, left wire.SessionAgent) (lost []string) {
	for _, name := range slices.Concat(wire.BuiltinTools, []string{wire.WebFetch, wire.WebSearch}) {
		if wanted.BuiltinRule(name).Enabled && !left.BuiltinRule(name).Enabled {
			lost = append(lost, name)
		}
	}
	for _, own := range wanted.Tools {
		server := own.MCPServerName
		i := slices.IndexFunc(left.Tools, func(t wire.AgentTool) bool {
			return t.Type == own.Type && t.Name == own.Name && t.MCPServerName == server
		})
		switch {
		case own.Type == wire.CustomTool && i < 0:
			lost = append(lost, own.Name)
		case own.Type != wire.MCPToolset:
		case i < 0:
			lost = append(lost, "the MCP server "+server)
		case own.DefaultConfig.Enabled && !left.Tools[i].DefaultConfig.Enabled:
			lost = append(lost, "tools of the MCP server "+server)
		default:
			for _, config := range left.Tools[i].Configs {
				if !config.Enabled && wanted.MCPRule(server, config.Name).Enabled {
					lost = append(lost, config.Name+" of the MCP server "+server)
				}
			}
		}
	}
	return lost
}

// sharedServer returns the parent's entry for a server of the child's. It may have another name.
func sharedServer(child, parent wire.SessionAgent, name string) (found wire.MCPServer, shared bool) {
	for _, own := range child.MCPServers {
		for _, theirs := range parent.MCPServers {
			same := own.Type == theirs.Type && own.URL == theirs.URL && own.Command == theirs.Command && slices.Equal(own.Args, theirs.Args) && maps.Equal(own.Env, theirs.Env)
			if own.Name == name && same && (!shared || theirs.Name == name) {
				found, shared = theirs, true
			}
		}
	}
	return found, shared
}

func toolsetWithin(own, theirs wire.AgentTool) wire.AgentTool {
	set := own
	set.DefaultConfig, set.Configs = new(stricter(*own.DefaultConfig, *theirs.DefaultConfig)), []wire.ToolConfig{}
	for _, named := range slices.Concat(own.Configs, theirs.Configs) {
		if !configures(set, named.Name) {
			set.Configs = append(set.Configs, configWithin(configIn(own, named), configIn(theirs, named)))
		}
	}
	return set
}

// configIn returns what a toolset says of the tool that another's config names.
func configIn(set wire.AgentTool, like wire.ToolConfig) wire.ToolConfig {
	for _, config := range set.Configs {
		if config.Name == like.Name {
			return config
		}
	}
	if set.Type == wire.BuiltinToolset && wire.IsWebTool(like.Name) { // it is off unless it is listed
		return builtinConfig(like.Name, wire.ToolRule{PermissionPolicy: set.DefaultConfig.PermissionPolicy})
	} else if set.Type == wire.BuiltinToolset {
		return builtinConfig(like.Name, *set.DefaultConfig)
	}
	return wire.ToolConfig{Name: like.Name, ToolRule: *set.DefaultConfig}
}

func configWithin(own, theirs wire.ToolConfig) wire.ToolConfig {
	theirs.ToolRule = stricter(own.ToolRule, theirs.ToolRule)
	options, some := domain.Both(own.WebOptions, theirs.WebOptions)
	theirs.WebOptions, theirs.Enabled = options, theirs.Enabled && some
	return theirs
}

func stricter(a, b wire.ToolRule) wire.ToolRule {
	loosestFirst := []string{wire.AlwaysAllow, wire.Auto, wire.AlwaysAsk}
	if slices.Index(loosestFirst, b.PermissionPolicy.Type) > slices.Index(loosestFirst, a.PermissionPolicy.Type) {
		a.PermissionPolicy = b.PermissionPolicy
	}
	a.Enabled = a.Enabled && b.Enabled
	return a
}

// ForThread returns what a session's agent asks to start: one of its roster, by name or ID, or else a new one.
// It has yet to be brought Within. Its error is for the model.
func ForThread(parent wire.SessionAgent, saved, name, system string) (agent wire.SessionAgent, err error) {
	switch {
	case saved != "" && name+system != "":
		return agent, wire.Invalid("give agent, or else name and system")
	case saved == "" && !parent.Multiagent.AllowsInline():
		return agent, wire.Invalid("agent: is required")
	case saved == "":
		agent = parent
		agent.Type, agent.Name, agent.Description = wire.InlineAgent, name, nil
		if err := wire.CheckLength("name", name, 1, mostName); err != nil {
			return agent, err
		}
		err = setText(&agent.System, wire.Field[string]{Given: true, Value: system}, "system", mostSystem)
		return agent, err
	}
	found := slices.DeleteFunc(parent.Multiagent.Roster(), func(a wire.SessionAgent) bool { return a.ID != saved && a.Name != saved })
	switch {
	case len(found) == 0:
		return agent, wire.Invalid("agent: %.100q is not one that you may start", saved)
	case len(found) > 1:
		return agent, wire.Invalid("agent: several are named %.100q; give an ID", saved)
	case found[0].ID == parent.ID: // as it is now
		return parent, nil
	}
	return found[0], nil
}
