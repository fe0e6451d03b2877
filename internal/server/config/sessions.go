package config

import (
	"errors"
	"time"
)

// Sessions says how sessions run.
type Sessions struct {
	// SandboxIdle is how long an idle session keeps its sandbox, and IdleSandboxes how many may do so at once.
	SandboxIdle   Duration `toml:"sandbox_idle"`
	IdleSandboxes int      `toml:"idle_sandboxes"`
	// RetryDelay comes before a model is asked a second time. It then doubles.
	RetryDelay          Duration `toml:"retry_delay"`
	PerWorkspace        int      `toml:"per_workspace"`
	StreamsPerKey       int      `toml:"streams_per_key"`
	StreamsPerWorkspace int      `toml:"streams_per_workspace"`
	// WorkerLease is how long a worker may go without a heartbeat.
	WorkerLease Duration `toml:"worker_lease"`
	// ApprovalTimeout is how long a connection is held for a person's answer.
	ApprovalTimeout Duration `toml:"approval_timeout"`
	// StreamPing is how long a stream may be quiet.
	StreamPing Duration `toml:"stream_ping"`
}

var defaultSessions = Sessions{
	SandboxIdle: Duration(5 * time.Minute), IdleSandboxes: 16, RetryDelay: Duration(time.Second),
	PerWorkspace: 100_000, StreamsPerKey: 500, StreamsPerWorkspace: 1000, StreamPing: Duration(15 * time.Second),
	WorkerLease: Duration(time.Minute), ApprovalTimeout: Duration(90 * time.Second),
}

func (s Sessions) check() error {
	switch {
	case s.WorkerLease < Duration(2*time.Second) || s.WorkerLease > Duration(time.Hour):
		return errors.New("sessions.worker_lease: must be from 2s to 1h")
	case s.ApprovalTimeout < Duration(time.Second) || s.ApprovalTimeout > Duration(time.Hour):
		return errors.New("sessions.approval_timeout: must be from 1s to 1h")
	case s.IdleSandboxes < 0:
		return errors.New("sessions.idle_sandboxes: must be at least 0")
	case min(s.PerWorkspace, s.StreamsPerKey, s.StreamsPerWorkspace) < 1:
		return errors.New("sessions: per_workspace, streams_per_key and streams_per_workspace must each be at least 1")
	case min(s.RetryDelay, s.StreamPing) < Duration(time.Millisecond), s.RetryDelay > Duration(time.Minute):
		return errors.New("sessions: retry_delay and stream_ping must each be at least 1ms, and retry_delay at most 1m")
	}
	return nil
}
