package agents

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/paddock/paddock/internal/server/wire"
)

func TestAThreadKeepsToItsOwnDomainsAndItsParents(t *testing.T) {
	with := func(options string) wire.SessionAgent {
		given := `{"tools":[{"type":"agent_toolset_20260401","configs":[{"name":"web_fetch"` + options + `}]}]}`
		agent, err := UpdateInSession(wire.SessionAgent{}, false, []byte(given))
		if err != nil {
			t.Fatal(err)
		}
		return agent
	}
	const a, docs, blocked = `,"allowed_domains":["a.test"]`, `,"allowed_domains":["docs.a.test","b.test"]`, `,"blocked_domains":["x.a.test"]`
	for _, test := range [][3]string{
		{"", "", "true [] []"},
		{a, "", "true [a.test] []"},
		{a, docs, "true [docs.a.test] []"},
		{a, blocked, "true [a.test] [x.a.test]"},
		{a, `,"allowed_domains":["b.test"]`, "false [] []"},
		{`,"max_content_tokens":5`, `,"max_content_tokens":9`, "true [] [] 5"},
	} {
		for i := range 2 {
			child := Within(with(test[i]), with(test[1-i]))
			config := child.WebTool(wire.WebFetch)
			got := fmt.Sprint(config.Enabled, config.AllowedDomains, config.BlockedDomains)
			if config.MaxContentTokens != nil {
				got += fmt.Sprint(" ", *config.MaxContentTokens)
			}
			if got != test[2] {
				t.Errorf("%s within %s: got %s, want %s", test[i], test[1-i], got, test[2])
			}
		}
	}
}

func TestAStoredAgentKeepsItsWebToolsOff(t *testing.T) {
	var stored wire.SessionAgent
	if err := json.Unmarshal([]byte(`{"tools":[{"type":"agent_toolset_20260401","default_config":{"enabled":true},"configs":[
		{"name":"web_fetch","enabled":false,"url_sources":null},{"name":"web_search","enabled":false}]}]}`), &stored); err != nil {
		t.Fatal(err)
	}
	for given, want := range map[string]bool{`{"mcp_servers":[]}`: false, `{"tools":[{"type":"agent_toolset_20260401"}]}`: true} {
		agent, err := UpdateInSession(stored, true, []byte(given))
		if err != nil || agent.BuiltinRule(wire.WebFetch).Enabled != want || agent.BuiltinRule(wire.WebSearch).Enabled != want {
			t.Errorf("%s: got %+v, %v", given, agent.Tools, err)
		}
	}
}
