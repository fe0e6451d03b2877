package gateway

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/paddock/paddock/internal/policy"
)

// maxRoutes bounds how many of a name's addresses are tried.
const maxRoutes = 16

// route is one checked way to reach a destination.
type route struct {
	// host is addr as text, or a name that the proxy resolves.
	host string
	addr netip.Addr
	port uint16
	// via is nil for a direct route.
	via     *proxyServer
	verdict policy.Verdict
}

// routes resolves the session's host, and keeps the addresses that the policy allows.
func (s *session) routes(ctx context.Context) ([]route, *refusal) {
	network := s.network
	pin, pinned := network.Hosts[s.host]
	addrs := []netip.Addr{pin.Value}
	if literal, err := netip.ParseAddr(s.host); err == nil {
		addrs[0] = literal
	} else if !pinned {
		if via := s.g.upstream.choose(s.host, netip.Addr{}, s.port); via != nil && network.ProxyResolves.Value {
			return []route{{host: s.host, port: s.port, via: via, verdict: s.decision.Verdict}}, nil
		}
		if addrs, err = s.g.opts.Resolver.LookupNetIP(ctx, "ip", s.host); err != nil || len(addrs) == 0 {
			return nil, s.lookupFailure(err)
		}
	}

	var own []netip.Addr
	if !pinned {
		var err error
		if own, err = s.g.own.get(); err != nil {
			return nil, failed("cannot list this machine's own addresses: "+show(err.Error()), "pin the name with --pin NAME=ADDR")
		}
	}
	var routes []route
	var firstDenial *refusal
	for _, addr := range addrs {
		addr = addr.Unmap().WithZone("")
		verdict := network.DecideAddr(s.host, addr, s.port, slices.Contains(own, addr))
		if verdict.Allowed {
			next := route{host: addr.String(), addr: addr, port: s.port, verdict: verdict}
			if !pinned {
				next.via = s.g.upstream.choose(s.host, addr, s.port)
			}
			routes = append(routes, next)
		} else if firstDenial == nil {
			firstDenial = &refusal{Verdict: verdict}
		}
	}
	if len(routes) == 0 {
		return nil, firstDenial
	}
	alternateFamilies(routes)
	return routes[:min(len(routes), maxRoutes)], nil
}

// alternateFamilies reorders routes so that a broken address family costs one
// attempt, not one for each of its addresses.
func alternateFamilies(routes []route) {
	for i := 1; i < len(routes); i++ {
		other := slices.IndexFunc(routes[i:], func(r route) bool { return r.addr.Is4() != routes[i-1].addr.Is4() })
		if other < 0 {
			return
		}
		next := routes[i+other]
		copy(routes[i+1:], routes[i:i+other])
		routes[i] = next
	}
}

func (s *session) lookupFailure(err error) *refusal {
	reason := "no such host"
	if dnsErr, ok := errors.AsType[*net.DNSError](err); ok {
		if !dnsErr.IsNotFound {
			reason = "the host's DNS lookup failed: " + show(dnsErr.Err)
		}
	} else if err != nil {
		reason = "the host's DNS lookup failed: " + show(err.Error())
	}
	if s.g.upstream.choose(s.host, netip.Addr{}, s.port) != nil {
		return failed(reason, "if only your proxy can resolve names, set proxy_resolves = true under [network]")
	}
	return failed(reason, "check the name, or give its address with --pin "+s.host+"=ADDR")
}

// hostResolver resolves as the host does, but lets no search domain turn an
// allowed dotted name into another.
type hostResolver struct{}

func (hostResolver) LookupNetIP(ctx context.Context, network, host string) ([]netip.Addr, error) {
	if strings.Contains(host, ".") {
		host += "."
	}
	// Go's own resolver finds an absolute name in /etc/hosts, and glibc's does not.
	resolver := net.Resolver{PreferGo: runtime.GOOS == "linux"}
	return resolver.LookupNetIP(ctx, network, host)
}

// ownAddrs remembers this machine's addresses for a moment: they can change
// during a run, but a burst of connections should not list them each time.
type ownAddrs struct {
	list func() ([]net.Addr, error)

	mu     sync.Mutex
	addrs  []netip.Addr
	listed time.Time
}

func (o *ownAddrs) get() ([]netip.Addr, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if time.Since(o.listed) < time.Second {
		return o.addrs, nil
	}
	found, err := o.list()
	if err != nil {
		return nil, err
	}
	o.addrs, o.listed = nil, time.Now()
	for _, a := range found {
		if ipNet, ok := a.(*net.IPNet); ok {
			addr, _ := netip.AddrFromSlice(ipNet.IP)
			o.addrs = append(o.addrs, addr.Unmap())
		}
	}
	return o.addrs, nil
}
