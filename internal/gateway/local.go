package gateway

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/netip"

	"github.com/paddock/paddock/internal/policy"
)

// HostPort connects conn to the host's localhost, if the policy lists the port.
// It returns at once, and owns conn.
func (g *Gateway) HostPort(conn Conn, port uint16) {
	if model := g.current.Load().network.Model; model.Local() && model.Port == port {
		// As to any host, so that deny rules hold and its credential is swapped.
		g.Connect(conn, model.Host, port)
		return
	}
	g.serve(conn, Decision{Kind: KindHostPort, Target: joinPort("localhost", port)}, func(s *session) {
		s.port = port
		if s.decision.Verdict = s.network.DecideHostPort(port); !s.decision.Allowed {
			r := &refusal{Verdict: s.decision.Verdict}
			s.record(r)
			s.tell(s.sniff(io.Discard), r)
			return
		}
		s.watch.note(func(g *grounds) { g.hostPort = port })
		ctx, cancel := context.WithTimeout(g.ctx, dialTime)
		defer cancel()
		server, taken, err := g.dialFirst(ctx, []route{
			{host: "127.0.0.1", addr: netip.AddrFrom4([4]byte{127, 0, 0, 1}), port: port},
			{host: "::1", addr: netip.IPv6Loopback(), port: port},
		})
		if err != nil {
			s.record(dialFailure(err, fmt.Sprintf("start the server on the host's port %d", port)))
			return
		}
		s.decision.Addr = taken.addr
		s.join(s.client, s.adopt(server))
	})
}

// Socket connects conn to Options.Sockets[index]. Only bytes cross, never
// descriptors or credentials. It returns at once, and owns conn.
func (g *Gateway) Socket(conn Conn, index int) {
	known := index >= 0 && index < len(g.opts.Sockets)
	target := fmt.Sprintf("socket %d", index)
	agent := known && g.opts.Sockets[index] == "" && g.opts.Agent != nil
	if agent {
		target = "ssh-agent"
	} else if known {
		target = show(g.opts.Sockets[index])
	}
	g.serve(conn, Decision{Kind: KindSocket, Target: target}, func(s *session) {
		if !known {
			s.record(denied("the policy relays no such socket", "relay it with --socket PATH"))
			return
		}
		rule, dial := "ssh.keys", g.opts.Agent
		if !agent {
			rule = "network.sockets " + target
			dial = func(ctx context.Context) (net.Conn, error) {
				return g.opts.Dialer.DialContext(ctx, "unix", g.opts.Sockets[index])
			}
		}
		s.decision.Verdict = policy.Verdict{Allowed: true, Rule: rule}
		ctx, cancel := context.WithTimeout(g.ctx, dialTime)
		defer cancel()
		server, err := dial(ctx)
		if err != nil {
			s.record(dialFailure(err, "check that the socket's server is running on the host"))
			return
		}
		s.join(s.client, s.adopt(server))
	})
}

// join relays a connection that needs no inspection.
func (s *session) join(inside, outside *end) {
	s.record(nil)
	_ = s.relay(inside, outside, func() error { // Only an inspection can refuse.
		return pump(outside, inside)
	}, func() error {
		return pump(inside, outside)
	})
}
