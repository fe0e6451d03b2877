package policy

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/hostpath"
)

// Stricter reports whether m reaches less than other.
func (m Mode) Stricter(other Mode) bool {
	order := []Mode{ModeNone, ModeAllowlist, ModeAsk, ModeOpen}
	return slices.Index(order, m) < slices.Index(order, other)
}

// Narrow applies a layer that may not widen base. The result allows only what
// both base and Merge(base, layer) allow. Ignored has the layer's values that
// were left out, except those that base already has.
//
// The caller resolves the layer's profiles, and merges them into it first.
func Narrow(base, layer *Policy) (narrowed *Policy, ignored []Entry) {
	narrowed, rest := Merge(base), Merge(layer)
	// Each step moves out of rest what it applies. So a key that no step knows
	// counts as widening.
	narrowPaths(&narrowed.Files.Hide, &rest.Files.Hide)
	narrowPaths(&narrowed.Files.Readonly, &rest.Files.Readonly)
	narrowed.Limits.narrow(&rest.Limits)
	narrowed.Network.narrow(&rest.Network)

	known := map[string]bool{}
	for _, entry := range base.Entries() {
		known[entry.String()] = true
	}
	return narrowed, slices.DeleteFunc(rest.Entries(), func(e Entry) bool { return known[e.String()] })
}

// narrowPaths lets no variable expand, because the sandbox is told the paths and
// would learn its value.
func narrowPaths(paths, rest *[]Setting[string]) {
	*rest = slices.DeleteFunc(*rest, func(path Setting[string]) bool {
		if startsWithVariable(path.Value) {
			return false
		}
		path.Value = strings.ReplaceAll(path.Value, "$", "[$]")
		*paths = append(*paths, path)
		return true
	})
}

func startsWithVariable(path string) bool {
	first, _, _ := strings.Cut(path, "/")
	return hostpath.Variable(first) != ""
}

func (n *Network) narrow(rest *Network) {
	n.Deny, rest.Deny = append(n.Deny, rest.Deny...), nil

	wasOpen := n.Mode.Value == ModeOpen
	if rest.Mode.Value != "" && rest.Mode.Value.Stricter(n.Mode.Value) {
		n.Mode, rest.Mode = rest.Mode, Setting[Mode]{}
	}
	if wasOpen && n.Mode.Value != ModeOpen {
		// What the layer lists is what remains of the public internet.
		for _, rule := range rest.Rules {
			if rule.Value.Limit == 0 {
				rest.Allow = append(rest.Allow, Setting[HostRule]{rule.Value.Host, rule.Origin})
			}
		}
		for _, rule := range rest.Allow {
			rule.Value.PublicOnly = true
			n.Allow = append(n.Allow, rule)
		}
		rest.Allow = nil
	}
	n.narrowRequests(rest)
}

// narrowRequests turns request rules into groups that allow nothing.
func (n *Network) narrowRequests(rest *Network) {
	base, group := *n, 1
	for _, rule := range base.Rules {
		group = max(group, rule.Value.Limit+1)
	}
	rest.Rules = slices.DeleteFunc(rest.Rules, func(rule Setting[RequestRule]) bool {
		host := rule.Value.Host
		addsUp := func(r Setting[RequestRule]) bool { return r.Value.Limit == 0 && r.Value.Host.covers(host) }
		if rule.Value.Limit == 0 && slices.ContainsFunc(base.Rules, addsUp) {
			return false
		}
		// The limit holds even for a host that is not allowed, which a person may yet grant.
		rule.Value.Limit += group
		n.Rules = append(n.Rules, rule)
		overlaps := func(r Setting[HostRule]) bool { return r.Value.overlaps(host) }
		return base.Mode.Value == ModeOpen || slices.ContainsFunc(base.Allow, overlaps)
	})
}

// covers reports whether r matches all that a rule for a name or one address does.
func (r HostRule) covers(other HostRule) bool {
	if other.Wildcard {
		return r.Wildcard && r.matches("x."+other.Name, netip.Addr{}, other.Port)
	}
	return r.matches(other.Name, other.Prefix.Addr(), other.Port)
}

func (r HostRule) overlaps(other HostRule) bool {
	if r.Port != 0 && other.Port != 0 && r.Port != other.Port {
		return false
	}
	r.Port, other.Port = 0, 0
	return r.covers(other) || other.covers(r)
}
