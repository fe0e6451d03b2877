package gateway

import (
	"fmt"

	"github.com/paddock/paddock/internal/intercept"
)

// CheckRequest applies the request rules to a request that this process is about to send over Dial, with no
// headers but its own. host is normalised, and target is as in the request line. A refusal wraps ErrDenied.
// It may Ask, as Dial then does again.
func (g *Gateway) CheckRequest(host string, port uint16, method, target string) error {
	s := g.ownSession()
	s.host, s.port, s.decision.Target = host, port, joinPort(host, port)
	network := s.network
	verdict := network.Decide(host, port)
	// Nobody is asked about a request that the rules would refuse anyway.
	if verdict.Allowed || verdict.Unlisted && network.Asks() && g.opts.Ask != nil {
		if byRules := network.DecideRequest(host, port, method, target); byRules.Allowed {
			verdict = s.ask(verdict)
		} else {
			verdict = byRules
		}
	}
	for _, rule := range network.Rules {
		if verdict.Allowed && rule.Value.Host.Matches(host, port) {
			if r := checkOverrides(&intercept.Request{Method: method, Target: target}, rule.Value.Requests); r != nil {
				verdict = r.Verdict
			}
		}
	}
	if !verdict.Allowed {
		s.record(&refusal{Verdict: verdict})
		return fmt.Errorf("%s is %w: %s", joinPort(host, port), ErrDenied, verdict.Reason)
	}
	return nil
}
