package policy

import (
	"fmt"
	"net/netip"
	"strings"

	"github.com/paddock/paddock/internal/text"
)

// Verdict is a decision and its grounds. Its text is safe to show.
type Verdict struct {
	Allowed bool
	// Unlisted marks a denial for want of a rule, which a person could grant.
	Unlisted bool
	// Rule is the deciding rule, such as "network.deny x.com", and Origin is
	// where it was set.
	Rule   string
	Origin Origin
	// Reason and Fix explain a denial, in one line each.
	Reason, Fix string
}

// Decide judges a normalised host before it is resolved. A host that it denies
// must not be resolved, since the query itself would carry data out. One that it
// allows still needs DecideAddr for each address.
func (n Network) Decide(host string, port uint16) Verdict {
	if n.Tenant != nil {
		return n.Tenant.judge(n.operators().Decide(host, port), host, port)
	}
	addr := n.knownAddr(host)
	if denial, ok := n.denied(host, addr, port); ok {
		return denial
	}
	if n.Model.is(host, port) {
		return n.Model.verdict()
	}
	if n.Mode.Value == ModeNone {
		return n.modeVerdict(Verdict{
			Reason: "the network mode is none" + setBy(n.Mode.Origin),
			Fix:    "allow it with --network allowlist --allow " + text.Shell(host),
		})
	}
	if rule, ok := firstMatch(n.Allow, host, addr, port); ok {
		return allowedBy(rule)
	}
	for _, rule := range n.Rules {
		if rule.Value.Limit == 0 && rule.Value.Host.Matches(host, port) {
			return Verdict{Allowed: true, Rule: "network.rules " + rule.Value.String(), Origin: rule.Origin}
		}
	}
	if n.Mode.Value == ModeOpen {
		return n.modeVerdict(Verdict{Allowed: true})
	}
	return n.modeVerdict(Verdict{Unlisted: true, Reason: "no rule allows it", Fix: n.allowFix(host, port)})
}

// Denied reports whether a deny rule names a normalised host, and gives that
// rule's verdict.
func (n Network) Denied(host string, port uint16) (Verdict, bool) {
	return n.denied(host, n.knownAddr(host), port)
}

// DecideAddr judges one address of a normalised host. own says that the address
// belongs to this machine, and so is not public whatever its range.
func (n Network) DecideAddr(host string, addr netip.Addr, port uint16, own bool) Verdict {
	if n.Tenant != nil {
		return n.Tenant.judge(n.operators().DecideAddr(host, addr, port, own), host, port)
	}
	verdict := n.Decide(host, port)
	if !verdict.Allowed {
		return verdict
	}
	addr = addr.Unmap().WithZone("")
	if denial, ok := n.denied(host, addr, port); ok {
		return denial
	}
	// Dialling the unspecified address reaches loopback, past any rule on it.
	if !addr.IsValid() || addr.IsUnspecified() {
		return Verdict{
			Reason: fmt.Sprintf("its address is %s, which stands for no host", addr),
			Fix:    "check the address, and whether a DNS filter blocks the name",
		}
	}
	kind := closedKind(addr)
	if kind == "" && !own || n.Hosts[host].Value == addr || n.Model.opens(host, port, kind) {
		return verdict
	}
	for _, rule := range n.Allow {
		if !rule.Value.PublicOnly && rule.Value.matches("", addr, port) {
			return allowedBy(rule)
		}
	}
	return closedVerdict(host, netip.AddrPortFrom(addr, port), kind)
}

func closedVerdict(host string, target netip.AddrPort, kind string) Verdict {
	what := "a " + kind + " address"
	if kind == "" {
		what = "this machine's own address"
	}
	verdict := Verdict{Reason: "it is " + what, Fix: "allow it with --allow " + text.Shell(target.String())}
	if addr := target.Addr().String(); host != addr {
		verdict.Reason = fmt.Sprintf("it resolves to %s, %s", addr, what)
		verdict.Fix += ", or --pin " + text.Shell(host+"="+addr)
	}
	if isLocalhost(host) {
		verdict.Fix = hostPortFix(target.Port())
	}
	return verdict
}

// DecideHostPort judges a connection to the host's own localhost, which the
// mode does not affect.
func (n Network) DecideHostPort(port uint16) Verdict {
	for _, listed := range n.HostPorts {
		if listed.Value == port {
			return Verdict{Allowed: true, Rule: fmt.Sprintf("network.host_ports %d", port), Origin: listed.Origin}
		}
	}
	return Verdict{Reason: "the host's ports are closed to the sandbox", Fix: hostPortFix(port)}
}

// knownAddr returns the address that host has without a query: its pin, or itself.
func (n Network) knownAddr(host string) netip.Addr {
	if pin, ok := n.Hosts[host]; ok {
		return pin.Value
	}
	addr, _ := netip.ParseAddr(host)
	return addr
}

func (n Network) denied(host string, addr netip.Addr, port uint16) (Verdict, bool) {
	rule, ok := firstMatch(n.Deny, host, addr, port)
	if inner, embeds := embedded(addr); !ok && embeds {
		rule, ok = firstMatch(n.Deny, "", inner, port)
	}
	if !ok {
		return Verdict{}, false
	}
	subject := "it"
	if rule.Value.Name == "" && host != addr.String() {
		subject = "its address " + addr.String()
	}
	return Verdict{
		Rule:   "network.deny " + rule.Value.String(),
		Origin: rule.Origin,
		Reason: fmt.Sprintf("the deny rule %s%s matches %s", rule.Value, setBy(rule.Origin), subject),
		Fix:    "remove that rule to allow it; a deny rule beats every allow rule",
	}, true
}

func firstMatch(rules []Setting[HostRule], name string, addr netip.Addr, port uint16) (Setting[HostRule], bool) {
	for _, rule := range rules {
		if rule.Value.matches(name, addr, port) {
			return rule, true
		}
	}
	return Setting[HostRule]{}, false
}

func allowedBy(rule Setting[HostRule]) Verdict {
	return Verdict{Allowed: true, Rule: "network.allow " + rule.Value.String(), Origin: rule.Origin}
}

func (n Network) modeVerdict(verdict Verdict) Verdict {
	verdict.Rule, verdict.Origin = "network.mode "+string(n.Mode.Value), n.Mode.Origin
	return verdict
}

// allowFix keeps to one port where the user's rules for that host already do.
func (n Network) allowFix(host string, port uint16) string {
	if isLocalhost(host) {
		return hostPortFix(port)
	}
	suggestion := host
	if addr, err := netip.ParseAddr(host); err == nil {
		suggestion = netip.AddrPortFrom(addr, port).String()
	}
	for _, rule := range n.Allow {
		if rule.Value.matches(host, netip.Addr{}, rule.Value.Port) {
			suggestion = HostRule{Name: host, Port: port}.String()
		}
	}
	return "allow it with --allow " + text.Shell(suggestion)
}

func isLocalhost(host string) bool {
	return host == "localhost" || host == "127.0.0.1" || host == "::1" || strings.HasSuffix(host, ".localhost")
}

func hostPortFix(port uint16) string {
	return fmt.Sprintf("reach the host's localhost:%d with --host-port %d", port, port)
}

func setBy(origin Origin) string {
	return " (from " + text.Escape(origin.String()) + ")"
}
