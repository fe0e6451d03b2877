package sandbox

import (
	"context"

	"github.com/paddock/paddock/internal/gateway"
	"github.com/paddock/paddock/internal/policy"
)

// Witness hears of a tenant's connections, and settles its questions in place of the broker.
// It is called from many goroutines, and no text that it gets holds a real secret.
type Witness interface {
	Connection(gateway.Decision)
	Request(gateway.Request)
	// Ask returns once ctx ends. secrets names those that the host could be sent, and denial stands otherwise.
	Ask(ctx context.Context, host string, port uint16, secrets []string, denial policy.Verdict) policy.Verdict
}

func (s *Sandbox) askWitness(host string, port uint16, denial policy.Verdict) policy.Verdict {
	if s.Redact(host) != host {
		return denial
	}
	var secrets []string
	for _, secret := range s.view.Vault.Secrets() {
		if secret.Rule.Covers(host, port) {
			secrets = append(secrets, secret.Rule.Env)
		}
	}
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	go func() {
		select {
		case <-s.closed:
			cancel()
		case <-ctx.Done():
		}
	}()
	return s.config.Witness.Ask(ctx, host, port, secrets, denial)
}

func (s *Sandbox) witnessDecision(d gateway.Decision) {
	if s.config.Witness != nil {
		d.Target, d.Reason = s.Redact(d.Target), s.Redact(d.Reason)
		s.config.Witness.Connection(d)
	}
}

func (s *Sandbox) witnessRequest(r gateway.Request) {
	if s.config.Witness != nil {
		r.Target, r.Method, r.Path, r.Reason = s.Redact(r.Target), s.Redact(r.Method), s.Redact(r.Path), s.Redact(r.Reason)
		s.config.Witness.Request(r)
	}
}
