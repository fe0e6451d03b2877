package gateway

import (
	"maps"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/paddock/paddock/internal/intercept"
	"github.com/paddock/paddock/internal/policy"
	"github.com/paddock/paddock/internal/secret"
)

// grounds is what a connection has been allowed on, so far.
type grounds struct {
	hostPort  uint16
	published policy.Publish

	host string
	port uint16
	// asked says that it rests on an approval, or waits for one.
	asked bool
	// addrs were dialled. One that the proxy resolved is not valid.
	addrs []netip.Addr
	// names are the sites that its client has named.
	names []string
	// judged says that each further request is judged, and upgraded that one
	// may have ended that. secrets are those that such a request could carry.
	judged, upgraded bool
	secrets          []*secret.Secret
}

// watch ends a connection when a later policy takes its grounds away. The session
// notes each ground before it acts on it, so no change can slip in between.
type watch struct {
	g *Gateway

	mu sync.Mutex
	grounds
	// began is the policy that the session decides by, and rules the last one whose
	// request rules are known to hold for it.
	began, rules *snapshot
	ends         []*end
	cut          bool
}

// note adds to the grounds, and reports whether that has ended the connection.
func (w *watch) note(add func(*grounds)) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	add(&w.grounds)
	now := w.g.current.Load()
	if w.cut || now == w.began || w.stands(now) {
		return false
	}
	w.end()
	return true
}

// end is called with mu held.
func (w *watch) end() {
	w.cut = true
	for _, e := range w.ends {
		e.close()
	}
}

// EndApproved closes the connections that rest on an approval which has lapsed.
func (g *Gateway) EndApproved(lapsed func(host string, port uint16) bool) {
	g.mu.Lock()
	open := slices.Collect(maps.Keys(g.open))
	g.mu.Unlock()
	for _, w := range open {
		w.mu.Lock()
		if w.asked && !w.cut && lapsed(w.host, w.port) {
			w.end()
		}
		w.mu.Unlock()
	}
}

func (w *watch) hold(e *end) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.ends = append(w.ends, e)
	if w.cut {
		e.close()
	}
}

func (w *watch) isCut() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.cut
}

func errChanged() *refusal {
	return denied("the policy changed while it was open", "connect again")
}

func (w *watch) dialled(addr netip.Addr) {
	w.note(func(g *grounds) { g.addrs = including(g.addrs, addr) })
}

// request notes one that is about to be judged.
func (w *watch) request(host string, port uint16, request *intercept.Request) {
	upgrade := slices.ContainsFunc(request.Fields, func(f intercept.Field) bool { return strings.EqualFold(f.Name, "Upgrade") })
	w.note(func(g *grounds) {
		g.judged = true
		if !upgrade {
			return
		}
		g.upgraded = true
		for _, s := range w.g.opts.Vault.Secrets() {
			if s.Rule.Covers(host, port) {
				g.secrets = including(g.secrets, s)
			}
		}
	})
}

func including[T comparable](list []T, item T) []T {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}

func (w *watch) stands(now *snapshot) bool {
	network := now.network
	switch {
	case w.hostPort != 0:
		return network.DecideHostPort(w.hostPort).Allowed
	case w.published.Port != 0:
		return publishes(network, w.published)
	case w.host == "":
		return true
	}
	switch verdict := network.Decide(w.host, w.port); {
	case verdict.Allowed:
		w.asked = false // Taking this rule away beats the approval too.
	case w.asked && verdict.Unlisted && network.Asks():
		network = network.AllGranted()
	default:
		return false
	}
	probe := &session{snapshot: snapshot{network: network}, host: w.host, port: w.port}
	return !slices.ContainsFunc(w.addrs, func(addr netip.Addr) bool { return !w.addrStands(probe, addr) }) &&
		!slices.ContainsFunc(w.names, func(name string) bool { return probe.judgeName("name", name) != nil }) &&
		w.requestsStand(now)
}

func (w *watch) addrStands(probe *session, addr netip.Addr) bool {
	pin, pinned := probe.network.Hosts[w.host]
	if pinned && pin.Value != addr {
		return false
	}
	if !addr.IsValid() {
		return true
	}
	own, err := w.g.own.get()
	return probe.network.DecideAddr(w.host, addr, w.port, err != nil || slices.Contains(own, addr)).Allowed &&
		probe.checkAddresses([]route{{addr: addr}}) == nil
}

// requestsStand is false if bytes pass unread where the rules have changed, or on
// the strength of a secret that has gone.
func (w *watch) requestsStand(now *snapshot) bool {
	if w.judged && !w.upgraded {
		w.rules = now
		return true
	}
	held := now.vault.Secrets()
	if slices.ContainsFunc(w.secrets, func(s *secret.Secret) bool { return !slices.Contains(held, s) }) {
		return false
	}
	rules := w.rulesIn(now)
	return len(rules) == 0 || reflect.DeepEqual(rules, w.rulesIn(w.rules))
}

func (w *watch) rulesIn(s *snapshot) (rules []policy.RequestRule) {
	for _, rule := range s.network.Rules {
		if rule.Value.Host.Matches(w.host, w.port) {
			rules = append(rules, rule.Value)
		}
	}
	return rules
}
