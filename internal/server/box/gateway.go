package box

import (
	"errors"

	"github.com/paddock/paddock/internal/gateway"
	"github.com/paddock/paddock/internal/state"
)

// Gateway holds the server's own requests to what a session's sandbox may do. Unlike with
// Dialer, the caller must put each request to CheckRequest. The error is safe to show to the tenant.
func (m *Manager) Gateway(spec Spec) (*gateway.Gateway, error) {
	if m.config.Local != nil {
		return m.config.Local.gateway(m.config.Environ)
	}
	c := m.ceiling(spec.Workspace)
	network, err := networkFor(c.policy.Network, spec.tenant(), m.config.Port)
	if err != nil {
		return nil, errors.New("the server cannot list its own addresses")
	}
	g, err := gateway.NewDialer(gateway.Options{Network: network, Getenv: state.Getenv(m.config.Environ), ExtraRoots: c.extraRoots})
	if err != nil {
		return nil, errors.New("the server's proxy settings cannot be used")
	}
	return g, nil
}
