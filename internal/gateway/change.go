package gateway

import (
	"errors"
	"maps"
	"net"
	"slices"

	"github.com/paddock/paddock/internal/policy"
)

// Change is a new policy that is ready, and can no longer fail. The caller makes one
// at a time, and ends it with Commit or Abandon.
type Change struct {
	g       *Gateway
	network policy.Network
	// bound holds the listeners of the ports that it publishes anew.
	bound map[policy.Publish]net.Listener
}

// Check refuses rules that no gateway could hold to.
func Check(network policy.Network) error { return checkProxyResolves(network) }

// Prepare checks a policy and binds its published addresses, all or none. It
// comes after Publish.
func (g *Gateway) Prepare(network policy.Network) (*Change, error) {
	if err := Check(network); err != nil {
		return nil, err
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.closed {
		return nil, errors.New("the sandbox has ended\nstart it again")
	}
	c := &Change{g: g, network: network, bound: map[policy.Publish]net.Listener{}}
	for _, rule := range network.Publish {
		if g.listeners[rule.Value] != nil || c.bound[rule.Value] != nil {
			continue // Two layers may give the same rule.
		}
		listener, err := listen(rule)
		if err != nil {
			c.Abandon()
			return nil, err
		}
		c.bound[rule.Value] = listener
	}
	return c, nil
}

// Abandon leaves the gateway as it was.
func (c *Change) Abandon() {
	for _, listener := range c.bound {
		_ = listener.Close()
	}
}

// Commit puts the policy in force. When it returns, the connections that the policy
// or the vault no longer allow are closed, and it says how many those were.
func (c *Change) Commit() (ended int) {
	for _, w := range c.swap() {
		if w.note(func(*grounds) {}) {
			ended++
		}
	}
	return ended
}

// swap returns the connections that began under an earlier policy.
func (c *Change) swap() []*watch {
	g := c.g
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.closed {
		c.Abandon()
		return nil
	}
	g.current.Store(&snapshot{c.network, g.opts.Vault})
	for rule, listener := range g.listeners {
		if !publishes(c.network, rule) {
			_ = listener.Close()
			delete(g.listeners, rule)
		}
	}
	for _, rule := range c.network.Publish {
		if listener := c.bound[rule.Value]; listener != nil && g.listeners[rule.Value] == nil {
			g.listeners[rule.Value] = listener
			g.running.Go(func() { g.accept(listener, rule) })
		}
	}
	return slices.Collect(maps.Keys(g.open))
}

func publishes(network policy.Network, rule policy.Publish) bool {
	return slices.ContainsFunc(network.Publish, func(s policy.Setting[policy.Publish]) bool { return s.Value == rule })
}
