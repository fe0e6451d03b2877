package gateway

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
)

// tenantConnections keeps one sandbox from using up the descriptors of a process that serves many.
const tenantConnections = 256

// A tenant has no flags and no policy file, so these stand in for every fix.
const (
	adviceDenied   = "a session reaches only what both its environment's networking and the server's policy allow"
	adviceOnWorker = "a session reaches only what the worker's policy allows"
	adviceFailed   = "check the name and the port, and that the server is up"
	adviceWithheld = "a credential goes only into the headers of HTTPS requests, to its own allowed_hosts"
)

func (s *session) advise(r *refusal) string {
	switch {
	case s.network.Tenant == nil:
		return r.Fix
	case r.failed:
		return adviceFailed
	case s.network.Tenant.OnWorker:
		return adviceOnWorker
	}
	return adviceDenied
}

func (g *Gateway) advised(list []Denial, advice string) []Denial {
	if tenant := g.current.Load().network.Tenant; tenant != nil {
		if tenant.OnWorker && advice == adviceDenied {
			advice = adviceOnWorker
		}
		for i := range list {
			list[i].Fix = advice
		}
	}
	return list
}

// ErrDenied is wrapped by the error of a Dial that the policy has refused.
var ErrDenied = errors.New("denied")

// NewDialer returns a gateway that is only for Dial. It needs no CA, and no Close.
func NewDialer(opts Options) (*Gateway, error) {
	network := opts.Network
	opts.Network.Rules = nil
	g, err := New(opts)
	if err == nil {
		g.current.Store(&snapshot{network: network})
	}
	return g, err
}

// ownSession is for a connection that this process makes.
func (g *Gateway) ownSession() *session {
	now := g.current.Load()
	return &session{g: g, snapshot: *now, watch: &watch{g: g, began: now, rules: now}, sent: func() {}}
}

// Dial connects this process to host:port, with the checks on names and addresses that a
// sandbox's connection gets. It reads nothing that is sent, so request rules are the caller's to apply.
func (g *Gateway) Dial(ctx context.Context, address string) (net.Conn, error) {
	host, digits, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	port, err := strconv.ParseUint(digits, 10, 16)
	if err != nil {
		return nil, fmt.Errorf("%q is not a port", show(digits))
	}
	s := g.ownSession()
	r := s.decide(host, uint16(port))
	ctx, cancel := context.WithTimeout(ctx, dialTime)
	defer cancel()
	var routes []route
	if r == nil {
		routes, r = s.routes(ctx)
	}
	if r == nil {
		r = s.checkAddresses(routes)
	}
	if r == nil {
		conn, _, err := g.dialFirst(ctx, routes)
		if err == nil {
			s.record(nil)
			return conn, nil
		}
		r = dialFailure(err, "")
	}
	if s.record(r); r.failed {
		return nil, fmt.Errorf("cannot reach %s: %s", s.decision.Target, r.Reason)
	}
	return nil, fmt.Errorf("%s is %w: %s", s.decision.Target, ErrDenied, r.Reason)
}
