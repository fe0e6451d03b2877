package wire

import "time"

// The types of a credential.
const (
	StaticBearer        = "static_bearer"
	MCPOAuth            = "mcp_oauth"
	EnvironmentVariable = "environment_variable"
)

// Vault holds credentials.
type Vault struct {
	ID          string     `json:"id"`
	Type        string     `json:"type"`
	DisplayName string     `json:"display_name"`
	Metadata    Metadata   `json:"metadata"`
	CreatedAt   time.Time  `json:"created_at"`
	UpdatedAt   time.Time  `json:"updated_at"`
	ArchivedAt  *time.Time `json:"archived_at"`
}

// Credential is all that is ever shown of one. No type here has a field for a secret.
type Credential struct {
	ID          string         `json:"id"`
	Type        string         `json:"type"`
	VaultID     string         `json:"vault_id"`
	DisplayName *string        `json:"display_name"`
	Auth        CredentialAuth `json:"auth"`
	Metadata    Metadata       `json:"metadata"`
	CreatedAt   time.Time      `json:"created_at"`
	UpdatedAt   time.Time      `json:"updated_at"`
	ArchivedAt  *time.Time     `json:"archived_at"`
}

// CredentialAuth says what a credential is for.
type CredentialAuth struct {
	Type         string        `json:"type"`
	MCPServerURL string        `json:"mcp_server_url,omitempty"`
	ExpiresAt    *time.Time    `json:"expires_at,omitempty"`
	Refresh      *OAuthRefresh `json:"refresh,omitempty"`
	// An environment variable has these.
	SecretName        string                `json:"secret_name,omitempty"`
	Networking        *CredentialNetworking `json:"networking,omitempty"`
	InjectionLocation *InjectionLocation    `json:"injection_location,omitempty"`
}

// OAuthRefresh says how to renew an access token.
type OAuthRefresh struct {
	ClientID          string  `json:"client_id"`
	TokenEndpoint     string  `json:"token_endpoint"`
	TokenEndpointAuth Tagged  `json:"token_endpoint_auth"`
	Resource          *string `json:"resource"`
	Scope             *string `json:"scope"`
}

// CredentialNetworking says which hosts get a secret: limited or unrestricted.
type CredentialNetworking struct {
	Type         string   `json:"type"`
	AllowedHosts []string `json:"allowed_hosts,omitzero"`
}

// InjectionLocation says where in a request a placeholder is replaced.
type InjectionLocation struct {
	Header bool `json:"header"`
	Body   bool `json:"body"`
}

// CredentialValidation is the outcome of trying a credential at its MCP server.
type CredentialValidation struct {
	Type            string          `json:"type"`
	CredentialID    string          `json:"credential_id"`
	VaultID         string          `json:"vault_id"`
	Status          string          `json:"status"`
	HasRefreshToken bool            `json:"has_refresh_token"`
	MCPProbe        *MCPProbe       `json:"mcp_probe"`
	Refresh         *RefreshOutcome `json:"refresh"`
	ValidatedAt     time.Time       `json:"validated_at"`
}

// MCPProbe is the step of a validation that failed.
type MCPProbe struct {
	Method       string        `json:"method"`
	HTTPResponse *HTTPResponse `json:"http_response"`
}

// RefreshOutcome is succeeded, failed, connect_error or no_refresh_token.
type RefreshOutcome struct {
	Status       string        `json:"status"`
	HTTPResponse *HTTPResponse `json:"http_response"`
}

// HTTPResponse is another server's refusal, without secrets.
type HTTPResponse struct {
	StatusCode    int    `json:"status_code"`
	ContentType   string `json:"content_type"`
	Body          string `json:"body"`
	BodyTruncated bool   `json:"body_truncated"`
}
