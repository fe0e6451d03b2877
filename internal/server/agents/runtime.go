package agents

import (
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/server/bridge"
	"github.com/paddock/paddock/internal/server/model"
	"github.com/paddock/paddock/internal/server/wire"
)

const (
	mostArguments = 64
	mostArgument  = 4096
)

// readRuntime reads a runtime's name or its object. Null is the built-in one.
func readRuntime(given json.RawMessage, at string) (runtime wire.Runtime, err error) {
	if given == nil {
		return wire.Runtime{Type: wire.BuiltinRuntime}, nil
	}
	if json.Unmarshal(given, &runtime.Type) != nil {
		if err := wire.Decode(given, &runtime, at); err != nil {
			return runtime, err
		}
	}
	abilities, outside := bridge.Features(runtime.Type)
	unfit := func(argument string) bool { return len(argument) > mostArgument || strings.ContainsRune(argument, 0) }
	switch needsCommand := outside && abilities.Program == ""; {
	case !outside && runtime.Type != wire.BuiltinRuntime:
		err = wire.Invalid("%s: must be one of %s, %s, as a string or as an object's type", at, wire.BuiltinRuntime, strings.Join(bridge.Runtimes(), ", "))
	case !outside && runtime.ProjectSettings:
		err = lacks(at+".project_settings", runtime, "loads no settings; leave it out")
	case !needsCommand && runtime.Command != nil:
		err = lacks(at+".command", runtime, "takes no command; leave it out")
	case needsCommand && (len(runtime.Command) == 0 || runtime.Command[0] == ""):
		err = wire.Invalid("%s.command: is required, as a list of the program and its arguments", at)
	case len(runtime.Command) > mostArguments || slices.ContainsFunc(runtime.Command, unfit):
		err = wire.Invalid("%s.command: may have %d words, each of at most %d bytes and with no NUL", at, mostArguments, mostArgument)
	case outside && !abilities.ProjectSettings && !runtime.ProjectSettings:
		err = lacks(at+".project_settings", runtime, "cannot be kept from loading the repository's own settings and instructions; set it to true to accept that")
	}
	return runtime, err
}

func lacks(at string, runtime wire.Runtime, format string, args ...any) error {
	return wire.Invalid("%s: the runtime %s %s", at, runtime.Name(), fmt.Sprintf(format, args...))
}

// setRuntime follows the model, whose usual effort it takes away if the runtime has none.
func (o Overrides) setRuntime(agent *wire.SessionAgent, models *model.Models, in string) (err error) {
	if o.Runtime.Given {
		if agent.Runtime, err = readRuntime(o.Runtime.Value, in+"runtime"); err != nil {
			return err
		}
	}
	asked, _ := readModel(o.Model.Value, "") // it has been read before, or is not given
	if abilities, outside := bridge.Features(agent.Runtime.Type); outside && !abilities.Effort && agent.Model.Effort != nil {
		// Giving the model again without an effort is the only way to be rid of one that was chosen.
		if asked.Effort != nil || !o.Model.Given && chosenEffort(agent.Model, models) {
			return lacks(in+"model.effort", agent.Runtime, "takes no effort; leave it out")
		}
		agent.Model.Effort = nil
	}
	return checkAPI(agent, models, in)
}

func chosenEffort(config wire.ModelConfig, models *model.Models) bool {
	info, err := models.Info(config.ID)
	return err == nil && config.Effort != nil && config.Effort.Type != info.UsualEffort
}

// CheckRuntime says what an agent, or one of its fallbacks, asks for that its runtime lacks.
func CheckRuntime(agent wire.SessionAgent, models *model.Models) error {
	if abilities, outside := bridge.Features(agent.Runtime.Type); outside && !abilities.Effort && chosenEffort(agent.Model, models) {
		return lacks("model.effort", agent.Runtime, "takes no effort; leave it out")
	}
	return cmp.Or(checkAPI(&agent, models, ""), checkAbilities(&agent, ""))
}

func checkAPI(agent *wire.SessionAgent, models *model.Models, in string) error {
	if !agent.Runtime.Outside() {
		return nil
	}
	_, _, err := harnessModel(agent, models, in)
	return err
}

// checkOwnRuntime is stricter than a fallback's check, which may go on without web_search.
func checkOwnRuntime(agent *wire.SessionAgent, in string) error {
	if agent.Runtime.Outside() && agent.BuiltinRule(wire.WebSearch).Enabled {
		return lacks(in+"tools", agent.Runtime, "has no web_search; set its enabled to false")
	}
	return checkAbilities(agent, in)
}

// checkAbilities holds all but the model against the runtime.
func checkAbilities(agent *wire.SessionAgent, in string) error {
	abilities, outside := bridge.Features(agent.Runtime.Type)
	switch {
	case !outside:
		return nil
	case agent.Multiagent != nil:
		return lacks(in+"multiagent", agent.Runtime, "cannot call other agents; leave it out")
	case agent.BuiltinRule(wire.WebFetch).Enabled && !reflect.ValueOf(agent.WebTool(wire.WebFetch).WebOptions).IsZero():
		return lacks(in+"tools", agent.Runtime, "has a web_fetch of its own, which takes no domains and no limit; narrow the environment's networking instead")
	}
	for i, tool := range agent.Tools {
		if tool.Type == wire.CustomTool {
			return lacks(item(in+"tools", i), agent.Runtime, "has no custom tools; offer %s through an MCP server", tool.Name)
		}
	}
	for i, server := range harnessServers(*agent) {
		if at := item(in+"mcp_servers", i); server.URL != "" && !abilities.MCPOverHTTP || server.URL == "" && !abilities.MCPOverStdio {
			return lacks(at, agent.Runtime, "cannot connect to an MCP server of the type %s", agent.MCPServers[i].Type)
		} else if err := abilities.CheckMCPRules(server.Rules); err != nil {
			return lacks(in+"tools", agent.Runtime, "cannot enforce the rules for the MCP server %q: %v", server.Name, err)
		}
	}
	if err := abilities.CheckRules(harnessRules(*agent)); err != nil {
		return lacks(in+"tools", agent.Runtime, "cannot enforce these rules: %v", err)
	}
	together := bridge.Options{Rules: harnessRules(*agent), MCP: harnessServers(*agent), ProjectSettings: agent.Runtime.ProjectSettings}
	if err := abilities.Check(together); err != nil {
		return lacks(in+"runtime", agent.Runtime, "does not fit this agent: %v", err)
	}
	return nil
}
