package e2e

import (
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/anthropics/anthropic-sdk-go"

	"github.com/paddock/paddock/internal/scripted"
	"github.com/paddock/paddock/internal/server/servertest"
	"github.com/paddock/paddock/internal/truststore"
)

// pinnedSite serves HTTPS on loopback. It returns its :port, and the files of a ceiling that pins a.test,
// b.test and c.test to it, and allows the first two. The ceiling ends in the table [network].
func pinnedSite(t *testing.T, handler http.HandlerFunc) (port string, files map[string]string) {
	t.Helper()
	ca, err := truststore.NewAuthority()
	must(t, err)
	site := httptest.NewUnstartedServer(handler)
	site.TLS = &tls.Config{GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) { return ca.Leaf(hello.ServerName) }}
	site.StartTLS()
	t.Cleanup(site.Close)
	return site.URL[strings.LastIndex(site.URL, ":"):], map[string]string{
		"ca.pem":       string(truststore.PEM([][]byte{ca.Certificate()})),
		"ceiling.toml": "[network]\nallow = ['a.test', 'b.test']\nca_files = ['ca.pem']\nhosts = {'a.test' = '127.0.0.1', 'b.test' = '127.0.0.1', 'c.test' = '127.0.0.1'}\n",
	}
}

func (s *stage) limitedTo(host string) string {
	s.t.Helper()
	return s.ok("POST", "/v1/environments", fmt.Sprintf(`{"name":"l","config":{"type":"cloud","networking":{"type":"limited","allowed_hosts":[%q]}}}`, host))["id"].(string)
}

func TestASessionReadsTheWebUnderItsPolicy(t *testing.T) {
	t.Parallel()
	needSandboxes(t)
	var strayed, queries atomic.Int64
	hanging := make(chan struct{})
	port, files := pinnedSite(t, func(out http.ResponseWriter, in *http.Request) {
		switch {
		case !strings.HasPrefix(in.Host, "a.test:") || !strings.HasPrefix(in.URL.Path, "/open/"):
			strayed.Add(1)
			_, _ = io.WriteString(out, "elsewhere")
		case in.FormValue("to") != "":
			http.Redirect(out, in, in.FormValue("to"), http.StatusFound)
		case in.URL.Path == "/open/hang":
			close(hanging)
			<-in.Context().Done()
		default:
			_, _ = io.WriteString(out, "<html><script>unseen</script><h1>Hello</h1>")
		}
	})
	files["ceiling.toml"] += "[[network.rules]]\nhost = 'a.test'\npaths = ['/open/']\n"
	searx := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, in *http.Request) {
		queries.Add(1)
		_, _ = fmt.Fprintf(out, `{"results":[{"url":"https://b.test/","title":"Blocked"},{"url":"https://a.test/","title":%q}]}`, in.FormValue("q"))
	}))
	t.Cleanup(searx.Close)
	s := newStage(t, "")
	must(t, s.Stop())
	s.Config, s.Files = s.Config+fmt.Sprintf("[defaults]\npolicy = 'ceiling.toml'\nsearxng_url = %q\n", searx.URL), files
	s.start()
	fetch := func(address string) scripted.Step { return scripted.Call("web_fetch", scripted.Args{"url": address}) }
	open := "https://a.test" + port + "/open/"
	own, err := url.Parse(s.URL)
	must(t, err)

	params := s.params(s.agent(`{"type":"agent_toolset_20260401","default_config":{"enabled":false},"configs":[{"name":"web_fetch","enabled":true},
		{"name":"web_search","enabled":true,"blocked_domains":["b.test"],"permission_policy":{"type":"always_ask"}}]}`))
	params.EnvironmentID = s.limitedTo("a.test")
	d := s.talkWith(params)
	script := d.play(fetch(open+"?to=page"), fetch(open+"?to=/closed"), fetch(open+"?to=//b.test"+port), fetch(open+"?to=//c.test"+port),
		fetch("http://a.test:"+own.Port()+"/open/"), scripted.Call("web_search", scripted.Args{"query": "otters"}), fetch(open+"hang"))
	events := d.idle("requires_action")
	wantTexts(t, events.toolTexts(), "/open/page\n\n# Hello", "allows GET /closed", "allowed_hosts does not name it", "the server's policy does not allow it", "the server's policy does not allow it")
	d.send(userAllows(events.of("agent.tool_use").last().ID))
	<-hanging
	d.send(userInterrupt())
	wantTexts(t, d.idle("end_turn").toolTexts(), "1. otters\nhttps://a.test/\n\n[1 left out", "interrupted:")
	if tools := s.shown(script).Tools; !slices.Equal(tools, []string{"web_fetch", "web_search"}) || strayed.Load() != 0 || d.file("workspace") != "" {
		t.Errorf("the tools are %q, %d requests have strayed, and the sandbox is %q", tools, strayed.Load(), d.file("workspace"))
	}

	// The default toolset has both, and another environment reaches what this one did not.
	params = s.params(s.agent(withBuiltins))
	params.EnvironmentID = s.limitedTo("b.test")
	d = s.talkWith(params)
	search := scripted.Call("web_search", scripted.Args{"query": "q"})
	d.play(fetch("https://b.test"+port), search)
	wantTexts(t, d.idle("end_turn").toolTexts(), "elsewhere", "networking is limited")

	// A thread cannot choose to search for a session that has not.
	team := s.params(s.team(withBuiltins, `{"type":"agent_toolset_20260401","configs":[{"name":"web_search","blocked_domains":["b.test"]}]}`))
	team.EnvironmentID, script = params.EnvironmentID, scripted.Script(search)
	d = s.talkWith(team)
	d.play(delegate(script))
	d.idle("end_turn")
	if wantTexts(t, s.shown(script).Results(), "networking is limited"); queries.Load() != 1 {
		t.Errorf("%d queries have left", queries.Load())
	}
	d = s.talk(withBuiltins)
	d.play(search)
	wantTexts(t, d.idle("end_turn").toolTexts(), "1. Blocked")
}

func TestWebToolsAndStdioServersAreCheckedWhenGiven(t *testing.T) {
	t.Parallel()
	r := serveScripted(t, servertest.Options{Config: "[workspaces.searching]\nsearxng_url = 'http://127.0.0.1:1'\n"})
	agent := func(fields string) string { return `{"name":"a","model":"claude-opus-5",` + fields + `}` }
	config := func(fields string) string {
		return agent(`"tools":[{"type":"agent_toolset_20260401","configs":[{` + fields + `}]}]`)
	}
	stdio := func(fields string) string {
		return agent(`"tools":[{"type":"mcp_toolset","mcp_server_name":"s"}],"mcp_servers":[{"name":"s",` + fields + `}]`)
	}
	for _, test := range [][2]string{
		{config(`"name":"web_search"`), "tools[0].configs[0]: web_search needs a SearXNG endpoint"},
		{config(`"name":"web_search","enabled":false,"user_location":{"type":"approximate"}`), "user_location: not supported"},
		{config(`"name":"web_search","enabled":false,"max_content_tokens":1`), "only web_fetch"},
		{config(`"name":"web_fetch","url_sources":{"user_input":"none"}`), "url_sources: not supported"},
		{config(`"name":"web_fetch","max_content_tokens":0`), "max_content_tokens: must be at least 1"},
		{config(`"name":"web_fetch","blocked_domains":[]`), "blocked_domains: must have 1 to 64"},
		{config(`"name":"web_fetch","allowed_domains":["a.test"],"blocked_domains":["b.test"]`), "cannot be combined"},
		{config(`"name":"web_fetch","blocked_domains":["a.test","https://b.test"]`), "blocked_domains[1]"},
		{config(`"name":"web_fetch","blocked_domains":["*.a.test"]`), "blocked_domains[0]"},
		{config(`"name":"web_fetch","blocked_domains":["a.test:443"]`), "blocked_domains[0]"},
		{config(`"name":"web_fetch","blocked_domains":[".a.test"]`), "blocked_domains[0]"},
		{config(`"name":"web_fetch","allowed_domains":["a.test/docs"]`), "allowed_domains[0]"},
		{config(`"name":"bash","allowed_domains":["a.test"]`), "only web_fetch and web_search"},
		{stdio(`"type":"stdio"`), "mcp_servers[0].command"},
		{stdio(`"type":"stdio","command":"a","url":"https://a.test"`), "mcp_servers[0].url"},
		{stdio(`"type":"stdio","command":"a","env":{"A=B":"c"}`), "mcp_servers[0].env"},
		{stdio(`"type":"stdio","command":"a","args":["\u0000"]`), "mcp_servers[0].args[0]"},
		{stdio(`"type":"url","url":"https://a.test","env":{}`), "only a server of the type stdio"},
	} {
		wantStatus(t, r.do(r.Key, "POST", "/v1/agents", test[0]), 400, test[1])
	}
	wantStatus(t, r.do(r.key("searching", "admin"), "POST", "/v1/agents", config(`"name":"web_search","allowed_domains":["a.test/docs"]`)), 200, "a.test/docs")
	wantInJSON(t, r.ok("POST", "/v1/agents", agent(`"tools":[`+withBuiltins+`,`+strings.Replace(withLookup, "lookup", "web_fetch", 1)+`]`)), `{"enabled":false,"name":"web_fetch"`)

	made, err := r.client.Beta.Agents.New(t.Context(), anthropic.BetaAgentNewParams{
		Name: "a", Model: anthropic.BetaManagedAgentsModelConfigParams{ID: "claude-opus-5"},
		Tools: []anthropic.BetaAgentNewParamsToolUnion{{OfAgentToolset20260401: &anthropic.BetaManagedAgentsAgentToolset20260401Params{
			Type: "agent_toolset_20260401", Configs: []anthropic.BetaManagedAgentsAgentToolConfigParamsUnion{{
				OfWebFetch: &anthropic.BetaManagedAgentsWebFetchToolConfigParams{AllowedDomains: []string{"a.test"}, MaxContentTokens: anthropic.Int(500)},
			}},
		}}},
	})
	must(t, err)
	wantInJSON(t, r.ok("POST", "/v1/agents/"+made.ID, `{"tools":[`+made.Tools[0].RawJSON()+`]}`),
		`"version":1`, `{"allowed_domains":["a.test"],"enabled":true,"max_content_tokens":500,"name":"web_fetch"`, `{"enabled":false,"name":"web_search"`)
}
