package gateway

import (
	"fmt"

	"github.com/paddock/paddock/internal/intercept"
)

// CheckRequest applies the request rules to a request that this process is about to send over Dial, with no
// headers but its own. host is normalised, and target is as in the request line. A refusal wraps ErrDenied.
func (g *Gateway) CheckRequest(host string, port uint16, method, target string) error {
	network := g.current.Load().network
	verdict := network.Decide(host, port)
	if verdict.Allowed {
		verdict = network.DecideRequest(host, port, method, target)
	}
	for _, rule := range network.Rules {
		if verdict.Allowed && rule.Value.Host.Matches(host, port) {
			if r := checkOverrides(&intercept.Request{Method: method, Target: target}, rule.Value.Requests); r != nil {
				verdict = r.Verdict
			}
		}
	}
	if !verdict.Allowed {
		return fmt.Errorf("%s is %w: %s", joinPort(host, port), ErrDenied, verdict.Reason)
	}
	return nil
}
