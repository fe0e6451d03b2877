package agents

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/server/wire"
)

func equipped(t *testing.T, equipment string) wire.SessionAgent {
	t.Helper()
	agent, e := New().SessionAgent, Equipment{}
	if err := wire.Decode(json.RawMessage(equipment), &e, ""); err != nil {
		t.Fatal(err)
	} else if err := e.equip(&agent, ""); err != nil {
		t.Fatal(err)
	}
	return agent
}

func TestAThreadHasOnlyItsParentsMCPTools(t *testing.T) {
	parent := equipped(t, `{"mcp_servers":[{"type":"url","name":"theirs","url":"https://a.test"},{"type":"url","name":"b","url":"https://b.test"}],
		"tools":[{"type":"mcp_toolset","mcp_server_name":"b"},
			{"type":"mcp_toolset","mcp_server_name":"theirs","default_config":{"permission_policy":{"type":"always_allow"}},
			"configs":[{"name":"off","enabled":false},{"name":"asks","permission_policy":{"type":"always_ask"}},{"name":"reviewed","permission_policy":{"type":"auto"}}]}]}`)
	child := equipped(t, `{"mcp_servers":[{"type":"url","name":"a","url":"https://a.test"},{"type":"url","name":"b","url":"https://other.test"}],
		"tools":[{"type":"agent_toolset_20260401"},{"type":"mcp_toolset","mcp_server_name":"b"},
			{"type":"mcp_toolset","mcp_server_name":"a","default_config":{"permission_policy":{"type":"always_allow"}},
			"configs":[{"name":"off"},{"name":"own","permission_policy":{"type":"always_ask"}}]}]}`)
	once := Within(child, parent)
	if lost := strings.Join(Withheld(child, once), ", "); !strings.HasPrefix(lost, "bash, ") || !strings.HasSuffix(lost, ", the MCP server b, off of the MCP server a") {
		t.Errorf("it is said to lack %s", lost)
	}
	for _, got := range []wire.SessionAgent{once, Within(once, parent)} {
		if len(got.MCPServers) != 1 || got.MCPServers[0].Name != "a" || got.MCPRule("b", "any").Enabled || got.MCPRule("a", "off").Enabled || got.BuiltinRule("bash").Enabled {
			t.Errorf("got %s", got.InThread())
		}
		for tool, want := range map[string]string{"any": wire.AlwaysAllow, "asks": wire.AlwaysAsk, "reviewed": wire.Auto, "own": wire.AlwaysAsk} {
			if rule := got.MCPRule("a", tool); !rule.Enabled || rule.PermissionPolicy.Type != want {
				t.Errorf("%s: got %v, want %s", tool, rule, want)
			}
		}
	}
}
