package oauth

import (
	"net/url"
	"slices"
	"strings"

	"golang.org/x/oauth2"
)

// Scope is what to ask for: what the server wants, what was asked for before, and a refresh token where that needs a scope.
func (p *Provider) Scope(before string) string {
	var scopes []string
	wanted := slices.Concat(p.Scopes, strings.Fields(before))
	// Alone, it would take the place of the provider's default.
	if len(wanted) > 0 && slices.Contains(p.ScopesSupported, "offline_access") {
		wanted = append(wanted, "offline_access")
	}
	seen := map[string]bool{}
	for _, scope := range wanted {
		if !seen[scope] {
			seen[scope], scopes = true, append(scopes, scope)
		}
	}
	return strings.Join(scopes, " ")
}

// Authorize returns the page at which a person signs in, and the PKCE verifier that goes with its code.
func (p *Provider) Authorize(clientID, redirect, scope, state string) (page, verifier string) {
	verifier = oauth2.GenerateVerifier()
	u, _ := url.Parse(p.AuthorizationEndpoint) // Discover has checked it
	// The endpoint's own parameters stay, but none of them stands in for one of these.
	query := u.Query()
	for name, value := range map[string]string{
		"response_type": "code", "client_id": clientID, "redirect_uri": redirect, "scope": scope, "state": state, "resource": p.Resource,
		"code_challenge": oauth2.S256ChallengeFromVerifier(verifier), "code_challenge_method": "S256",
	} {
		if query.Del(name); value != "" {
			query.Set(name, value)
		}
	}
	u.RawQuery = query.Encode()
	return u.String(), verifier
}
