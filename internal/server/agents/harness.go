package agents

import (
	"slices"

	"github.com/paddock/paddock/internal/server/bridge"
	"github.com/paddock/paddock/internal/server/model"
	"github.com/paddock/paddock/internal/server/wire"
)

// HarnessRule returns the rule for a call of an outside harness, or of one of its MCP servers. If the
// call does not say which of the API's tools it follows, that is the strictest that lets it run, and is not exact.
func HarnessRule(agent wire.SessionAgent, call bridge.Call) (rule wire.ToolRule, exact bool) {
	stricter := func(other wire.ToolRule) bool { return !rule.Asks() || other.Asks() && !other.Reviewed() }
	switch {
	case call.Server != "":
		return agent.MCPRule(call.Server, call.Name), true
	case len(call.Follows) > 0:
		rule = agent.BuiltinRule(call.Follows[0])
		for _, tool := range call.Follows[1:] {
			if other := agent.BuiltinRule(tool); rule.Enabled && (!other.Enabled || stricter(other)) {
				rule = other
			}
		}
		return rule, true
	case call.Name == wire.WebFetch || slices.Contains(wire.BuiltinTools, call.Name):
		return agent.BuiltinRule(call.Name), true
	}
	for _, set := range agent.Tools {
		if set.Type != wire.BuiltinToolset {
			continue
		}
		for _, config := range append([]wire.ToolConfig{{ToolRule: *set.DefaultConfig}}, set.Configs...) {
			if config.Enabled && (!rule.Enabled || stricter(config.ToolRule)) {
				rule = config.ToolRule
			}
		}
	}
	return rule, false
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
