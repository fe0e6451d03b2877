package box

import (
	"context"
	"errors"
	"sync"

	"github.com/paddock/paddock/internal/gateway"
	"github.com/paddock/paddock/internal/policy"
	"github.com/paddock/paddock/internal/server/wire"
	"github.com/paddock/paddock/internal/state"
)

// Gateway holds one web_fetch, which lasts as long as ctx, to what a session's sandbox may do. Unlike with
// Dialer, the caller must put each request to CheckRequest. The error is safe to show to the tenant.
func (m *Manager) Gateway(ctx context.Context, spec Spec) (*gateway.Gateway, error) {
	if m.config.Local != nil {
		return m.config.Local.gateway(m.config.Environ)
	}
	c := m.ceiling(spec.Workspace)
	network, err := networkFor(c.policy.Network, spec.tenant(), m.config.Port)
	if err != nil {
		return nil, errors.New("the server cannot list its own addresses")
	}
	w := m.witness(spec, wire.FromWebFetch)
	options := w.watchDialer(gateway.Options{Network: network, Getenv: state.Getenv(m.config.Environ), ExtraRoots: c.extraRoots})
	if w != nil {
		// An answer of once holds for the whole fetch, with its redirects.
		var verdicts sync.Map
		options.Ask = func(host string, port uint16, denial policy.Verdict) policy.Verdict {
			ask := sync.OnceValue(func() policy.Verdict { return w.askForFetch(ctx, host, port, denial) })
			first, _ := verdicts.LoadOrStore(policy.HostRule{Name: host, Port: port}, ask)
			return first.(func() policy.Verdict)()
		}
	}
	g, err := gateway.NewDialer(options)
	if err != nil {
		return nil, errors.New("the server's proxy settings cannot be used")
	}
	return g, nil
}
