package gateway

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"time"

	"github.com/paddock/paddock/internal/policy"
	"github.com/paddock/paddock/internal/text"
)

// dialTime bounds resolving and dialling together.
const dialTime = 30 * time.Second

// Connect serves a captured connection to host, which is a name or an IP
// literal just as the guest gave it. It returns at once, and owns conn.
func (g *Gateway) Connect(conn Conn, host string, port uint16) {
	g.serve(conn, Decision{Kind: KindConnect, Target: joinPort(show(host), port)}, func(s *session) {
		server, r := s.open(host, port)
		switch {
		case r == nil:
			s.tunnel(server)
		case r.untunnelled != nil:
			s.serveUntunnelled(r)
		default:
			s.record(r)
			s.tell(s.sniff(io.Discard), r)
		}
	})
}

// open judges a destination and connects to it.
func (s *session) open(unsafeHost string, port uint16) (*end, *refusal) {
	if r := s.decide(unsafeHost, port); r != nil {
		return nil, r
	}
	return s.dial()
}

// decide normalises the destination, once, and judges it by name.
func (s *session) decide(unsafeHost string, port uint16) *refusal {
	host, err := policy.NormalizeHost(unsafeHost)
	if err == nil && port == 0 {
		err = errors.New("0 is not a port")
	}
	if err != nil {
		s.decision.Target = joinPort(show(unsafeHost), port)
		return denied("not a valid destination: "+err.Error(), "correct the address that the command uses")
	}
	s.host, s.port, s.decision.Target = host, port, joinPort(host, port)
	verdict := s.network.Decide(host, port)
	if verdict.Allowed || verdict.Unlisted && s.network.Asks() {
		s.watch.note(func(g *grounds) { g.host, g.port, g.asked = host, port, !verdict.Allowed })
	}
	s.decision.Verdict = s.ask(verdict)
	if s.decision.Allowed && s.watch.isCut() {
		return errChanged()
	}
	if !s.decision.Allowed {
		return &refusal{Verdict: s.decision.Verdict}
	}
	return nil
}

// dial connects to a destination that decide has allowed.
func (s *session) dial() (*end, *refusal) {
	ctx, cancel := context.WithTimeout(s.g.ctx, dialTime)
	defer cancel()
	routes, r := s.routes(ctx)
	if r == nil {
		r = s.checkAddresses(routes)
	}
	if r != nil {
		return nil, r
	}
	conn, taken, err := s.g.dialFirst(ctx, routes)
	if err != nil {
		return nil, dialFailure(err, "check that the server is up, and that the host can reach it")
	}
	s.decision.Addr, s.decision.Verdict = taken.addr, taken.verdict
	s.watch.dialled(taken.addr)
	return s.adopt(conn), nil
}

// tunnel serves a connection that has been allowed and made.
func (s *session) tunnel(server *end) {
	if !s.intercepts() || !s.intercept(server) {
		s.pass(server)
	}
}

// pass relays a connection, provided that its first bytes name no other site.
func (s *session) pass(server *end) {
	in := &inspector{check: s.checkName}
	r := s.relay(s.client, server, func() error {
		if err := inspect(server, s.client, in); err != nil {
			return err
		}
		s.record(nil)
		return pump(server, s.client)
	}, func() error {
		return pump(s.client, server)
	})
	s.record(r)
	if r != nil {
		s.tell(in.protocol, r)
	}
}

// inspect copies from src to dst until the inspector is done or src has ended.
func inspect(dst io.Writer, src io.Reader, in *inspector) error {
	buf := make([]byte, 4096)
	for !in.done {
		n, err := src.Read(buf)
		ended := err == io.EOF
		if err != nil && !ended {
			return err
		}
		cleared, r := in.feed(buf[:n], ended)
		if r != nil {
			return r
		}
		if _, err := dst.Write(cleared); err != nil {
			return err
		}
	}
	return nil
}

// checkName judges a name that the client gave inside the stream. Many sites
// share an address, so that name chooses the site as much as the address does.
func (s *session) checkName(what, unsafeName string) *refusal {
	r := s.judgeName(what, unsafeName)
	if r == nil {
		s.watch.note(func(g *grounds) { g.names = including(g.names, unsafeName) })
	}
	return r
}

func (s *session) judgeName(what, unsafeName string) *refusal {
	network := s.network
	name, err := policy.NormalizeHost(unsafeName)
	if _, notAddr := netip.ParseAddr(s.host); notAddr != nil {
		if err == nil && name == s.host {
			return nil
		}
		fix := "make the client name the host that it connects to"
		if err == nil {
			fix += ", or connect by that name with --allow " + text.Shell(name)
		}
		return denied(fmt.Sprintf(`its %s names another site, "%s"`, what, show(unsafeName)), fix)
	}
	if err != nil && len(network.Deny) > 0 {
		return denied(fmt.Sprintf(`its %s "%s" cannot be checked against the deny rules: %v`, what, show(unsafeName), err),
			"make the client send a valid host name")
	}
	if verdict, ok := network.Denied(name, s.port); ok {
		verdict.Reason = fmt.Sprintf("its %s is %s, and %s", what, name, verdict.Reason)
		return &refusal{Verdict: verdict}
	}
	if name != s.host && len(network.Rules) > 0 && (err != nil || network.HasRules(name, s.port)) {
		return denied(fmt.Sprintf(`its %s "%s" could lead around the request rules`, what, show(unsafeName)),
			"connect by that name, not by its address")
	}
	return nil
}
