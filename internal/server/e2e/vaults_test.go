package e2e

import (
	"context"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/anthropics/anthropic-sdk-go"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/paddock/paddock/internal/scripted"
	"github.com/paddock/paddock/internal/server/servertest"
)

// credentialSite is an MCP server, a token endpoint and an API, over TLS on loopback.
type credentialSite struct {
	// url has the name that its certificate is for, which the ceiling pins. direct has its address.
	url, direct string

	mu      sync.Mutex
	bearers []string
}

func (g *credentialSite) lastBearer() string {
	g.mu.Lock()
	defer g.mu.Unlock()
	return strings.Join(g.bearers[max(0, len(g.bearers)-1):], "")
}

// newCredentialSite also returns the configuration that lets sessions reach it.
func newCredentialSite(t *testing.T) (g *credentialSite, config string) {
	g = new(credentialSite)
	tools := mcp.NewServer(&mcp.Implementation{Name: "test"}, nil)
	tools.AddTool(&mcp.Tool{Name: "whoami", InputSchema: map[string]any{"type": "object"}}, func(_ context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "you are " + r.Extra.Header.Get("Authorization")}}}, nil
	})
	serveTools := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return tools }, &mcp.StreamableHTTPOptions{DisableLocalhostProtection: true})
	site := httptest.NewTLSServer(http.HandlerFunc(func(out http.ResponseWriter, in *http.Request) {
		bearer := strings.TrimPrefix(in.Header.Get("Authorization"), "Bearer ")
		g.mu.Lock()
		g.bearers = append(g.bearers, bearer)
		g.mu.Unlock()
		switch {
		case in.URL.Path == "/token" && in.PostFormValue("refresh_token") == "first-refresh-token":
			_, _ = fmt.Fprint(out, `{"access_token":"good-renewed-token","refresh_token":"second-refresh-token"}`)
		case in.URL.Path == "/api":
			_, _ = fmt.Fprintln(out, "got", bearer)
		case strings.HasPrefix(bearer, "good-"):
			serveTools.ServeHTTP(out, in)
		default:
			out.WriteHeader(http.StatusUnauthorized)
		}
	}))
	t.Cleanup(func() {
		site.CloseClientConnections()
		site.Close()
	})
	g.direct, g.url = site.URL, strings.Replace(site.URL, "127.0.0.1", "example.com", 1)
	dir := t.TempDir()
	must(t, os.WriteFile(dir+"/root.pem", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: site.Certificate().Raw}), 0o644))
	must(t, os.WriteFile(dir+"/ceiling.toml", []byte("[network]\nallow = ['example.com']\nca_files = ['root.pem']\nhosts = {'example.com' = '127.0.0.1'}\n"), 0o644))
	return g, fmt.Sprintf("[defaults]\npolicy = %q\n", dir+"/ceiling.toml")
}

type credentialAuth = anthropic.BetaVaultCredentialNewParamsAuthUnion

func (s *stage) vaultWith(auth credentialAuth) *anthropic.BetaManagedAgentsCredential {
	s.t.Helper()
	v, err := s.client.Beta.Vaults.New(s.t.Context(), anthropic.BetaVaultNewParams{DisplayName: "keys"})
	must(s.t, err)
	credential, err := s.client.Beta.Vaults.Credentials.New(s.t.Context(), v.ID, anthropic.BetaVaultCredentialNewParams{Auth: auth})
	must(s.t, err)
	return credential
}

// talkToMCP starts a session whose agent has the server docs.
func (s *stage) talkToMCP(url, policy, networking string, vaultIDs ...string) *dialogue {
	s.t.Helper()
	params := s.params(s.ok("POST", "/v1/agents", fmt.Sprintf(`{"name":"a","model":%q,"mcp_servers":[{"type":"url","name":"docs","url":%q}],
		"tools":[{"type":"mcp_toolset","mcp_server_name":"docs","default_config":{"permission_policy":{"type":%q}}}]}`, stageModel, url, policy))["id"].(string))
	params.VaultIDs = vaultIDs
	params.EnvironmentID = s.ok("POST", "/v1/environments", `{"name":"e","config":{"type":"cloud","networking":`+networking+`}}`)["id"].(string)
	return s.talkWith(params)
}

func (events heardEvents) wantHas(t *testing.T, kind string, texts ...string) {
	t.Helper()
	var all string
	for _, e := range events.of(kind) {
		all += e.RawJSON()
	}
	for _, text := range texts {
		if !strings.Contains(all, text) {
			t.Errorf("want %s with %q, in\n%s", kind, text, events)
		}
	}
}

func TestVaults(t *testing.T) {
	t.Parallel()
	site, config := newCredentialSite(t)
	s := newStage(t, config)
	whoami := scripted.Call("mcp__docs__whoami", scripted.Args{})
	const open, limited = `{"type":"unrestricted"}`, `{"type":"limited","allow_mcp_servers":%t}`

	t.Run("a bearer token reaches only its server", func(t *testing.T) {
		s := s.in(t)
		credential := s.vaultWith(credentialAuth{OfStaticBearer: &anthropic.BetaManagedAgentsStaticBearerCreateParams{
			Type: "static_bearer", MCPServerURL: site.url + "/mcp", Token: "good-static-token",
		}})
		d := s.talkToMCP(site.url+"/mcp", "always_ask", fmt.Sprintf(limited, true), credential.VaultID)
		d.play(whoami)
		d.send(userAllows(d.idle("requires_action").of("agent.mcp_tool_use").last().ID))
		d.idle("end_turn").wantHas(t, "agent.mcp_tool_result", "you are Bearer *****")
		if got := site.lastBearer(); got != "good-static-token" {
			t.Errorf("the server got %q", got)
		}
		for want, d := range map[string]*dialogue{
			"mcp_authentication_failed_error": s.talkToMCP(site.url+"/other", "always_allow", open, credential.VaultID),
			"environment":                     s.talkToMCP(site.url+"/mcp", "always_allow", fmt.Sprintf(limited, false), credential.VaultID),
			"mcp_connection_failed_error":     s.talkToMCP(site.direct+"/mcp", "always_allow", open, credential.VaultID),
		} {
			d.play()
			d.idle("end_turn").wantHas(t, "session.error", want, `"mcp_server_name":"docs"`)
		}
		if got := site.lastBearer(); got != "" {
			t.Errorf("another URL got %q", got)
		}

		_, err := s.client.Beta.Vaults.Archive(t.Context(), credential.VaultID, anthropic.BetaVaultArchiveParams{})
		must(t, err)
		d.play(whoami)
		d.send(userAllows(d.idle("requires_action").of("agent.mcp_tool_use").last().ID))
		d.idle("end_turn").wantHas(t, "session.error", "mcp_authentication_failed_error")
	})

	t.Run("an OAuth token is renewed, and outlasts a restart", func(t *testing.T) {
		s := s.in(t)
		credential := s.vaultWith(credentialAuth{OfMCPOAuth: &anthropic.BetaManagedAgentsMCPOAuthCreateParams{
			Type: "mcp_oauth", MCPServerURL: site.url + "/mcp", AccessToken: "stale-access-token",
			Refresh: anthropic.BetaManagedAgentsMCPOAuthRefreshParams{
				ClientID: "app", RefreshToken: "first-refresh-token", TokenEndpoint: site.url + "/token",
				TokenEndpointAuth: anthropic.BetaManagedAgentsMCPOAuthRefreshParamsTokenEndpointAuthUnion{
					OfNone: &anthropic.BetaManagedAgentsTokenEndpointAuthNoneParam{Type: "none"},
				},
			},
		}})
		d := s.talkToMCP(site.url+"/mcp", "always_allow", open, credential.VaultID)
		d.play(whoami)
		d.idle("end_turn").wantHas(t, "agent.mcp_tool_result", "you are Bearer")
		s.Kill()
		s.start()
		got, err := s.client.Beta.Vaults.Credentials.MCPOAuthValidate(t.Context(), credential.ID, anthropic.BetaVaultCredentialMCPOAuthValidateParams{VaultID: credential.VaultID})
		must(t, err)
		if got.Status != "valid" || got.Refresh.Status != "" || site.lastBearer() != "good-renewed-token" {
			t.Errorf("got %s with %q", got.RawJSON(), site.lastBearer())
		}
	})

	t.Run("a variable is a placeholder inside", func(t *testing.T) {
		needSandboxes(t)
		if _, err := exec.LookPath("curl"); err != nil {
			t.Skip("it needs curl")
		}
		s := s.in(t)
		credential := s.vaultWith(credentialAuth{OfEnvironmentVariable: &anthropic.BetaManagedAgentsEnvironmentVariableCreateParams{
			Type: "environment_variable", SecretName: "API_KEY", SecretValue: "first-variable-value",
			Networking: anthropic.BetaManagedAgentsCredentialNetworkingParamsUnion{
				OfLimited: &anthropic.BetaManagedAgentsLimitedCredentialNetworkingParams{Type: "limited", AllowedHosts: []string{"example.com"}},
			},
		}})
		params := s.params(s.agent(withBuiltins))
		params.VaultIDs = []string{credential.VaultID}
		params.EnvironmentID = s.ok("POST", "/v1/environments", `{"name":"e","config":{"type":"cloud","networking":`+open+`}}`)["id"].(string)
		d := s.talkWith(params)
		use := func() string {
			d.play(scripted.Bash(`env; curl -sS -H "Authorization: Bearer $API_KEY" ` + site.url + "/api"))
			d.idle("end_turn").wantHas(t, "agent.tool_result", "PADDOCK_NAME=", "got")
			return site.lastBearer()
		}
		first := use()
		path := "/v1/vaults/" + credential.VaultID + "/credentials/" + credential.ID
		s.ok("POST", path, `{"auth":{"type":"environment_variable","secret_value":"second-variable-value"}}`)
		second := use()
		s.ok("DELETE", path, "")
		if third := use(); first != "first-variable-value" || second != "second-variable-value" || strings.Contains(third, "variable-value") {
			t.Errorf("the site got %q, %q and %q", first, second, third)
		}
	})

	// Events, transcripts and stored replies are all in the database, which the control shows to be searched.
	s.wantNoCopy("good-static-token", "access-token", "refresh-token", "good-renewed-token", "variable-value")
	must(t, s.Stop())
	if !strings.Contains(s.stored(), "you are Bearer") {
		t.Error("the database does not hold the events in clear, so the search proves nothing")
	}
	if s.Installation != nil {
		s.Installation.MasterKey = servertest.NewMasterKey()
	} else {
		must(t, os.Remove(s.Data+"/master.key"))
	}
	if err := s.Start(); err == nil || !strings.Contains(err.Error()+s.Log(), "need the master key") {
		t.Errorf("without its key: got %v", err)
	}
}
