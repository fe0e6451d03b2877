package server

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/paddock/paddock/internal/server/cluster"
	"github.com/paddock/paddock/internal/server/datadir"
	"github.com/paddock/paddock/internal/server/runner"
	"github.com/paddock/paddock/internal/server/wire"
)

// joinReplicas comes before the parts that run sessions, so that the lease is given up only once they have closed.
func (s *Server) joinReplicas(ctx context.Context) (err error) {
	if !s.db.Shared() {
		return nil
	}
	if s.replica, err = cluster.Join(ctx, s.db, time.Duration(s.config.Cluster.Lease), s.dir.Join(datadir.Replica), s.log); err == nil {
		s.onClose(func() error { s.replica.Leave(); return nil })
	}
	return err
}

// checkLease has a load balancer pass over a replica that can neither run a session nor ask one's holder.
func (s *Server) checkLease() error {
	if s.replica != nil && s.replica.ID() == "" {
		return wire.Unavailable("this replica has lost its lease, and has yet to join the others again; its log has the cause")
	}
	return nil
}

// measureReplica adds nothing for a server that is alone.
func (s *Server) measureReplica(moves *runner.Moves) {
	if s.replica == nil {
		return
	}
	counter := func(name, help string, value func() int64) {
		s.metrics.MustRegister(prometheus.NewCounterFunc(prometheus.CounterOpts{Name: name, Help: help}, func() float64 { return float64(value()) }))
	}
	s.gauge("paddockd_lease_held", "1 while this replica has a lease, and can run sessions.", func() int { return min(len(s.replica.ID()), 1) })
	s.gauge("paddockd_sessions_held", "Sessions that this replica runs, or keeps warm.", s.replica.Held)
	counter("paddockd_leases_lost_total", "Leases that this replica has lost.", s.replica.Losses)
	counter("paddockd_session_takeovers_total", "Sessions taken from a replica that had lost its lease.", moves.Takeovers.Load)
	counter("paddockd_session_handovers_total", "Unfinished sessions taken from a replica that had stopped, or could not run them.", moves.Handovers.Load)
}
