package agents

import (
	"slices"

	"github.com/paddock/paddock/internal/server/bridge"
	"github.com/paddock/paddock/internal/server/model"
	"github.com/paddock/paddock/internal/server/wire"
)

// HarnessRule returns the rule for a call of an outside harness, or of one of its MCP servers.
func HarnessRule(agent wire.SessionAgent, call bridge.Call) wire.ToolRule {
	if len(call.Follows) == 0 {
		return namedRule(agent, call.Server, call.Name)
	}
	strictest := namedRule(agent, "", call.Follows[0])
	for _, tool := range call.Follows[1:] {
		rule := namedRule(agent, "", tool)
		if strictest.Enabled && (!rule.Enabled || !strictest.Asks() || rule.Asks() && !rule.Reviewed()) {
			strictest = rule
		}
	}
	return strictest
}

// namedRule gives the toolset's default for a tool that only the harness has.
func namedRule(agent wire.SessionAgent, server, tool string) wire.ToolRule {
	if server != "" {
		return agent.MCPRule(server, tool)
	}
	switch {
	case tool == wire.WebSearch: // a harness's is the provider's, which the relay refuses
	case tool == wire.WebFetch || slices.Contains(wire.BuiltinTools, tool):
		return agent.BuiltinRule(tool)
	default:
		if i := slices.IndexFunc(agent.Tools, func(set wire.AgentTool) bool { return set.Type == wire.BuiltinToolset }); i >= 0 {
			return *agent.Tools[i].DefaultConfig
		}
	}
	return wire.ToolRule{}
}

// HarnessOptions returns those that the agent decides.
func HarnessOptions(agent wire.SessionAgent, models *model.Models) (o bridge.Options, err error) {
	abilities, _ := bridge.Features(agent.Runtime.Type)
	info, err := models.Info(agent.Model.ID)
	if err != nil {
		return o, err
	}
	o = bridge.Options{
		Context: info.Context, MaxOutput: info.MostOutput, Rules: harnessRules(agent), MCP: harnessServers(agent), ProjectSettings: agent.Runtime.ProjectSettings,
	}
	if agent.System != nil {
		o.System = *agent.System
	}
	if agent.Model.Effort != nil && abilities.Effort {
		o.Effort = agent.Model.Effort.Type
	}
	o.Model, o.API, err = harnessModel(&agent, models, "")
	return o, err
}

// harnessModel returns the model's name at its provider, and the best API that both it and the runtime have.
func harnessModel(agent *wire.SessionAgent, models *model.Models, in string) (name string, api bridge.API, err error) {
	abilities, _ := bridge.Features(agent.Runtime.Type)
	name, served, err := models.Served(agent.Model.ID)
	if err != nil {
		return "", "", err
	}
	for _, word := range served {
		if slices.Contains(abilities.APIs, bridge.API(word)) {
			return name, bridge.API(word), nil
		}
	}
	return "", "", lacks(in+"model", agent.Runtime, "cannot use %s, which is served in the %s API; choose a model that is served in one of %v",
		agent.Model.ID, served[0], abilities.APIs)
}

func harnessRules(agent wire.SessionAgent) bridge.Rules {
	return rulesOf(agent, wire.BuiltinToolset, "")
}

func harnessServers(agent wire.SessionAgent) (servers []bridge.MCPServer) {
	for _, server := range agent.MCPServers {
		next := bridge.MCPServer{Name: server.Name, URL: server.URL, Env: server.Env, Rules: rulesOf(agent, wire.MCPToolset, server.Name)}
		if server.Type == wire.StdioServer {
			next.Command = append([]string{server.Command}, server.Args...)
		}
		servers = append(servers, next)
	}
	return servers
}

func rulesOf(agent wire.SessionAgent, kind, server string) bridge.Rules {
	rules := bridge.Rules{Default: bridge.Off, Named: map[string]bridge.Rule{}}
	for _, set := range agent.Tools {
		if set.Type != kind || set.MCPServerName != server {
			continue
		}
		rules.Default = ruleOf(*set.DefaultConfig)
		for _, config := range set.Configs {
			if rule := ruleOf(config.ToolRule); rule != rules.Default && (server != "" || config.Name != wire.WebSearch) {
				rules.Named[config.Name] = rule
			}
		}
	}
	return rules
}

func ruleOf(rule wire.ToolRule) bridge.Rule {
	switch {
	case !rule.Enabled:
		return bridge.Off
	case rule.Asks():
		return bridge.Ask
	}
	return bridge.Allow
}
