package gateway

import (
	"context"
	"net"

	"github.com/paddock/paddock/internal/policy"
	"github.com/paddock/paddock/internal/secret"
)

// snapshot is the policy at one moment. A connection is opened by that of its start,
// and its watch holds it to later ones.
type snapshot struct {
	network policy.Network
	vault   *secret.Vault
}

// session is one connection on its way through the gateway.
type session struct {
	g *Gateway
	snapshot
	watch *watch
	// client is the side that opened the connection.
	client *end
	// host is normalised. It and port are set once the destination is known.
	host string
	port uint16
	// sent tells Close that the sandbox has nothing more to deliver here.
	sent func()

	decision Decision
	recorded bool
	cleanups []func()
}

// adopt ties conn to the lives of the session and the gateway.
func (s *session) adopt(conn net.Conn) *end {
	e := newEnd(conn)
	s.watch.hold(e)
	stop := context.AfterFunc(s.g.ctx, e.close)
	s.cleanups = append(s.cleanups, func() {
		stop()
		e.close()
	})
	return e
}

func (s *session) closeEnds() {
	for _, cleanup := range s.cleanups {
		cleanup()
	}
	s.cleanups = nil
}

// record settles the session's one decision; a nil refusal means that it was
// allowed. It must come before the client is told, so that a command which
// exits on a denial finds it in the summary.
func (s *session) record(r *refusal) {
	if s.recorded {
		return
	}
	s.recorded = true
	switch {
	case r == nil:
	case r.failed:
		s.decision.Failed, s.decision.Reason, s.decision.Fix = true, r.Reason, r.Fix
		s.g.failures.add(s.decision)
	default:
		s.decision.Verdict = r.Verdict
		s.g.denials.add(s.decision)
	}
	if r != nil {
		s.sent()
	}
	if s.g.opts.Record != nil {
		s.g.opts.Record(s.decision)
	}
}
