package policy

import "net/netip"

// addressRange is a block of addresses outside the public internet.
type addressRange struct {
	cidr, kind string
}

// The ranges stay as text, because static data needs no work at start-up.
var (
	closedRanges4 = [...]addressRange{
		{"0.0.0.0/8", "reserved"},
		{"10.0.0.0/8", "private"},
		{"100.64.0.0/10", "carrier-grade NAT"},
		{"127.0.0.0/8", "loopback"},
		{"168.63.129.16/32", "cloud platform"}, // Azure's host agent, which only looks public.
		{"169.254.0.0/16", "link-local"},
		{"172.16.0.0/12", "private"},
		{"192.0.0.0/24", "reserved"},
		{"192.0.2.0/24", "documentation"},
		{"192.88.99.0/24", "reserved"},
		{"192.168.0.0/16", "private"},
		{"198.18.0.0/15", "benchmarking"},
		{"198.51.100.0/24", "documentation"},
		{"203.0.113.0/24", "documentation"},
		{"224.0.0.0/4", "multicast"},
		{"240.0.0.0/4", "reserved"},
	}
	closedRanges6 = [...]addressRange{
		{"::1/128", "loopback"},
		{"fc00::/7", "private"},
		{"fe80::/10", "link-local"},
		{"ff00::/8", "multicast"},
		{"2001::/23", "reserved"},
		{"2001:db8::/32", "documentation"},
		{"3fff::/20", "documentation"},
		// Everything outside 2000::/3.
		{"::/3", "reserved"},
		{"4000::/2", "reserved"},
		{"8000::/1", "reserved"},
	}
)

// closedKind names the range that keeps addr off the public internet, and is
// empty for a public address.
func closedKind(addr netip.Addr) string {
	if inner, ok := embedded(addr); ok {
		addr = inner
	}
	ranges := closedRanges4[:]
	if addr.Is6() {
		ranges = closedRanges6[:]
	}
	for _, r := range ranges {
		if netip.MustParsePrefix(r.cidr).Contains(addr) {
			return r.kind
		}
	}
	return ""
}

// embedded returns the IPv4 address that a NAT64 or 6to4 address leads to.
func embedded(addr netip.Addr) (netip.Addr, bool) {
	b := addr.As16()
	switch {
	case !addr.Is6():
	case [12]byte(b[:12]) == [12]byte{0x00, 0x64, 0xff, 0x9b}:
		return netip.AddrFrom4([4]byte(b[12:])), true
	case b[0] == 0x20 && b[1] == 0x02:
		return netip.AddrFrom4([4]byte(b[2:6])), true
	}
	return netip.Addr{}, false
}
