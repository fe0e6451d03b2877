package vault

import (
	"cmp"
	"context"
	"net/url"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/server/oauth"
	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/wire"
)

const (
	discoveryTime = 30 * time.Second
	mostScope     = 4096
)

// Asker is who begins a flow, and where the provider sends their browser back to.
type Asker struct {
	Workspace, KeyID string
	Redirect         *url.URL
}

// Prepare finds an MCP server's provider and has a client for it. It stores nothing.
func (k *Keeper) Prepare(ctx context.Context, asker Asker, vaultID string, p wire.OAuthFlowParams) (*Flow, error) {
	if err := checkFlowParams(p); err != nil {
		return nil, err
	}
	f := &Flow{KeyID: asker.KeyID, DisplayName: p.DisplayName, Shown: wire.OAuthFlow{
		ID: wire.NewID("oflow"), Type: "oauth_flow", VaultID: vaultID, MCPServerURL: p.MCPServerURL, RedirectURI: asker.Redirect.String(),
	}}
	if p.CredentialID != "" {
		f.Shown.CredentialID = &p.CredentialID
	}
	var before Connection
	var held secrets
	err := k.DB.Read(ctx, asker.Workspace, func(tx *store.Tx) error {
		r, err := f.target(tx)
		if err != nil {
			return err
		}
		if f.Shown.MCPServerURL = r.Credential.Auth.MCPServerURL; r.Connection != nil {
			before = *r.Connection
		}
		if before.OwnClient && p.ClientID == "" {
			held, err = k.open(tx, r)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	server, err := oauth.ParseURL(f.Shown.MCPServerURL)
	if err != nil {
		return nil, wire.Invalid("mcp_server_url: %v", err)
	}

	ctx, cancel := context.WithTimeout(ctx, discoveryTime)
	defer cancel()
	route := k.Route(asker.Workspace)
	provider, err := oauth.Discover(ctx, route, server, before.Issuer)
	if err != nil {
		return nil, wire.Invalid("mcp_server_url: %v", err)
	}
	c := Connection{Issuer: provider.Issuer, TokenEndpoint: provider.TokenEndpoint, OwnClient: p.ClientID != "" || before.OwnClient}
	if c.Scope, c.OwnScope = chooseScope(provider, p.Scope, before); !validScope(c.Scope) {
		return nil, wire.Invalid("scope: is required, since the server asks for scopes that are too long or not printable ASCII")
	}
	var client oauth.Client
	switch {
	case p.ClientID != "":
		client = provider.Client(p.ClientID, p.ClientSecret)
	case !before.OwnClient:
		// Also for a reconnection: a provider may have forgotten the last one, and would say so only on its own page.
		if client, err = provider.Register(ctx, route, asker.Redirect, c.Scope); err != nil {
			return nil, wire.Invalid("client_id: is required, since %.200s %v; register a client there, with the redirect URI %s", c.Issuer, err, asker.Redirect)
		} else if err := checkClient(client.ID, client.Secret); err != nil {
			return nil, wire.Invalid("client_id: is required, since %.200s has registered a client that cannot be used (%v)", c.Issuer, err)
		}
	case before.Issuer != c.Issuer || before.TokenEndpoint != c.TokenEndpoint:
		return nil, wire.Invalid("client_id: is required, since this credential's client belongs to %.200s, and the server now names %.200s", before.TokenEndpoint, c.TokenEndpoint)
	default:
		client = provider.Client(before.ClientID, held.ClientSecret)
	}
	c.ClientID, c.ClientMethod = client.ID, client.Method

	page, verifier := provider.Authorize(client.ID, f.Shown.RedirectURI, c.Scope, f.Shown.ID)
	f.Connection, f.Resource, f.NamesIssuer = c, provider.Resource, provider.AuthorizationResponseIssParameterSupported
	f.Shown.AuthorizationURL, f.Shown.ExpiresAt = page, wire.Now().Add(flowLife)
	f.Shown.Issuer, f.Shown.TokenEndpoint, f.Shown.Scope = c.Issuer, c.TokenEndpoint, c.Scope
	return f, k.sealFlow(asker.Workspace, f, flowSecrets{verifier, client.Secret})
}

// chooseScope never widens what the user has chosen, also on a reconnection.
func chooseScope(provider *oauth.Provider, given string, before Connection) (scope string, own bool) {
	switch given = strings.Join(strings.Fields(given), " "); {
	case given != "":
		return given, true
	case before.Issuer != provider.Issuer:
		return provider.Scope(""), false
	case before.OwnScope:
		return before.Scope, true
	}
	return provider.Scope(before.Scope), false
}

func validScope(scope string) bool { return len(scope) <= mostScope && printable(scope) }

func checkFlowParams(p wire.OAuthFlowParams) error {
	switch {
	case (p.MCPServerURL == "") == (p.CredentialID == ""):
		return wire.Invalid("mcp_server_url: give either this, or the credential_id to reconnect")
	case p.ClientID == "" && p.ClientSecret != "":
		return wire.Invalid("client_id: is required with a client_secret")
	case !validScope(p.Scope):
		return wire.Invalid("scope: must be printable ASCII, of at most %d characters", mostScope)
	}
	return cmp.Or(checkClient(p.ClientID, p.ClientSecret), wire.CheckLength("display_name", p.DisplayName, 0, 255))
}

// checkClient refuses now what a credential could not hold after the sign-in.
func checkClient(id, secret string) error {
	if len(id) > 2048 || !printable(id) {
		return wire.Invalid("client_id: must be printable ASCII, of at most 2048 characters")
	}
	if secret != "" && !validSecret(secret) {
		return wire.Invalid("client_secret: %s", secretRule)
	}
	return nil
}
