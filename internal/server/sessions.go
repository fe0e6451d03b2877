package server

import (
	"context"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/paddock/paddock/internal/server/api"
	"github.com/paddock/paddock/internal/server/runner"
)

// wireSessions resumes the busy sessions, so it comes after the parts that they use.
func (s *Server) wireSessions(ctx context.Context, parts runner.Parts) error {
	parts.Config, parts.DB, parts.Log, parts.Replica = s.config, s.db, s.log, s.replica
	parts.ShowsApps = s.local == nil && s.config.Console.Apps
	sessions := runner.New(parts)
	sessions.JoinOthers()
	s.onSettle(sessions.Stop)
	s.route(api.Sessions(sessions))
	s.route(api.Threads(sessions))
	s.route(api.Waiting(sessions))
	s.route(api.Work(sessions))
	s.route(api.Apps(sessions))
	s.route(api.Look(sessions))
	s.gauge("paddockd_sessions_busy", "Sessions that run a turn, or wait to.", sessions.Busy)
	s.gauge("paddockd_sessions_warm", "Idle sessions that still have a sandbox or MCP connections.", sessions.Warm)
	s.measureReplica(&sessions.Moves)
	return sessions.Start(ctx)
}

func (s *Server) gauge(name, help string, value func() int) {
	s.metrics.MustRegister(prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, func() float64 { return float64(value()) }))
}
