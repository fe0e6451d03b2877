package sandbox

import (
	"fmt"
	"strings"

	"github.com/paddock/paddock/internal/audit"
	"github.com/paddock/paddock/internal/gateway"
	"github.com/paddock/paddock/internal/link"
	"github.com/paddock/paddock/internal/policy"
	"github.com/paddock/paddock/internal/state"
)

func (s *Sandbox) newGateway() (*gateway.Gateway, error) {
	options := gateway.Options{
		Network: s.view.Effective.Network, Getenv: state.Getenv(s.config.Environ),
		Ask: s.ask, Record: s.recordDecision, RecordRequest: s.recordRequest,
		Vault: s.view.Vault, Authority: s.view.Authority, ExtraRoots: s.view.ExtraRoots,
	}
	if s.config.Witness != nil {
		options.Ask = s.askWitness
	}
	for _, socket := range s.view.Sockets {
		options.Sockets = append(options.Sockets, socket.Host)
		if socket.Agent != nil {
			options.Agent = socket.Agent.Dial
		}
	}
	return gateway.New(options)
}

// Redact takes real secrets out of a text.
func (s *Sandbox) Redact(text string) string {
	if s.view == nil {
		return text
	}
	return s.view.Vault.Redact(text)
}

func (s *Sandbox) recordDecision(d gateway.Decision) {
	if s.config.Observe != nil {
		s.config.Observe(d)
	}
	s.witnessDecision(d)
	event := audit.Event{Kind: audit.Network, Result: audit.Denied, Target: d.Target, Rule: d.Rule, Reason: d.Reason}
	if d.Failed {
		event.Result = audit.Failed
	} else if d.Allowed {
		event.Result = audit.Allowed
	}
	if d.Addr.IsValid() {
		event.Address = d.Addr.String()
	}
	if d.Origin != (policy.Origin{}) {
		event.Origin = d.Origin.String()
	}
	s.record(event)
}

func (s *Sandbox) recordRequest(r gateway.Request) {
	s.witnessRequest(r)
	event := audit.Event{
		Kind: audit.Request, Result: audit.Denied, Target: r.Target, Method: r.Method, Path: r.Path,
		Secret: r.Secret, Rule: r.Rule, Reason: r.Reason,
	}
	if r.Secret != "" {
		event.Kind = audit.Secret
	}
	switch {
	case r.Failed:
		event.Result = audit.Failed
	case r.Withheld:
		event.Result = audit.Withheld
	case r.Allowed:
		event.Result = audit.Allowed
	}
	if r.Origin != (policy.Origin{}) {
		event.Origin = r.Origin.String()
	}
	s.record(event)
}

func (s *Sandbox) connect(m link.Connect, conn link.Duplex) {
	switch m.Route {
	case link.Captured:
		s.gateway.Connect(conn, m.Host, m.Port)
	case link.Proxied:
		s.gateway.Proxy(conn)
	case link.HostPort:
		if !s.listeners.deliver(m.Port, conn) {
			s.gateway.HostPort(conn, m.Port)
		}
	case link.Socket:
		s.gateway.Socket(conn, int(m.Port))
	}
}

// withProxy points programs at the gateway, for a kernel that cannot capture.
func withProxy(env []string, port uint16) []string {
	address := fmt.Sprintf("127.0.0.1:%d", port)
	added := []string{"NODE_USE_ENV_PROXY=1"}
	for _, variable := range [][2]string{
		{"HTTP_PROXY", "http://" + address}, {"HTTPS_PROXY", "http://" + address},
		{"ALL_PROXY", "socks5h://" + address}, {"NO_PROXY", "localhost,127.0.0.1,::1"},
	} {
		added = append(added, variable[0]+"="+variable[1], strings.ToLower(variable[0])+"="+variable[1])
	}
	return overlay(env, added)
}
