package api

import (
	"net/http"

	"github.com/paddock/paddock/internal/server/bridge"
	"github.com/paddock/paddock/internal/server/config"
	"github.com/paddock/paddock/internal/server/model"
	"github.com/paddock/paddock/internal/server/wire"
)

// agentOptions is what a form for an agent can offer.
type agentOptions struct {
	Models    []modelOption   `json:"models"`
	Runtimes  []runtimeOption `json:"runtimes"`
	WebSearch bool            `json:"web_search"`
}

type modelOption struct {
	ID      string   `json:"id"`
	Efforts []string `json:"efforts"`
}

type runtimeOption struct {
	Type                 string `json:"type"`
	TakesEffort          bool   `json:"takes_effort"`
	NeedsCommand         bool   `json:"needs_command"`
	NeedsProjectSettings bool   `json:"needs_project_settings"`
}

// AgentOptions returns the route that says what the caller's agents may use.
func AgentOptions(models *model.Models, config *config.Config) []Route {
	runtimes := []runtimeOption{{Type: wire.BuiltinRuntime, TakesEffort: true}}
	for _, name := range bridge.Runtimes() {
		if config.Runtimes.Allows(wire.Runtime{Type: name}, "") == nil {
			can, _ := bridge.Features(name)
			runtimes = append(runtimes, runtimeOption{name, can.Effort, can.Program == "", !can.ProjectSettings})
		}
	}
	return []Route{{
		Method: http.MethodGet, Path: "/v1/paddock/agent_options", Summary: "Say what an agent may use", Out: agentOptions{},
		Handle: func(r *Request) (any, error) {
			options := agentOptions{Models: []modelOption{}, Runtimes: runtimes, WebSearch: config.CanSearch(r.Workspace)}
			for _, info := range models.List(r.Context()) {
				options.Models = append(options.Models, modelOption{info.ID, append([]string{}, info.Efforts...)})
			}
			return options, nil
		},
	}}
}
