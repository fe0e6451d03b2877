package wire

import "time"

// OAuthFlowParams begin a sign-in at an MCP server's provider. They name a server, or a credential to reconnect.
type OAuthFlowParams struct {
	MCPServerURL string `json:"mcp_server_url"`
	CredentialID string `json:"credential_id"`
	DisplayName  string `json:"display_name"`
	// Scope takes the place of what the server asks for.
	Scope string `json:"scope"`
	// Without ClientID, a client is registered.
	ClientID     string `json:"client_id"`
	ClientSecret string `json:"client_secret"`
}

// OAuthFlow is a sign-in that has begun. Its ID is the state that comes back from the provider.
type OAuthFlow struct {
	ID               string    `json:"id"`
	Type             string    `json:"type"`
	VaultID          string    `json:"vault_id"`
	CredentialID     *string   `json:"credential_id"`
	MCPServerURL     string    `json:"mcp_server_url"`
	AuthorizationURL string    `json:"authorization_url"`
	RedirectURI      string    `json:"redirect_uri"`
	Issuer           string    `json:"issuer"`
	TokenEndpoint    string    `json:"token_endpoint"`
	Scope            string    `json:"scope"`
	ExpiresAt        time.Time `json:"expires_at"`
}

// OAuthAnswer is the query with which the provider sends the browser back.
type OAuthAnswer struct {
	State            string  `json:"state"`
	Code             string  `json:"code"`
	Issuer           *string `json:"iss"`
	Error            string  `json:"error"`
	ErrorDescription string  `json:"error_description"`
}
