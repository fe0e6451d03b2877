package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/paddock/paddock/internal/scripted"
	"github.com/paddock/paddock/internal/server/oauth/oauthtest"
	"github.com/paddock/paddock/internal/server/servertest"
	"github.com/paddock/paddock/internal/server/wire"
)

const finishFlow = "POST /v1/paddock/oauth_flows/finish "

// allowing returns the configuration under which the server may reach some sites, and nothing else.
func allowing(t *testing.T, sites ...*oauthtest.Site) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), "ceiling.toml")
	must(t, os.WriteFile(file, []byte(oauthtest.Ceiling(sites...)), 0o644))
	return fmt.Sprintf("[defaults]\npolicy = %q\n", file)
}

// answerTo is the request that finishes a flow, after consent at the provider.
func answerTo(t *testing.T, begun servertest.Response) string {
	t.Helper()
	var flow wire.OAuthFlow
	if json.Unmarshal([]byte(begun.Body), &flow) != nil || begun.Status != http.StatusOK {
		t.Fatalf("got %d %s", begun.Status, begun.Body)
	}
	fields := map[string]string{}
	for name, values := range oauthtest.Choose(t, flow.AuthorizationURL, "allow").Query() {
		fields[name] = values[0]
	}
	body, _ := json.Marshal(fields)
	return finishFlow + string(body)
}

func TestConnectingByOAuth(t *testing.T) {
	t.Parallel()
	closed := oauthtest.Start(t, oauthtest.Quirks{})
	sites := map[string]*oauthtest.Site{}
	var all []*oauthtest.Site
	for name, endpoint := range map[string]string{"whole": "", "keys": "", "input": "", "a": "authorization_endpoint", "t": "token_endpoint", "r": "registration_endpoint"} {
		sites[name] = oauthtest.Start(t, oauthtest.Quirks{Edit: map[string]func(oauthtest.Document){
			"provider": func(d oauthtest.Document) { d[endpoint] = closed.Issuer + "/register" },
		}})
		all = append(all, sites[name])
	}
	const public = "https://paddock.test"
	s := newStage(t, allowing(t, all...)+fmt.Sprintf("[console]\npublic_url = %q\n", public))
	newVault := func(s *stage) (id, begin string) {
		id = s.ok("POST", "/v1/vaults", `{"display_name":"v"}`)["id"].(string)
		return id, "POST /v1/paddock/vaults/" + id + "/oauth_flows "
	}
	at := func(site *oauthtest.Site) string { return fmt.Sprintf(`{"mcp_server_url":%q}`, site.MCP) }

	t.Run("a session calls the tool, with a token that is renewed", func(t *testing.T) {
		s, site := s.in(t), sites["whole"]
		vault, begin := newVault(s)
		begun := s.try(s.Key, begin+at(site), "Idempotency-Key", "begin")
		wantStatus(t, begun, 200, `"redirect_uri":"`+s.URL+`/console/vaults/callback"`)
		wantStatus(t, s.try(s.Key, begin+at(site), "Idempotency-Key", "begin"), 200, begun.Body)
		answer := answerTo(t, begun)
		s.Kill()
		s.start()
		made := s.try(s.Key, answer, "Idempotency-Key", "finish")
		wantStatus(t, made, 200, `"type":"mcp_oauth"`)
		wantStatus(t, s.try(s.Key, answer, "Idempotency-Key", "finish"), 200, made.Body)
		wantStatus(t, s.try(s.Key, answer), 404, "used once")

		d := s.talkToMCP(site.MCP, "always_allow", `{"type":"unrestricted"}`, vault)
		for range 2 {
			d.play(scripted.Call("mcp__docs__whoami", scripted.Args{}))
			d.idle("end_turn").wantHas(t, "agent.mcp_tool_result", "signed in as ada")
			site.Expire(false)
		}
		if seen := site.Seen(); !strings.HasPrefix(seen, "register authorization_code refresh_token") {
			t.Errorf("the provider has seen %s", seen)
		}
		kept := s.Log() + begun.Body + made.Body + s.stored()
		if strings.Contains(kept, oauthtest.Mark) || !strings.Contains(kept, "own_client") {
			t.Error("a token can be read, or the database has not been searched")
		}
	})

	t.Run("only the key that began a flow finishes it, once", func(t *testing.T) {
		s, site := s.in(t), sites["keys"]
		_, begin := newVault(s)
		answer := answerTo(t, s.try(s.Key, begin+at(site)))
		wantStatus(t, s.try(s.key("other", "admin"), answer), 404, "state:")
		wantStatus(t, s.try(s.key("default", "admin"), answer), 403, "another key")
		wantStatus(t, s.try(s.Key, answer), 404, "state:")
		for _, end := range []string{"DELETE /v1/vaults/%s", "POST /v1/vaults/%s/archive"} {
			vault, begin := newVault(s)
			answer := answerTo(t, s.try(s.Key, begin+at(site)))
			wantStatus(t, s.try(s.Key, fmt.Sprintf(end, vault)), 200, "")
			wantStatus(t, s.try(s.Key, answer), 404, "state:")
		}
		answer = answerTo(t, s.try(s.Key, begin+at(site)))
		var sending sync.WaitGroup
		var statuses [4]int
		for i := range statuses {
			sending.Go(func() { statuses[i] = s.try(s.Key, answer).Status })
		}
		sending.Wait()
		if strings.Count(fmt.Sprint(statuses), "200") != 1 || strings.Count(site.Seen(), "authorization_code") != 1 {
			t.Errorf("got %v, and the provider has seen %s", statuses, site.Seen())
		}
	})

	t.Run("the ceiling holds for every address that is named", func(t *testing.T) {
		s := s.in(t)
		_, begin := newVault(s)
		for _, site := range []*oauthtest.Site{closed, sites["a"], sites["t"], sites["r"]} {
			wantStatus(t, s.try(s.Key, begin+at(site)), 400, "denied")
		}
		if seen := closed.Seen(); seen != "" {
			t.Errorf("it has seen %s", seen)
		}
	})

	t.Run("bad input names its field", func(t *testing.T) {
		s, site := s.in(t), sites["input"]
		vault, begin := newVault(s)
		bearer := s.ok("POST", "/v1/vaults/"+vault+"/credentials", fmt.Sprintf(`{"auth":{"type":"static_bearer","mcp_server_url":%q,"token":"a-long-token"}}`, closed.MCP))["id"]
		server := fmt.Sprintf(`"mcp_server_url":%q`, site.MCP)
		for body, want := range map[string]string{
			``:                                "mcp_server_url:",
			`"mcp_server_url":"javascript:1"`: "mcp_server_url:",
			fmt.Sprintf(`"credential_id":%q`, bearer):           "credential_id:",
			server + `,"credential_id":"a"`:                     "either",
			server + `,"client_secret":"a-long-secret"`:         "client_id:",
			server + `,"client_id":"a","client_secret":"short"`: "client_secret:",
			server + `,"scope":"a\nb"`:                          "scope:",
			server + `,"redirect_uri":"https://a.example"`:      "redirect_uri",
		} {
			wantStatus(t, s.try(s.Key, begin+"{"+body+"}"), 400, want)
		}
		wantStatus(t, s.try(s.Key, finishFlow+"{}"), 400, "state:")
		wantStatus(t, s.try(s.Key, begin+at(closed)), 409, "is already for")

		// The answer comes back only to where the console is served.
		for _, c := range []struct{ host, origin, want string }{{"", public, public}, {"paddock.test", "", public}, {"", "https://another.test", s.URL}} {
			got := s.visitor("X-Api-Key", s.Key, "Host", c.host, "Origin", c.origin).send(begin + at(site))
			wantStatus(t, got, 200, `"redirect_uri":"`+c.want+`/console/vaults/callback"`)
		}
		for host, want := range map[string]int{"localhost:1": 200, "another.test": 403} {
			request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, s.URL+strings.Fields(begin)[1], strings.NewReader(at(site)))
			must(t, err)
			request.Host, request.Header["X-Api-Key"] = host, []string{s.Key}
			response, err := servertest.HTTP.Do(request)
			must(t, err)
			if _ = response.Body.Close(); response.StatusCode != want {
				t.Errorf("%s: got %d, want %d", host, response.StatusCode, want)
			}
		}
	})
}
