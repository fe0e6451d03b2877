package policy

import (
	"errors"
	"fmt"
	"net/netip"
	"strconv"
	"strings"
)

const ruleForms = "write a name, *.name, an address or a CIDR range, each with an optional :port"

// ParseHostRule reads a name, "*.name", an IP address or a CIDR range, each
// with an optional ":port". IPv6 takes brackets before a port.
func ParseHostRule(s string) (HostRule, error) {
	if _, rest, ok := strings.Cut(s, "://"); ok {
		return HostRule{}, urlError(rest)
	}
	host, port, hasPort := splitPort(s)
	if host == "*" {
		return HostRule{}, errors.New(`"*" is not a rule` +
			"\nfor the whole public internet use --network open, and for no network --network none")
	}
	rule, err := parseDestination(host)
	if err != nil {
		if strings.Contains(s, ",") {
			return HostRule{}, fmt.Errorf("%s holds a comma\ngive each host as a rule of its own", quote(s))
		}
		return HostRule{}, err
	}
	if hasPort {
		if rule.Port, err = parsePort(port); err != nil {
			return HostRule{}, err
		}
	}
	return rule, nil
}

// urlError never repeats the URL, which may hold a password.
func urlError(afterScheme string) error {
	if end := strings.IndexAny(afterScheme, "/?#"); end >= 0 {
		afterScheme = afterScheme[:end]
	}
	fix := ruleForms
	if rule, err := ParseHostRule(afterScheme[strings.LastIndex(afterScheme, "@")+1:]); err == nil {
		fix = "write " + quote(rule.String())
	}
	return errors.New("a rule names a host, not a URL\n" + fix)
}

// splitPort takes a port off s, unless its colons are those of an IPv6 address.
func splitPort(s string) (host, port string, ok bool) {
	colon := strings.LastIndex(s, ":")
	if colon > 0 && (strings.Count(s, ":") == 1 || s[colon-1] == ']' || strings.Contains(s[:colon], "/")) {
		return s[:colon], s[colon+1:], true
	}
	return s, "", false
}

func parseDestination(s string) (HostRule, error) {
	if strings.Contains(s, "/") {
		return parseRange(s)
	}
	name, wildcard := strings.CutPrefix(s, "*.")
	if strings.Contains(name, "*") {
		return HostRule{}, fmt.Errorf("%s has a * that is not its whole first label\nwrite a wildcard as *.example.com", quote(s))
	}
	name, err := NormalizeHost(name)
	if err != nil {
		return HostRule{}, fmt.Errorf("%s is not a host: %w\n%s", quote(s), err, ruleForms)
	}
	addr, err := netip.ParseAddr(name)
	switch {
	case err != nil:
		return HostRule{Name: name, Wildcard: wildcard}, nil
	case wildcard:
		return HostRule{}, fmt.Errorf("%s puts a wildcard on an address\nwrite a CIDR range such as 10.1.0.0/16", quote(s))
	}
	return HostRule{Prefix: netip.PrefixFrom(addr, addr.BitLen())}, nil
}

func parseRange(s string) (HostRule, error) {
	if strings.HasPrefix(s, "[") && strings.HasSuffix(s, "]") {
		s = s[1 : len(s)-1]
	}
	prefix, err := netip.ParsePrefix(s)
	if err != nil {
		return HostRule{}, fmt.Errorf("%s is not a CIDR range, and a rule cannot hold a path\n%s", quote(s), ruleForms)
	}
	if masked := prefix.Masked(); masked != prefix {
		return HostRule{}, fmt.Errorf("%s has bits set past its length\nwrite %s for the range, or %s for the one address",
			quote(s), masked, prefix.Addr())
	}
	if prefix.Addr().Is4In6() {
		prefix = netip.PrefixFrom(prefix.Addr().Unmap(), prefix.Bits()-96)
	}
	return HostRule{Prefix: prefix}, nil
}

// String gives the rule in a form that ParseHostRule reads back.
func (r HostRule) String() string {
	host := r.Name
	switch {
	case r.Wildcard:
		host = "*." + r.Name
	case r.Prefix.IsSingleIP():
		host = r.Prefix.Addr().String()
	case r.Prefix.IsValid():
		host = r.Prefix.String()
	}
	if r.Port == 0 {
		return host
	}
	if r.Prefix.Addr().Is6() {
		host = "[" + host + "]"
	}
	return host + ":" + strconv.Itoa(int(r.Port))
}

// matches takes a normalised name or, for an address rule, an address.
func (r HostRule) matches(name string, addr netip.Addr, port uint16) bool {
	switch {
	case r.Port != 0 && r.Port != port:
		return false
	case r.Name == "":
		return r.Prefix.Contains(addr)
	case r.Wildcard:
		below, ok := strings.CutSuffix(name, r.Name)
		return ok && strings.HasSuffix(below, ".")
	}
	return name == r.Name
}

// parsePublish reads "[address:]host port[:sandbox port]".
func parsePublish(s string) (Publish, error) {
	malformed := fmt.Errorf("%s is not a port to publish\n"+
		"write [address:]host port[:sandbox port], with ports from 1 to 65535, such as 3000 or 8081:80", quote(s))
	addr, ports := netip.AddrFrom4([4]byte{127, 0, 0, 1}), s
	first, rest, _ := strings.Cut(s, ":")
	if v6, after, ok := strings.Cut(s, "]:"); ok {
		first, rest = v6+"]", after
	}
	if given, err := parseAddr(first); err == nil {
		addr, ports = given, rest
	} else if first == "localhost" {
		ports = rest
	}
	outer, inner, both := strings.Cut(ports, ":")
	if !both {
		inner = outer
	}
	hostPort, err := parsePort(outer)
	if err != nil {
		return Publish{}, malformed
	}
	port, err := parsePort(inner)
	if err != nil {
		return Publish{}, malformed
	}
	return Publish{Host: netip.AddrPortFrom(addr, hostPort), Port: port}, nil
}
