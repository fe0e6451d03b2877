package box

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/paddock/paddock/internal/gateway"
	"github.com/paddock/paddock/internal/policy"
	"github.com/paddock/paddock/internal/server/wire"
	"github.com/paddock/paddock/internal/state"
)

const mostAllowedHosts = 256

// packageHosts are what allow_package_managers adds, on port 443.
const packageHosts = `pypi.org files.pythonhosted.org registry.npmjs.org registry.yarnpkg.com repo.yarnpkg.com nodejs.org
	proxy.golang.org sum.golang.org index.crates.io static.crates.io crates.io rubygems.org index.rubygems.org
	repo.maven.apache.org repo1.maven.org plugins.gradle.org plugins-artifacts.gradle.org services.gradle.org`

// mirrorHosts are the same for apt, which also uses port 80.
const mirrorHosts = "deb.debian.org security.debian.org archive.ubuntu.com security.ubuntu.com ports.ubuntu.com"

// Network is an environment's networking.
type Network struct {
	Unrestricted                          bool
	AllowedHosts                          []string
	AllowPackageManagers, AllowMCPServers bool
}

// NetworkOf converts an environment's.
func NetworkOf(n wire.Networking) Network {
	return Network{n.Type == wire.Unrestricted, n.AllowedHosts, n.AllowPackageManagers, n.AllowMCPServers}
}

func parseHost(host string) (policy.HostRule, bool) {
	rule, err := policy.ParseHostRule(host)
	return rule, err == nil && (rule.Name != "" || rule.Prefix.IsSingleIP())
}

func hostOf(address string) (policy.HostRule, bool) {
	u, err := url.Parse(address)
	if err != nil {
		return policy.HostRule{}, false
	}
	rule, ok := parseHost(net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme])))
	return rule, ok && !rule.Wildcard
}

// ground is a host that an environment consents to, and the setting that says so.
type ground struct {
	host policy.HostRule
	rule string
}

// grounds leaves out what it cannot read, which then is not allowed.
func (s Spec) grounds() (all []ground) {
	for _, name := range s.Network.AllowedHosts {
		if host, ok := parseHost(name); ok {
			all = append(all, ground{host, policy.TenantRule + " " + host.String()})
		}
	}
	if s.Network.AllowPackageManagers {
		const rule = "allow_package_managers"
		for name := range strings.FieldsSeq(packageHosts + " " + mirrorHosts) {
			all = append(all, ground{policy.HostRule{Name: name, Port: 443}, rule})
		}
		for name := range strings.FieldsSeq(mirrorHosts) {
			all = append(all, ground{policy.HostRule{Name: name, Port: 80}, rule})
		}
	}
	for _, address := range s.MCPURLs {
		if host, ok := hostOf(address); ok && s.Network.AllowMCPServers {
			all = append(all, ground{host, "allow_mcp_servers"})
		}
	}
	return all
}

func (s Spec) tenant() *policy.Tenant {
	t := &policy.Tenant{Unrestricted: s.Network.Unrestricted, Asks: s.AskUnlisted}
	for _, g := range s.grounds() {
		t.Hosts = append(t.Hosts, g.host)
	}
	return t
}

// networkFor returns a ceiling's rules with the tenant's say, and with the server's own port closed.
func networkFor(ceiling policy.Network, tenant *policy.Tenant, port uint16) (policy.Network, error) {
	n := ceiling
	n.Tenant = tenant
	byAddress := func(rule policy.Setting[policy.HostRule]) bool { return rule.Value.Name == "" }
	if port == 0 || len(n.Hosts) == 0 && !slices.ContainsFunc(n.Allow, byAddress) {
		return n, nil // only a pin or an address opens any of this machine's
	}
	addrs, err := net.InterfaceAddrs()
	own := []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8"), netip.MustParsePrefix("::1/128")}
	for _, addr := range addrs {
		if prefix, err := netip.ParsePrefix(addr.String()); err == nil {
			own = append(own, netip.PrefixFrom(prefix.Addr(), prefix.Addr().BitLen()))
		}
	}
	n.Deny = slices.Clip(n.Deny)
	for _, prefix := range own {
		n.Deny = append(n.Deny, policy.Setting[policy.HostRule]{Value: policy.HostRule{Prefix: prefix, Port: port}, Origin: policy.Origin{Source: "the server's own port"}})
	}
	return n, err
}

// CheckNetwork refuses, with a 400, an environment's networking that is malformed or names a
// host of which the ceiling allows nothing. at is its path, such as config.networking.
func (m *Manager) CheckNetwork(workspace string, network Network, at string) error {
	if len(network.AllowedHosts) > mostAllowedHosts {
		return wire.Invalid("%s.allowed_hosts: may have at most %d entries", at, mostAllowedHosts)
	}
	for i, host := range network.AllowedHosts {
		rule, ok := parseHost(host)
		if !ok {
			return wire.Invalid("%s.allowed_hosts[%d]: must be a name, *.name or an IP address, with an optional :port, and not a URL", at, i)
		}
		if !allowsAny(m.ceiling(workspace).policy.Network, rule) {
			return wire.Invalid("%s.allowed_hosts[%d]: %s does not allow %s in this workspace; remove it, or ask the server's operator", at, i, m.ceilingName(), rule)
		}
	}
	return nil
}

// allowsAny tries a host and a port of each sort that the ceiling can tell apart. It is only advice:
// each connection is judged by itself.
func allowsAny(ceiling policy.Network, wanted policy.HostRule) bool {
	rules := []policy.HostRule{wanted}
	for _, rule := range ceiling.Allow {
		rules = append(rules, rule.Value)
	}
	for _, rule := range ceiling.Rules {
		rules = append(rules, rule.Value.Host)
	}
	hosts, ports := map[string]bool{}, map[uint16]bool{443: true, 65535: true}
	for name := range ceiling.Hosts {
		hosts[name] = true
	}
	for _, rule := range rules {
		name := cmp.Or(rule.Name, rule.Prefix.Addr().String())
		if rule.Wildcard {
			name = "_any." + name
		}
		hosts[name], ports[cmp.Or(rule.Port, 443)] = true, true
	}
	for host := range hosts {
		addr, notAddr := netip.ParseAddr(host)
		for port := range ports {
			if wanted.Matches(host, port) && ceiling.Decide(host, port).Allowed && (notAddr != nil || ceiling.DecideAddr(host, addr, port, false).Allowed) {
				return true
			}
		}
	}
	return false
}

// Dialer connects for the server on a session's behalf, through the gateway's address guard, to what
// both the ceiling and spec's Network and MCPURLs allow. Network{Unrestricted: true} gives the ceiling alone.
// It asks nobody. The error of a refusal wraps gateway.ErrDenied.
func (m *Manager) Dialer(spec Spec) func(ctx context.Context, network, address string) (net.Conn, error) {
	c, tenant, w := m.ceiling(spec.Workspace), spec.tenant(), m.witness(spec, wire.FromMCP)
	return func(ctx context.Context, _, address string) (net.Conn, error) {
		network, err := networkFor(c.policy.Network, tenant, m.config.Port)
		if err != nil {
			return nil, errors.New("the server cannot list its own addresses")
		}
		host, digits, _ := net.SplitHostPort(address) // Dial refuses what is malformed
		host, _ = policy.NormalizeHost(host)
		port, _ := strconv.ParseUint(digits, 10, 16)
		if network.HasRules(host, uint16(port)) {
			reason := m.ceilingName() + " allows only some requests to it, and only from a sandbox"
			if w != nil {
				w.Connection(gateway.Decision{Target: net.JoinHostPort(host, digits), Verdict: policy.Verdict{Reason: reason}})
			}
			return nil, fmt.Errorf("%s is %w: %s", address, gateway.ErrDenied, reason)
		}
		g, err := gateway.NewDialer(w.watchDialer(gateway.Options{Network: network, Getenv: state.Getenv(m.config.Environ), ExtraRoots: c.extraRoots}))
		if err != nil {
			return nil, errors.New("the server's proxy settings cannot be used")
		}
		return g.Dial(ctx, address)
	}
}

// Roots returns the CAs that a workspace's ceiling trusts, or nil for the system's alone.
func (m *Manager) Roots(workspace string) *x509.CertPool { return m.ceiling(workspace).roots }
