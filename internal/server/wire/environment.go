package wire

import (
	"encoding/json"
	"time"
)

// The types of an environment's networking.
const (
	Limited      = "limited"
	Unrestricted = "unrestricted"
)

// Environment says what a session's sandbox can reach.
type Environment struct {
	ID          string            `json:"id"`
	Type        string            `json:"type"`
	Name        string            `json:"name"`
	Description *string           `json:"description"`
	Config      EnvironmentConfig `json:"config"`
	Scope       string            `json:"scope"`
	Metadata    Metadata          `json:"metadata"`
	CreatedAt   time.Time         `json:"created_at"`
	UpdatedAt   time.Time         `json:"updated_at"`
	ArchivedAt  *time.Time        `json:"archived_at"`
}

// EnvironmentConfig has the type "cloud", or SelfHosted and no other field.
type EnvironmentConfig struct {
	Type       string     `json:"type"`
	Networking Networking `json:"networking"`
	Packages   Packages   `json:"packages"`
}

// MarshalJSON leaves out what SelfHosted does not have.
func (c EnvironmentConfig) MarshalJSON() ([]byte, error) {
	if c.Type == SelfHosted {
		return json.Marshal(Tagged{c.Type})
	}
	type plain EnvironmentConfig
	return json.Marshal(plain(c))
}

// Networking is Limited or Unrestricted. Only Limited has the other fields.
type Networking struct {
	Type                 string   `json:"type"`
	AllowedHosts         []string `json:"allowed_hosts"`
	AllowMCPServers      bool     `json:"allow_mcp_servers"`
	AllowPackageManagers bool     `json:"allow_package_managers"`
	// AskUnlisted puts a host that the rest leaves out to a person. It extends the API.
	AskUnlisted bool `json:"ask_unlisted,omitempty"`
}

// MarshalJSON leaves out what Unrestricted does not have.
func (n Networking) MarshalJSON() ([]byte, error) {
	if n.Type == Unrestricted {
		return json.Marshal(Tagged{n.Type})
	}
	type plain Networking
	n.AllowedHosts = append([]string{}, n.AllowedHosts...)
	return json.Marshal(plain(n))
}

// Packages lists what to install, by package manager.
type Packages struct {
	Type  string   `json:"type"`
	Apt   []string `json:"apt"`
	Cargo []string `json:"cargo"`
	Gem   []string `json:"gem"`
	Go    []string `json:"go"`
	Npm   []string `json:"npm"`
	Pip   []string `json:"pip"`
}
