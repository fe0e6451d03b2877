package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/anthropics/anthropic-sdk-go"

	"github.com/paddock/paddock/internal/server/servertest"
)

// wantInJSON checks an object's JSON, whose keys are sorted.
func wantInJSON(t *testing.T, object map[string]any, parts ...string) {
	t.Helper()
	data, _ := json.Marshal(object)
	for _, part := range parts {
		if !strings.Contains(string(data), part) {
			t.Errorf("want %s in:\n%s", part, data)
		}
	}
}

func TestAgentsHaveVersionsThatNeverChange(t *testing.T) {
	t.Parallel()
	r := serveScripted(t, servertest.Options{})
	agents, ctx := r.client.Beta.Agents, t.Context()
	first, err := agents.New(ctx, anthropic.BetaAgentNewParams{
		Name: "first", System: anthropic.String("Be brief."), Metadata: map[string]string{"a": "1", "b": "2"},
		Model: anthropic.BetaManagedAgentsModelConfigParams{ID: anthropic.BetaManagedAgentsModelClaudeOpus5_5},
		Tools: []anthropic.BetaAgentNewParamsToolUnion{{OfAgentToolset20260401: &anthropic.BetaManagedAgentsAgentToolset20260401Params{Type: "agent_toolset_20260401"}}},
	})
	must(t, err)
	path := "/v1/agents/" + first.ID
	wantInJSON(t, r.ok("GET", path, ""), `"version":1`, `"effort":{"type":"medium"}`, `"description":null`, `"skills":[]`,
		`"default_config":{"enabled":true,"permission_policy":{"type":"always_allow"}}`, `{"enabled":true,"name":"web_fetch"`, `{"enabled":false,"name":"web_search"`)

	for _, step := range [][]string{
		{`{}`, `"version":1`},
		{`{"name":"first","model":"claude-opus-5-5","multiagent":null,"tools":[` + first.Tools[0].RawJSON() + `]}`, `"version":1`},
		{`{"system":"","metadata":{"a":null},"model":{"id":"claude-opus-5-5","effort":"xhigh"}}`, `"version":2`, `"system":null`, `"metadata":{"b":"2"}`, "agent_toolset"},
		{`{"model":"claude-sonnet-5-5","tools":null}`, `"version":3`, `"effort":{"type":"xhigh"}`, `"tools":[]`},
		{`{"model":"claude-opus-4-6"}`, `"effort":{"type":"high"}`},
		{`{"model":"openai/scripted"}`, `"model":{"id":"openai/scripted","speed":"standard"}`},
		{`{"mcp_servers":[{"type":"url","name":"s","url":"https://a.test"}],"tools":[{"type":"mcp_toolset","mcp_server_name":"s","configs":[{"name":"t","enabled":false}]}]}`,
			`"version":6`, `"configs":[{"enabled":false,"name":"t","permission_policy":{"type":"always_ask"}}]`},
	} {
		wantInJSON(t, r.ok("POST", path, step[0]), step[1:]...)
	}
	wantStatus(t, r.do(r.Key, "POST", path, `{"mcp_servers":[]}`), 400, "no server named")
	wantStatus(t, r.do(r.Key, "POST", path, `{"model":null}`), 400, "model: is required")
	wantStatus(t, r.do(r.Key, "GET", path+"?version=7", ""), 404, "agent version")

	var racing sync.WaitGroup
	var won atomic.Int32
	for i := range 8 {
		racing.Go(func() {
			if _, err := agents.Update(ctx, first.ID, anthropic.BetaAgentUpdateParams{Version: anthropic.Int(6), Name: anthropic.String(fmt.Sprint(i))}); err == nil {
				won.Add(1)
			} else {
				wantAPIError(t, err, 409, "at version 7")
			}
		})
	}
	racing.Wait()
	var versions []int64
	pages := agents.Versions.ListAutoPaging(ctx, first.ID, anthropic.BetaAgentVersionListParams{Limit: anthropic.Int(2)})
	for pages.Next() {
		versions = append(versions, pages.Current().Version)
	}
	must(t, pages.Err())
	again, err := agents.Get(ctx, first.ID, anthropic.BetaAgentGetParams{Version: anthropic.Int(1)})
	if must(t, err); won.Load() != 1 || !slices.Equal(versions, []int64{7, 6, 5, 4, 3, 2, 1}) || again.RawJSON() != first.RawJSON() {
		t.Errorf("%d updates won, the versions are %v, and the first is %s", won.Load(), versions, again.RawJSON())
	}

	_, err = agents.Archive(ctx, first.ID, anthropic.BetaAgentArchiveParams{})
	must(t, err)
	wantInJSON(t, r.ok("GET", path+"?version=1", ""), `"archived_at":"2`)
	wantInJSON(t, r.ok("GET", "/v1/agents", ""), `"data":[]`)
	wantInJSON(t, r.ok("GET", "/v1/agents?include_archived=true", ""), first.ID)
	wantStatus(t, r.do(r.Key, "POST", path, `{"name":"late"}`), 400, "archived")
}

func TestBadAgentsAreRefusedByField(t *testing.T) {
	t.Parallel()
	r := serveScripted(t, servertest.Options{Config: "[models]\nallow = [\"claude-*\", \"open*\"]\n"})
	builtin := func(rest string) string { return `"tools":[{"type":"agent_toolset_20260401",` + rest + `}]` }
	custom := func(name, schema string) string {
		return fmt.Sprintf(`{"type":"custom","name":%q,"description":"d","input_schema":%s}`, name, schema)
	}
	const object, server = `{"type":"object"}`, `{"type":"url","name":"s","url":"https://a.test"}`
	var many []string
	for i := range 257 {
		many = append(many, custom(fmt.Sprint("t", i), object))
	}
	for _, test := range [][2]string{
		{`"name":""`, "name: is required"},
		{`"system":"` + strings.Repeat("é", 100_001) + `"`, "system: must have"},
		{`"model":"claude-opus-9"`, "models.catalog"},
		{`"model":"openai/missing"`, "does not list it"},
		{`"model":"vllm/m"`, "models.allow"},
		{`"model":"openrouter/m"`, "paddockd auth set openrouter"},
		{`"model":7`, "model: must be"},
		{`"model":{"id":"claude-opus-4-6","effort":"xhigh"}`, "model.effort"},
		{`"model":{"id":"claude-opus-5","effort":{}}`, "model.effort"},
		{`"model":{"id":"claude-opus-5","inference_geo":"us"}`, "model.inference_geo: not supported"},
		{`"multiagent":{"type":"coordinator"}`, "multiagent.agents: must have"},
		{`"execution_identity":{"type":"aws_role","role_arn":"a"}`, "execution_identity.type: not supported"},
		{`"skills":[{"type":"anthropic","skill_id":"pdf"}]`, "skills[0]"},
		{`"tools":[null]`, "tools[0]: must be an object"},
		{`"tools":[{"type":"other"}]`, "tools[0].type"},
		{builtin(`"configs":[{"name":"Bash"}]`), "configs[0].name"},
		{builtin(`"configs":[{"name":"bash"},{"name":"bash"}]`), "configured twice"},
		{builtin(`"default_config":{"permission_policy":{"type":"sometimes"}}`), "default_config.permission_policy.type: not supported"},
		{builtin(`"configs":[]},{"type":"agent_toolset_20260401"`), "given twice"},
		{`"tools":[{"type":"agent_toolset_20260401"},` + custom("bash", object) + `]`, "is a built-in tool"},
		{`"tools":[` + custom("a b", object) + `]`, "tools[0].name"},
		{`"tools":[` + custom("mcp__s__t", object) + `]`, "tools[0].name"},
		{`"tools":[` + custom("t", `{"type":"string"}`) + `]`, "tools[0].input_schema"},
		{`"tools":[` + strings.Join(many, ",") + `]`, "at most 256 tools"},
		{`"mcp_servers":[` + server + `]`, "mcp_servers[0]: no mcp_toolset"},
		{`"mcp_servers":[` + server + `,` + server + `]`, "mcp_servers[1].name"},
		{`"mcp_servers":[{"type":"url","name":"s","url":"file:///a"}]`, "mcp_servers[0].url"},
		{`"mcp_servers":[{"type":"url","name":"s","url":"https://u:p@a.test"}]`, "no user or password"},
	} {
		fields := map[string]any{"name": "a", "model": "claude-opus-5"}
		must(t, json.Unmarshal([]byte("{"+test[0]+"}"), &fields))
		body, _ := json.Marshal(fields)
		wantStatus(t, r.do(r.Key, "POST", "/v1/agents", string(body)), 400, test[1])
	}
	wantInJSON(t, r.ok("GET", "/v1/agents", ""), `"data":[]`)
	r.ok("POST", "/v1/agents", `{"name":"a","model":"claude-opus-5","tools":[`+strings.Join(append(many[2:], custom("bash", object)), ",")+`]}`)
}

func TestEnvironmentsKeepWhatAnUpdateLeavesOut(t *testing.T) {
	t.Parallel()
	r := serve(t, servertest.Options{
		Config: "[defaults]\npolicy = \"ceiling.toml\"\n", Files: map[string]string{"ceiling.toml": "[network]\nallow = [\"a.test\", \"b.test\"]\n"},
	})
	environments, ctx := r.client.Beta.Environments, t.Context()
	made, err := environments.New(ctx, anthropic.BetaEnvironmentNewParams{Name: "e", Metadata: map[string]string{"a": "1", "b": "2"}})
	must(t, err)
	path := "/v1/environments/" + made.ID
	networking := func(text string) string { return `{"config":{"type":"cloud","networking":` + text + `}}` }
	for _, step := range [][]string{
		{`{"description":"","metadata":{"a":""}}`, `"description":""`, `"metadata":{"b":"2"}`, `"networking":{"type":"unrestricted"}`, `"pip":[]`},
		{networking(`{"type":"limited"}`), `{"allow_mcp_servers":false,"allow_package_managers":false,"allowed_hosts":[],"type":"limited"}`},
		{networking(`{"type":"limited","allowed_hosts":["a.test"],"allow_mcp_servers":true}`), `"allowed_hosts":["a.test"]`},
		{networking(`{"type":"limited","allowed_hosts":["b.test"]}`), `"allow_mcp_servers":true`, `"allowed_hosts":["b.test"]`},
		{`{"description":null,"config":{"type":"cloud","packages":{"pip":[]}}}`, `"description":null`, `"allowed_hosts":["b.test"]`},
	} {
		wantInJSON(t, r.ok("POST", path, step[0]), step[1:]...)
	}
	for _, test := range [][2]string{
		{networking(`{"type":"limited","allowed_hosts":["https://a.test/"]}`), "config.networking.allowed_hosts[0]"},
		{networking(`{"type":"limited","allowed_hosts":["a.test","c.test"]}`), "config.networking.allowed_hosts[1]"},
		{networking(`{"type":"unrestricted","allowed_hosts":["a.test"]}`), "config.networking.allowed_hosts: not supported"},
		{networking(`{"type":"open"}`), "config.networking.type"},
		{`{"config":{"type":"self_hosted"}}`, "config.type: cannot change"},
		{`{"config":{"type":"cloud","packages":{"pip":["a"]}}}`, "config.packages: not supported"},
		{`{"scope":"account"}`, "scope: not supported"},
		{`{"name":""}`, "name: is required"},
	} {
		wantStatus(t, r.do(r.Key, "POST", path, test[0]), 400, test[1])
	}
	archived, err := environments.Archive(ctx, made.ID, anthropic.BetaEnvironmentArchiveParams{})
	if must(t, err); archived.ArchivedAt == "" || !slices.Equal(archived.Config.Networking.AllowedHosts, []string{"b.test"}) {
		t.Errorf("got %s", archived.RawJSON())
	}
	wantInJSON(t, r.ok("GET", "/v1/environments", ""), `"data":[]`)
	_, err = environments.Delete(ctx, made.ID, anthropic.BetaEnvironmentDeleteParams{})
	must(t, err)
	_, err = environments.Get(ctx, made.ID, anthropic.BetaEnvironmentGetParams{})
	wantAPIError(t, err, 404, "no environment")
}
