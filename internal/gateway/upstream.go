package gateway

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"strings"

	"github.com/paddock/paddock/internal/policy"
	"github.com/paddock/paddock/internal/text"
)

// upstream is the host's own proxy settings.
type upstream struct {
	https, http, all *proxyServer
	// bypass holds NO_PROXY, where a name also covers the names under it.
	bypass []policy.HostRule
}

func newUpstream(opts Options) (upstream, error) {
	if err := checkProxyResolves(opts.Network); err != nil || opts.Getenv == nil {
		return upstream{}, err
	}
	lookup := func(upper string) (variable, value string) {
		variable = strings.ToLower(upper)
		if value = strings.TrimSpace(opts.Getenv(variable)); value != "" {
			return variable, value
		}
		return upper, strings.TrimSpace(opts.Getenv(upper))
	}
	var u upstream
	for _, setting := range []struct {
		name  string
		proxy **proxyServer
	}{{"HTTPS_PROXY", &u.https}, {"HTTP_PROXY", &u.http}, {"ALL_PROXY", &u.all}} {
		variable, value := lookup(setting.name)
		if value == "" {
			continue
		}
		proxy, err := parseProxy(value)
		if err != nil {
			return upstream{}, fmt.Errorf("%s does not name a proxy: %w\n"+
				"set it to a URL such as http://user:password@proxy.example.com:3128, with special characters percent-encoded, or unset it", variable, err)
		}
		proxy.variable, proxy.extraRoots = variable, opts.ExtraRoots
		*setting.proxy = proxy
	}
	_, bypass := lookup("NO_PROXY")
	for _, entry := range strings.Fields(strings.ReplaceAll(bypass, ",", " ")) {
		if entry == "*" {
			return upstream{}, nil
		}
		if prefix, err := netip.ParsePrefix(entry); err == nil {
			entry = prefix.Masked().String()
		}
		// NO_PROXY has no standard, so an entry meant for another program is skipped.
		if rule, err := policy.ParseHostRule(strings.TrimPrefix(entry, ".")); err == nil {
			u.bypass = append(u.bypass, rule)
		}
	}
	return u, nil
}

func checkProxyResolves(network policy.Network) error {
	for _, rule := range network.Deny {
		if network.ProxyResolves.Value && rule.Value.Name == "" {
			return fmt.Errorf("the deny rule %s (from %s) cannot hold while network.proxy_resolves leaves addresses to the proxy\n"+
				"deny by name instead, or remove proxy_resolves", rule.Value, text.Escape(rule.Origin.String()))
		}
	}
	return nil
}

// parseProxy's errors quote nothing of the URL, which may hold a password.
func parseProxy(value string) (*proxyServer, error) {
	if !strings.Contains(value, "://") {
		value = "http://" + value
	}
	u, err := url.Parse(value)
	// An @ further on means that part of a password was taken for the host.
	if err != nil || strings.Contains(u.Path+u.RawQuery+u.Fragment, "@") {
		return nil, errors.New("it is not a URL")
	}
	proxy := &proxyServer{scheme: u.Scheme}
	switch u.Scheme {
	case "http":
		proxy.port = 80
	case "https":
		proxy.port = 443
	case "socks5", "socks5h":
		proxy.scheme, proxy.port = "socks5", 1080
	default:
		return nil, errors.New("its scheme is not http, https or socks5")
	}
	if proxy.host, err = policy.NormalizeHost(u.Hostname()); err != nil {
		return nil, errors.New("its host is not valid")
	}
	if u.Port() != "" {
		var ok bool
		if _, proxy.port, ok = splitAuthority(u.Host); !ok || proxy.port == 0 {
			return nil, errors.New("its port is not from 1 to 65535")
		}
	}
	if u.User != nil {
		password, _ := u.User.Password()
		proxy.login = &login{user: u.User.Username(), password: password}
		if proxy.scheme == "socks5" && max(len(proxy.login.user), len(password)) > 255 {
			return nil, errors.New("its user or password is too long for SOCKS5")
		}
	}
	return proxy, nil
}

// choose returns the proxy for a destination, or nil to go direct. addr is
// invalid while the name is unresolved.
func (u upstream) choose(host string, addr netip.Addr, port uint16) *proxyServer {
	if addr.IsLoopback() || isWithin(host, "localhost") {
		return nil
	}
	for _, rule := range u.bypass {
		covered := rule.Prefix.Contains(addr) || rule.Name != "" && isWithin(host, rule.Name)
		if covered && (rule.Port == 0 || rule.Port == port) {
			return nil
		}
	}
	order := []*proxyServer{u.https, u.all}
	if port == 80 {
		order = []*proxyServer{u.http, u.all, u.https}
	}
	for _, proxy := range order {
		if proxy != nil {
			return proxy
		}
	}
	return nil
}

func isWithin(host, domain string) bool {
	return host == domain || strings.HasSuffix(host, "."+domain)
}
