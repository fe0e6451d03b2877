// Package oauthtest is an MCP server and its authorization server, on loopback. Both are strict, so that a client's slip fails.
package oauthtest

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// The client that is registered by hand. Its secret needs escaping.
const (
	OwnID     = "own-client"
	OwnSecret = "own secret+/:%"
)

// Document is a JSON answer.
type Document = map[string]any

// Quirks make a site differ from the usual. They do not change once it has started.
type Quirks struct {
	// Named gives the servers names under .test, which a browser counts as other sites. Ceiling pins them.
	Named bool
	// Edit changes a document before it is sent: resource, provider, client or token.
	Edit map[string]func(Document)
	// Challenge is the WWW-Authenticate header, in which {site} is the MCP server's origin.
	Challenge string
	// ResourcePath and ProviderPath are where the metadata is, and IssuerPath ends the issuer.
	ResourcePath, ProviderPath, IssuerPath string
	// OneOrigin has the MCP server be its own provider.
	OneOrigin bool
	// Code, if set, is always good.
	Code string
}

// Site is the two servers.
type Site struct {
	// MCP is the MCP server's URL. Its tool whoami names who has signed in.
	MCP, Issuer string
	// Addresses are the hosts and ports of both.
	Addresses []string

	quirks   Quirks
	provider string

	mu      sync.Mutex
	clients map[string]client
	// These are by their values.
	codes            map[string]grant
	access, renewals map[string]grant
	seen             []string
}

// Start runs a site until the test ends.
func Start(t testing.TB, quirks Quirks) *Site {
	t.Helper()
	s := &Site{
		quirks: quirks, clients: map[string]client{OwnID: {secret: OwnSecret}},
		codes: map[string]grant{}, access: map[string]grant{}, renewals: map[string]grant{},
	}
	listen := func(mux *http.ServeMux, name string) (origin string) {
		server := httptest.NewServer(mux)
		t.Cleanup(func() {
			server.CloseClientConnections()
			server.Close()
		})
		if origin = server.URL; quirks.Named {
			origin = strings.Replace(origin, "127.0.0.1", name, 1)
		}
		s.Addresses = append(s.Addresses, strings.TrimPrefix(origin, "http://"))
		return origin
	}
	resource, provider := http.NewServeMux(), http.NewServeMux()
	origin := listen(resource, "mcp.tracker.test")
	if s.provider = origin; quirks.OneOrigin {
		provider = resource
	} else {
		s.provider = listen(provider, "login.tracker.test")
	}
	s.MCP, s.Issuer = origin+"/tools/mcp", s.provider+quirks.IssuerPath
	s.serveResource(resource, origin)
	s.serveProvider(provider)
	return s
}

func (s *Site) serveResource(mux *http.ServeMux, origin string) {
	tools := mcp.NewServer(&mcp.Implementation{Name: "tracker"}, nil)
	tools.AddTool(&mcp.Tool{Name: "whoami", InputSchema: Document{"type": "object"}}, func(_ context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		held, _ := s.holder(r.Extra.Header)
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "You are signed in as " + held.user}}}, nil
	})
	serveTools := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return tools }, &mcp.StreamableHTTPOptions{DisableLocalhostProtection: true})
	mux.HandleFunc("/tools/mcp", func(out http.ResponseWriter, in *http.Request) {
		if _, ok := s.holder(in.Header); ok {
			serveTools.ServeHTTP(out, in)
			return
		}
		challenge := cmp.Or(s.quirks.Challenge, `Bearer resource_metadata="{site}/about", scope="issues:read"`)
		out.Header().Set("WWW-Authenticate", strings.ReplaceAll(challenge, "{site}", origin))
		out.WriteHeader(http.StatusUnauthorized)
	})
	mux.HandleFunc("GET "+cmp.Or(s.quirks.ResourcePath, "/about"), func(out http.ResponseWriter, _ *http.Request) {
		s.answer(out, "resource", Document{"resource": s.MCP, "authorization_servers": []string{s.Issuer}, "scopes_supported": []string{"issues:read", "issues:write"}})
	})
	mux.HandleFunc("GET /moved", func(out http.ResponseWriter, in *http.Request) {
		http.Redirect(out, in, in.FormValue("to"), http.StatusFound)
	})
}

func (s *Site) holder(header http.Header) (grant, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	held, ok := s.access[strings.TrimPrefix(header.Get("Authorization"), "Bearer ")]
	return held, ok
}

// answer sends a document with an error as a 400.
func (s *Site) answer(out http.ResponseWriter, name string, document Document) {
	if edit := s.quirks.Edit[name]; edit != nil {
		edit(document)
	}
	if out.Header().Set("Content-Type", "application/json"); document["error"] != nil {
		out.WriteHeader(http.StatusBadRequest)
	}
	_ = json.NewEncoder(out).Encode(document) // the client has gone
}

// Expire ends every access token, and with revoke every refresh token too.
func (s *Site) Expire(revoke bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if clear(s.access); revoke {
		clear(s.renewals)
	}
}

// Seen lists the provider's requests for clients and tokens, such as "register authorization_code refresh_token".
func (s *Site) Seen() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return strings.Join(s.seen, " ")
}

// Ceiling is a policy that allows some sites, and nothing else.
func Ceiling(sites ...*Site) string {
	policy := "[network]\nmode = 'allowlist'\nhosts = {'mcp.tracker.test' = '127.0.0.1', 'login.tracker.test' = '127.0.0.1'}\nallow = ["
	for _, site := range sites {
		for _, address := range site.Addresses {
			policy += fmt.Sprintf("%q, ", address)
		}
	}
	return policy + "]\n"
}
