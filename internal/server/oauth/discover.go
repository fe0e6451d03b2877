package oauth

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"github.com/paddock/paddock/internal/server/outbound"
)

// Provider is an MCP server's authorization server, and what to ask it for.
type Provider struct {
	oauthex.AuthServerMeta
	// Resource names the MCP server in requests for a token.
	Resource string
	// Scopes are those that the MCP server asks for.
	Scopes []string
}

// Discover finds a server's provider: the one with the issuer preferred if the server lists it, and otherwise its first.
// Its authorization and token endpoints have passed the route's rules.
func Discover(ctx context.Context, route outbound.Route, server *url.URL, preferred string) (*Provider, error) {
	g := guarded{route}
	challenge, err := g.challenge(ctx, server)
	if err != nil {
		return nil, err
	}
	resource, declared, err := g.resource(ctx, server, challenge["resource_metadata"])
	if err != nil {
		return nil, err
	}
	issuer := resource.AuthorizationServers[max(0, slices.IndexFunc(resource.AuthorizationServers, func(listed string) bool { return sameIssuer(listed, preferred) }))]
	meta, err := g.provider(ctx, issuer)
	if errors.Is(err, errAbsent) && !declared {
		return nil, errors.New("this server does not say how to sign in with OAuth; check the URL, or add a bearer token instead")
	} else if err != nil {
		return nil, fmt.Errorf("its authorization server cannot be used: %w", err)
	}
	p := &Provider{AuthServerMeta: *meta, Resource: resource.Resource, Scopes: strings.Fields(challenge["scope"])}
	if len(p.Scopes) == 0 {
		p.Scopes = resource.ScopesSupported
	}
	return p, nil
}

const initialize = `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"paddock","version":"1"}}}`

// challenge returns the parameters with which the server refuses a request that has no token, if it does.
func (g guarded) challenge(ctx context.Context, server *url.URL) (params map[string]string, err error) {
	// A server that speaks only SSE takes no POST there.
	for _, ask := range []struct {
		method string
		body   []byte
	}{{http.MethodPost, []byte(initialize)}, {http.MethodGet, nil}} {
		response, err := g.send(ctx, ask.method, server.String(), "application/json, text/event-stream", ask.body)
		if err != nil {
			return nil, err
		}
		_ = response.Body.Close() // it is not read
		// Without one that can be read, the well-known addresses remain.
		challenges, _ := oauthex.ParseWWWAuthenticate(response.Header.Values("WWW-Authenticate"))
		if i := slices.IndexFunc(challenges, func(c oauthex.Challenge) bool { return c.Scheme == "bearer" }); i >= 0 {
			return challenges[i].Params, nil
		}
		if response.StatusCode != http.StatusNotFound && response.StatusCode != http.StatusMethodNotAllowed {
			break
		}
	}
	return params, nil
}

// resource reads the server's description of itself (RFC 9728). declared is false if it has none.
func (g guarded) resource(ctx context.Context, server *url.URL, named string) (meta *oauthex.ProtectedResourceMetadata, declared bool, err error) {
	const wellKnown = "/.well-known/oauth-protected-resource"
	origin, path := split(server)
	addresses := slices.Compact([]string{origin + wellKnown + path, origin + wellKnown})
	if named != "" {
		addresses = []string{named}
	}
	switch meta, err = fetch[oauthex.ProtectedResourceMetadata](ctx, g, addresses); {
	case errors.Is(err, errAbsent) && named == "":
		// By the specification of March 2025, a server is its own provider.
		return &oauthex.ProtectedResourceMetadata{Resource: server.String(), AuthorizationServers: []string{origin}}, false, nil
	case err != nil:
		return nil, false, fmt.Errorf("its resource metadata cannot be read: %w", err)
	case !covers(meta.Resource, server):
		// It would get tokens that are meant for another.
		return nil, false, fmt.Errorf("its resource metadata is for another server, %+.200q; connect to that URL if you mean it", meta.Resource)
	case len(meta.AuthorizationServers) == 0:
		return nil, false, errors.New("its resource metadata names no authorization server; add a bearer token instead")
	}
	return meta, true, nil
}

// covers reports whether resource is the server's URL, or one above it on the same origin.
func covers(resource string, server *url.URL) bool {
	u, err := ParseURL(resource)
	if err != nil || outbound.Origin(u) != outbound.Origin(server) || u.RawQuery != "" && u.RawQuery != server.RawQuery {
		return false
	}
	_, above := split(u)
	_, path := split(server)
	return strings.HasPrefix(path+"/", above+"/")
}

// provider reads an authorization server's description of itself (RFC 8414, or OpenID Connect).
func (g guarded) provider(ctx context.Context, issuer string) (*oauthex.AuthServerMeta, error) {
	const plain, openID = "/.well-known/oauth-authorization-server", "/.well-known/openid-configuration"
	u, err := ParseURL(issuer)
	if err != nil {
		return nil, err
	}
	origin, path := split(u)
	meta, err := fetch[oauthex.AuthServerMeta](ctx, g, slices.Compact([]string{origin + plain + path, origin + openID + path, origin + path + openID}))
	switch {
	case err != nil:
		return nil, err
	case !sameIssuer(meta.Issuer, issuer):
		return nil, fmt.Errorf("the metadata of %.200s names another issuer, %+.200q", issuer, meta.Issuer)
	case !slices.Contains(meta.CodeChallengeMethodsSupported, "S256"):
		return nil, fmt.Errorf("%.200s does not offer PKCE with S256, which MCP requires", issuer)
	}
	// The browser is not sent where the server may not go, and nobody signs in for a token that cannot be fetched.
	if err := g.reach(ctx, meta.AuthorizationEndpoint); err != nil {
		return nil, fmt.Errorf("authorization_endpoint: %w", err)
	}
	if err := g.reach(ctx, meta.TokenEndpoint); err != nil {
		return nil, fmt.Errorf("token_endpoint: %w", err)
	}
	return meta, nil
}

// sameIssuer overlooks a final slash, with and without which the metadata has one address.
func sameIssuer(a, b string) bool { return strings.TrimSuffix(a, "/") == strings.TrimSuffix(b, "/") }

func split(u *url.URL) (origin, path string) {
	return u.Scheme + "://" + u.Host, strings.TrimSuffix(u.EscapedPath(), "/")
}
