package e2e

import (
	"fmt"
	"strings"
	"testing"
)

func TestWhatARuntimeLacksIsRefused(t *testing.T) {
	t.Parallel()
	s := newHarnessStage(t, "[runtimes]\nallow = [\"acp\", \"codex\", \"claude-code\"]\n", "")
	const (
		acp     = `"runtime":{"type":"acp","command":["agent"],"project_settings":true}`
		toolset = `"tools":[{"type":"agent_toolset_20260401","configs":[%s]}]`
		all     = `"tools":[` + withBuiltins + `]`
	)
	agent := func(fields string) string {
		if !strings.Contains(fields, `"model"`) {
			fields += `,"model":"claude-stage"`
		}
		return `{"name":"a",` + fields + `}`
	}
	for fields, want := range map[string]string{
		`"runtime":"cursor"`: "runtime: must be one of builtin, acp, claude-code, codex, opencode, pi",
		`"runtime":7`:        "runtime: must be an object",
		`"runtime":"pi"`:     "runtime: pi is not allowed by runtimes.allow",
		`"runtime":"acp"`:    "runtime.command: is required",
		`"runtime":"codex"`:  "model: the runtime codex cannot use claude-stage",
		`"runtime":{"type":"claude-code","flags":[]}`:                                                          "runtime.flags",
		`"runtime":{"type":"claude-code","command":["sh"]}`:                                                    "runtime.command: the runtime claude-code takes no command",
		`"runtime":{"type":"builtin","project_settings":true}`:                                                 "runtime.project_settings: the runtime builtin",
		`"runtime":{"type":"acp","command":["agent"]}`:                                                         "runtime.project_settings: the runtime acp cannot be kept",
		`"runtime":{"type":"acp","command":["a\u0000"]}`:                                                       "runtime.command: may have",
		`"runtime":"claude-code","model":"openai/stage"`:                                                       "model: the runtime claude-code cannot use openai/stage",
		`"runtime":"claude-code","tools":[` + withLookup + `]`:                                                 "tools[0]: the runtime claude-code has no custom tools",
		`"fallbacks":[{"runtime":"pi"}]`:                                                                       "fallbacks[0].runtime: pi is not allowed",
		acp + `,` + all + `,"model":{"id":"claude-stage","effort":"high"}`:                                     "model.effort: the runtime acp takes no effort",
		acp + `,` + fmt.Sprintf(toolset, `{"name":"bash","enabled":false}`):                                    "tools: the runtime acp cannot enforce these rules",
		`"runtime":"claude-code",` + fmt.Sprintf(toolset, `{"name":"web_fetch","allowed_domains":["a.test"]}`): "takes no domains",
	} {
		wantStatus(t, s.do(s.Key, "POST", "/v1/agents", agent(fields)), 400, want)
	}

	plain := s.ok("POST", "/v1/agents", agent(`"tools":[`+withLookup+`]`))
	wantStatus(t, s.do(s.Key, "GET", "/v1/agents/"+plain["id"].(string), ""), 200, `"runtime":{"type":"builtin"}`)
	wantStatus(t, s.do(s.Key, "POST", "/v1/agents/"+plain["id"].(string), `{"runtime":"claude-code"}`), 400, "no custom tools")
	if made := s.ok("POST", "/v1/agents", agent(acp+","+all)); made["model"].(map[string]any)["effort"] != nil {
		t.Errorf("an ACP agent has an effort: %v", made)
	}

	overridden := func(fields, more string) string {
		return fmt.Sprintf(`{"environment_id":%q,"agent":{"type":"agent_with_overrides","id":%q,%s}%s}`, s.environment, plain["id"], fields, more)
	}
	vault := s.ok("POST", "/v1/vaults", `{"display_name":"v"}`)["id"].(string)
	s.ok("POST", "/v1/vaults/"+vault+"/credentials", `{"auth":{"type":"static_bearer","mcp_server_url":"https://a.test/mcp","token":"a-long-token"}}`)
	const remote = `"runtime":"claude-code","tools":[{"type":"mcp_toolset","mcp_server_name":"a"}],"mcp_servers":[{"type":"url","name":"a","url":"https://a.test/mcp"}]`
	wantStatus(t, s.do(s.Key, "POST", "/v1/sessions", overridden(`"runtime":"claude-code"`, "")), 400, "agent.tools[0]: the runtime claude-code")
	wantStatus(t, s.do(s.Key, "POST", "/v1/sessions", overridden(`"runtime":"pi","tools":[]`, "")), 400, "agent.runtime: pi is not allowed")
	wantStatus(t, s.do(s.Key, "POST", "/v1/sessions", overridden(remote, `,"vault_ids":["`+vault+`"]`)), 400, "a vault's token")
	s.ok("POST", "/v1/sessions", overridden(remote, ""))

	session := "/v1/sessions/" + s.ok("POST", "/v1/sessions", overridden(`"runtime":"codex","model":"openai/stage",`+all, ""))["id"].(string)
	wantStatus(t, s.do(s.Key, "GET", session, ""), 200, `"runtime":{"type":"codex"}`)
	wantStatus(t, s.do(s.Key, "POST", session, `{"agent":{"tools":[`+withLookup+`]}}`), 400, "agent.tools[0]: the runtime codex")
	const text = `[{"type":"text","text":"Hello."}]`
	for events, want := range map[string]string{
		`{"type":"user.message","content":` + text + `},{"type":"system.message","content":` + text + `}`:           "events[1].type: the runtime codex",
		`{"type":"user.message","content":[{"type":"image","source":{"type":"url","url":"https://a.test/a.png"}}]}`: "events[0].content[0]: the runtime codex",
		`{"type":"user.tool_confirmation","tool_use_id":"x","result":"deny","deny_message":"No."}`:                  "events[0].deny_message: the runtime codex",
	} {
		wantStatus(t, s.do(s.Key, "POST", session+"/events", `{"events":[`+events+`]}`), 400, want)
	}
}
