package wire

import "time"

// The roles of a key.
const (
	RoleAdmin    = "admin"
	RoleMember   = "member"
	RoleReadOnly = "read-only"
)

// APIKey describes a key, and never holds it.
type APIKey struct {
	ID        string `json:"id"`
	Type      string `json:"type"`
	Workspace string `json:"workspace"`
	Name      string `json:"name"`
	Role      string `json:"role"`
	// EnvironmentID is the one that a key of RoleWorker serves.
	EnvironmentID string `json:"environment_id,omitempty"`
	// Hint is the key's first characters.
	Hint      string     `json:"hint"`
	CreatedAt time.Time  `json:"created_at"`
	RevokedAt *time.Time `json:"revoked_at"`
}

// NewAPIKey is the one answer that holds a key.
type NewAPIKey struct {
	APIKey
	Key string `json:"key"`
}

// APIKeyParams asks for a key.
type APIKeyParams struct {
	Name string `json:"name"`
	Role string `json:"role"`
	// EnvironmentID goes with RoleWorker.
	EnvironmentID string `json:"environment_id"`
}
