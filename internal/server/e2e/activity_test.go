package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/anthropics/anthropic-sdk-go"

	"github.com/paddock/paddock/internal/scripted"
	"github.com/paddock/paddock/internal/server/wire"
)

func TestTheServersOwnConnectionsForASessionAreCounted(t *testing.T) {
	t.Parallel()
	s, port := askingStage(t, "10m", http.NotFound)
	a, b := "a.test"+port, "b.test"+port
	vault := s.ok("POST", "/v1/vaults", `{"display_name":"v"}`)["id"].(string)
	for _, host := range []string{a, b} {
		s.ok("POST", "/v1/vaults/"+vault+"/credentials", `{"auth":{"type":"static_bearer","token":"an-mcp-token","mcp_server_url":"https://`+host+`/mcp"}}`)
	}
	params := s.params(s.ok("POST", "/v1/agents", fmt.Sprintf(`{"name":"a","model":%q,
		"mcp_servers":[{"type":"url","name":"listed","url":"https://%s/mcp"},{"type":"url","name":"unlisted","url":"https://%s/mcp"}],
		"tools":[{"type":"mcp_toolset","mcp_server_name":"listed"},{"type":"mcp_toolset","mcp_server_name":"unlisted"},
			{"type":"agent_toolset_20260401","configs":[{"name":"web_fetch","blocked_domains":["b.test"]}]}]}`, stageModel, a, b))["id"].(string))
	params.VaultIDs = []string{vault}
	params.Resources = []anthropic.BetaSessionNewParamsResourceUnion{{OfGitHubRepository: &anthropic.BetaManagedAgentsGitHubRepositoryResourceParams{
		Type: "github_repository", URL: "https://" + b + "/acme/gone", AuthorizationToken: "a-repository-token",
	}}}
	d := s.talkWith(params)
	d.play(scripted.Bash("true"), scripted.Call("web_fetch", scripted.Args{"url": "https://" + b}))
	d.idle("end_turn")

	var got []string
	for _, use := range listedAt[wire.HostUse](d, "/v1/paddock/sessions/"+d.id+"/hosts") {
		got = append(got, strings.Join([]string{use.Source, use.Target, use.Result, use.DecidedBy}, " "))
	}
	for _, use := range listedAt[wire.SecretUse](d, "/v1/paddock/sessions/"+d.id+"/secrets") {
		got = append(got, strings.Join([]string{use.Source, use.Target, use.Result, use.Name}, " "))
	}
	for _, want := range []string{
		"mcp " + a + " reached environment", "mcp " + b + " denied environment", "web_fetch " + b + " denied agent", "repository " + b + " reached resource",
		"mcp " + a + " sent listed", "mcp " + b + " withheld unlisted", "repository " + b + " sent https://" + b + "/acme/gone",
	} {
		if !slices.Contains(got, want) {
			t.Errorf("%q is not in %q", want, got)
		}
	}
	if asked := d.questions(""); len(asked) != 0 {
		t.Errorf("asked %v", asked)
	}
	s.wantNoCopy("an-mcp-token", "a-repository-token")
}

func TestAHarnessAsksAndIsCounted(t *testing.T) {
	t.Parallel()
	port, _ := pinnedSite(t, shout)
	s := newHarnessStage(t, "", "allow = ['b.test']\nhosts = {'b.test' = '127.0.0.1'}\n")
	s.environment = s.ok("POST", "/v1/environments", `{"name":"l","config":{"type":"cloud","networking":{"type":"limited","ask_unlisted":true}}}`)["id"].(string)
	d := s.talkWith(s.params(s.agentIn(piAgent, withBuiltins, "")))
	d.play(piAgent.shell("curl -sSk -H 'X-Key: through' https://b.test" + port))
	s.ok("POST", d.question(), `{"answer":"once"}`)
	wantTexts(t, d.idle("end_turn").toolTexts(), "got THROUGH")
	d.wantHosts("b.test" + port + " reached 1 sandbox approval")
}
