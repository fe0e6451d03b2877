package gateway

import (
	"net/netip"
	"slices"

	"github.com/paddock/paddock/internal/policy"
)

// ask puts to a person a destination that no rule names, and returns the verdict.
func (s *session) ask(denial policy.Verdict) policy.Verdict {
	if s.g.opts.Ask == nil || !denial.Unlisted || !s.network.Asks() {
		return denial
	}
	// Only a written rule opens an address that is not public.
	if addr, err := netip.ParseAddr(s.host); err == nil {
		own, err := s.g.own.get()
		if err != nil || !s.network.AllGranted().DecideAddr(s.host, addr, s.port, slices.Contains(own, addr)).Allowed {
			return denial
		}
	}
	rule, err := policy.ParseHostRule(joinPort(s.host, s.port))
	if err != nil {
		return denial
	}
	verdict := s.g.opts.Ask(s.host, s.port, denial)
	if verdict.Allowed {
		// The checks on its addresses follow as for any allowed name.
		s.network = s.network.Granting(rule, verdict.Origin)
	}
	return verdict
}
