package supervisor

import (
	"net"
	"slices"

	"github.com/paddock/paddock/internal/api"
	"github.com/paddock/paddock/internal/control"
	"github.com/paddock/paddock/internal/gateway"
	"github.com/paddock/paddock/internal/policy"
)

// attach gives a client a link, and a tally of its own for as long as that lasts.
func (s *Supervisor) attach(nothing) (control.Stream, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lastSession++
	session, tally := s.lastSession, s.Gateway().Tally()
	s.tallies[session] = tally
	return control.Stream{Result: session, Run: func(conn *net.UnixConn) {
		s.serveLink(conn)
		tally.Close()
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.tallies, session)
	}}, nil
}

// Report says what has happened in a session, or else since the start.
func (s *Supervisor) Report(p api.ReportParams) api.SandboxReport {
	var counted interface {
		Denials() []gateway.Denial
		Failures() []gateway.Denial
		Withheld() []gateway.Denial
	} = s.Gateway()
	s.mu.Lock()
	if tally := s.tallies[p.Session]; tally != nil {
		counted = tally
	}
	s.mu.Unlock()
	network := s.Policy().Network
	report := api.SandboxReport{
		Denials: convert(counted.Denials()), Failures: convert(counted.Failures()), Withheld: convert(counted.Withheld()),
		Hidden:    s.View().HiddenHint(),
		ProxyOnly: s.Guest().ProxyPort != 0 && network.Mode.Value != policy.ModeNone,
		Image:     s.View().Image(),
		PathShown: p.Path != "" && s.View().Shows(p.Path),
	}
	for _, rule := range network.Publish {
		report.Published = append(report.Published, rule.Value.Port)
	}
	return report
}

func convert(denials []gateway.Denial) []api.Denial {
	converted := slices.Grow([]api.Denial{}, len(denials))
	for _, d := range denials {
		converted = append(converted, api.Denial(d))
	}
	return converted
}
