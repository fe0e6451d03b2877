package policy

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"strconv"

	"github.com/paddock/paddock/internal/text"
)

// ModelOrigin is that of what a child sandbox has for its model's sake.
func ModelOrigin() Origin { return Origin{Layer: "child", Source: "the child's model"} }

// Endpoint is where a child sandbox's model is served.
type Endpoint struct {
	// Host is normalised.
	Host string
	Port uint16
	TLS  bool
}

// ParseEndpoint takes a model's base URL. Its errors do not repeat that, since it may hold a key.
func ParseEndpoint(base string) (*Endpoint, error) {
	const fix = "\ngive the provider a base URL such as https://api.example.com/v1"
	u, err := url.Parse(base)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" {
		return nil, errors.New("the model's address is not an http:// or https:// URL" + fix)
	}
	if u.User != nil || u.RawQuery != "" {
		return nil, errors.New("the model's address has a login or a query, which could take a key into the sandbox\nsend that in a header instead")
	}
	e := &Endpoint{Port: 80, TLS: u.Scheme == "https"}
	if e.TLS {
		e.Port = 443
	}
	if u.Port() != "" {
		port, err := strconv.ParseUint(u.Port(), 10, 16)
		if e.Port = uint16(port); err != nil || port == 0 {
			return nil, errors.New("the model's address has no valid port" + fix)
		}
	}
	if e.Host, err = NormalizeHost(u.Hostname()); err != nil {
		return nil, fmt.Errorf("the model's address has no valid host: %w"+fix, err)
	}
	if addr, _ := netip.ParseAddr(e.Host); !e.Local() && (addr.IsLoopback() || addr.IsUnspecified() || isLocalhost(e.Host)) {
		return nil, fmt.Errorf("inside a sandbox, %s is the sandbox itself\nname the model's server as localhost, 127.0.0.1 or [::1]", text.Escape(e.Host))
	}
	return e, nil
}

// Local reports whether the endpoint is a port on the host's localhost.
func (e *Endpoint) Local() bool {
	return e != nil && (e.Host == "localhost" || e.Host == "127.0.0.1" || e.Host == "::1")
}

// Rule matches the endpoint and nothing else.
func (e *Endpoint) Rule() HostRule {
	if addr, err := netip.ParseAddr(e.Host); err == nil {
		return HostRule{Prefix: netip.PrefixFrom(addr, addr.BitLen()), Port: e.Port}
	}
	return HostRule{Name: e.Host, Port: e.Port}
}

func (e *Endpoint) is(host string, port uint16) bool {
	return e != nil && e.Host == host && e.Port == port
}

// opens reports whether an address of a kind that is not public may serve the endpoint.
// A name must not lead to a cloud's metadata, which no model is served from.
func (e *Endpoint) opens(host string, port uint16, kind string) bool {
	return e.is(host, port) && (kind == "" || kind == "loopback" || kind == "private" || kind == "carrier-grade NAT")
}

func (e *Endpoint) verdict() Verdict {
	return Verdict{Allowed: true, Rule: "the model's endpoint " + e.Rule().String(), Origin: ModelOrigin()}
}

// CheckModel finds a deny rule that keeps a child from its model, as far as no query is needed.
func (n Network) CheckModel() error {
	if n.Model == nil {
		return nil
	}
	hosts := []string{n.Model.Host}
	if n.Model.Host == "localhost" {
		hosts = append(hosts, "127.0.0.1")
	}
	for _, host := range hosts {
		if denial, ok := n.Denied(host, n.Model.Port); ok {
			return fmt.Errorf("a child cannot reach its model at %s: %s\nremove that rule, or choose another model", n.Model.Rule(), denial.Reason)
		}
	}
	return nil
}
