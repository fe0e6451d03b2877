// Package agents turns what a client says of an agent into the agent, with every default filled in.
package agents

import (
	"cmp"
	"encoding/json"
	"net/url"
	"slices"
	"strconv"

	"github.com/paddock/paddock/internal/server/model"
	"github.com/paddock/paddock/internal/server/wire"
)

const (
	mostName        = 256
	mostDescription = 2048
	mostSystem      = 100_000
	mostServers     = 20
	mostURL         = 2048
)

// Equipment is what can be changed while a session runs.
type Equipment struct {
	Tools      wire.Field[[]json.RawMessage] `json:"tools"`
	MCPServers wire.Field[[]wire.MCPServer]  `json:"mcp_servers"`
	// CanSearch is the server's to set: the workspace has an endpoint for web_search.
	CanSearch bool `json:"-"`
}

// Overrides is what a new session can change.
type Overrides struct {
	Equipment
	Model     wire.Field[json.RawMessage]   `json:"model"`
	Runtime   wire.Field[json.RawMessage]   `json:"runtime"`
	System    wire.Field[string]            `json:"system"`
	Skills    wire.Field[[]wire.AgentSkill] `json:"skills"`
	Fallbacks wire.Field[[]json.RawMessage] `json:"fallbacks"`
}

// Params create an agent or update it. What they leave out stays as it is.
type Params struct {
	Overrides
	Name              wire.Field[string]          `json:"name"`
	Description       wire.Field[string]          `json:"description"`
	Metadata          wire.MetadataPatch          `json:"metadata"`
	ExecutionIdentity json.RawMessage             `json:"execution_identity"`
	Multiagent        wire.Field[json.RawMessage] `json:"multiagent"`
}

// New returns an agent to apply Params to.
func New() *wire.Agent {
	now := wire.Now()
	return &wire.Agent{CreatedAt: now, UpdatedAt: now, SessionAgent: wire.SessionAgent{
		ID: wire.NewID("agent"), Type: "agent", Version: 1, ExecutionIdentity: wire.Tagged{Type: "service_account"},
		Tools: []wire.AgentTool{}, MCPServers: []wire.MCPServer{}, Skills: []wire.AgentSkill{},
	}}
}

// Apply changes an agent, but nothing that it shares with a copy. The caller checks that the skills exist.
func (p Params) Apply(agent *wire.Agent, models *model.Models) (err error) {
	if p.Multiagent.Null { // before the runtime is held against it
		agent.Multiagent = nil
	}
	if p.ExecutionIdentity != nil {
		if _, err := tagged(p.ExecutionIdentity, "execution_identity", "service_account"); err != nil {
			return err
		}
	}
	if p.Name.Given {
		agent.Name = p.Name.Value
	}
	if err := wire.CheckLength("name", agent.Name, 1, mostName); err != nil {
		return err
	}
	if err := setText(&agent.Description, p.Description, "description", mostDescription); err != nil {
		return err
	}
	if agent.Metadata, err = agent.Metadata.Patched(p.Metadata); err != nil {
		return err
	}
	return p.apply(&agent.SessionAgent, models, "")
}

// apply takes the path of its fields, such as "agent.".
func (o Overrides) apply(agent *wire.SessionAgent, models *model.Models, in string) (err error) {
	if o.Model.Given || agent.Model.ID == "" {
		if agent.Model, err = modelConfig(o.Model.Value, agent.Model, models, in+"model"); err != nil {
			return err
		}
	}
	if err := o.setRuntime(agent, models, in); err != nil {
		return err
	}
	if err := setText(&agent.System, o.System, in+"system", mostSystem); err != nil {
		return err
	}
	if err := setFallbacks(agent, o.Fallbacks, models, in+"fallbacks"); err != nil {
		return err
	}
	if o.Skills.Given {
		agent.Skills = append([]wire.AgentSkill{}, o.Skills.Value...)
		for i, skill := range agent.Skills {
			if skill.Version == "" {
				agent.Skills[i].Version = "latest"
			}
		}
	}
	return o.equip(agent, in)
}

func (e Equipment) equip(agent *wire.SessionAgent, in string) (err error) {
	if e.MCPServers.Given {
		agent.MCPServers = append([]wire.MCPServer{}, e.MCPServers.Value...)
		if err := checkServers(agent.MCPServers, in+"mcp_servers"); err != nil {
			return err
		}
	}
	if e.Tools.Given {
		if agent.Tools, err = tools(e.Tools.Value, in+"tools"); err != nil {
			return err
		}
		if err := e.settleWeb(agent, in+"tools"); err != nil {
			return err
		}
	}
	return cmp.Or(checkTogether(agent, in), checkOwnRuntime(agent, in))
}

func checkServers(servers []wire.MCPServer, list string) error {
	if len(servers) > mostServers {
		return wire.Invalid("%s: at most %d are allowed", list, mostServers)
	}
	for i, server := range servers {
		at := item(list, i)
		if err := wire.CheckLength(at+".name", server.Name, 1, 255); err != nil {
			return err
		}
		switch u, err := url.Parse(server.URL); {
		case server.Type != wire.URLServer && server.Type != wire.StdioServer:
			return wire.Invalid("%s.type: must be url or stdio", at)
		case slices.ContainsFunc(servers[:i], func(other wire.MCPServer) bool { return other.Name == server.Name }):
			return wire.Invalid("%s.name: another server is named %q", at, server.Name)
		case server.Type == wire.StdioServer:
			if err := checkStdio(server, at); err != nil {
				return err
			}
		case server.Command != "" || server.Args != nil || server.Env != nil:
			return wire.Invalid("%s: only a server of the type stdio has command, args and env", at)
		case err != nil || u.Scheme != "https" && u.Scheme != "http" || u.Hostname() == "" || len(server.URL) > mostURL:
			return wire.Invalid("%s.url: must be an http or https URL of at most %d characters", at, mostURL)
		case u.User != nil:
			return wire.Invalid("%s.url: must hold no user or password; keep a credential in a vault", at)
		}
	}
	return nil
}

// setText clears a text for null and for "".
func setText(text **string, given wire.Field[string], at string, most int) error {
	if given.Value != "" {
		*text = &given.Value
	} else if given.Given {
		*text = nil
	}
	return wire.CheckLength(at, given.Value, 0, most)
}

func item(list string, i int) string { return list + "[" + strconv.Itoa(i) + "]" }
