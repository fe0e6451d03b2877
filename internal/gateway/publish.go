package gateway

import (
	"errors"
	"fmt"
	"net"
	"syscall"
	"time"

	"github.com/paddock/paddock/internal/policy"
	"github.com/paddock/paddock/internal/text"
)

// Publish binds every published address, or none, and serves them until Close.
// dial opens a connection to a port inside the sandbox.
func (g *Gateway) Publish(dial func(port uint16) (Conn, error)) error {
	g.inside = dial
	change, err := g.Prepare(g.opts.Network)
	if err == nil {
		change.Commit()
	}
	return err
}

func listen(rule policy.Setting[policy.Publish]) (net.Listener, error) {
	// Plain "tcp" would widen 0.0.0.0 to IPv6 as well.
	network := "tcp6"
	if rule.Value.Host.Addr().Is4() {
		network = "tcp4"
	}
	listener, err := net.ListenTCP(network, net.TCPAddrFromAddrPort(rule.Value.Host))
	if err == nil {
		return listener, nil
	}
	fix := "publish on an address that this machine has"
	switch {
	case errors.Is(err, syscall.EADDRINUSE):
		fix = fmt.Sprintf("stop what listens there, or choose another host port: --publish PORT:%d", rule.Value.Port)
	case errors.Is(err, syscall.EACCES):
		fix = fmt.Sprintf("choose a host port above 1023: --publish 8080:%d", rule.Value.Port)
	}
	return nil, fmt.Errorf("%s: cannot publish %s: %s\n%s", text.Escape(rule.Origin.String()), rule.Value.Host, cause(err), fix)
}

func (g *Gateway) accept(listener net.Listener, rule policy.Setting[policy.Publish]) {
	host, port := rule.Value.Host, rule.Value.Port
	decision := Decision{Kind: KindPublish, Target: joinPort("sandbox", port), Verdict: policy.Verdict{
		Allowed: true,
		Rule:    fmt.Sprintf("network.publish %s:%d", host, port),
		Origin:  rule.Origin,
	}}
	handle := func(s *session) {
		// Its listener may have been closed since it was accepted.
		if s.watch.note(func(g *grounds) { g.published = rule.Value }) || !publishes(s.network, rule.Value) {
			return
		}
		inside, err := g.dialInside(g.inside, port)
		if err != nil {
			s.record(dialFailure(err, fmt.Sprintf("start a server on port %d inside, for the published %s", port, host)))
			return
		}
		s.join(s.adopt(inside), s.client)
	}
	for {
		conn, err := listener.Accept()
		switch {
		case err == nil:
			g.serve(conn, decision, handle)
		case errors.Is(err, net.ErrClosed):
			return
		default:
			time.Sleep(50 * time.Millisecond) // Out of descriptors, which passes.
		}
	}
}

// dialInside gives up when the gateway closes, so that a guest which never
// answers cannot hold up the exit.
func (g *Gateway) dialInside(dial func(uint16) (Conn, error), port uint16) (Conn, error) {
	type answer struct {
		conn Conn
		err  error
	}
	answers := make(chan answer)
	go func() {
		conn, err := dial(port)
		select {
		case answers <- answer{conn, err}:
		case <-g.ctx.Done():
			if err == nil {
				_ = conn.Close()
			}
		}
	}()
	select {
	case a := <-answers:
		return a.conn, a.err
	case <-g.ctx.Done():
		return nil, g.ctx.Err()
	}
}
