package policy

import (
	"net/netip"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/paddock/paddock/internal/seeded"
)

// network reads settings such as "allow=a.test mode=open".
func network(t *testing.T, settings string) Network {
	t.Helper()
	var pairs []string
	for setting := range strings.FieldsSeq(settings) {
		key, value, _ := strings.Cut(setting, "=")
		pairs = append(pairs, "network."+key, value)
	}
	return Merge(Default(), flags(t, pairs...)).Network
}

func TestDecide(t *testing.T) {
	for _, c := range []struct{ settings, host, addr, denial string }{
		{"", "a.test", "", "no rule allows it; allow it with --allow a.test"},
		{"mode=allowlist", "a.test", "", "no rule allows it"},
		{"allow=a.test", "a.test", "", ""},
		{"allow=a.test", "b.a.test", "", "no rule"},
		{"allow=a.test:80", "a.test", "", "--allow a.test:443"},
		{"allow=*.a.test", "c.b.a.test", "", ""},
		{"allow=*.a.test", "a.test", "", "no rule"},
		{"allow=*.a.test", "ba.test", "", "no rule"},
		{"allow=a.test deny=*.test", "a.test", "", "deny rule *.test (from --flag)"},
		{"allow=a.test deny=a.test:80", "a.test", "", ""},
		{"allow=a.test mode=none", "a.test", "", "mode is none"},
		{"mode=open", "a.test", "8.8.8.8", ""},
		{"mode=open deny=a.test", "a.test", "", "deny rule"},
		{"mode=open", "10.0.0.1", "10.0.0.1", "it is a private address; allow it with --allow 10.0.0.1:443"},
		{"mode=open", "localhost", "127.0.0.1", "--host-port 443"},
		{"allow=0.0.0.0/0", "a.test", "", "no rule"},
		{"allow=0.0.0.0/0 deny=127.0.0.0/8", "0.0.0.0", "0.0.0.0", "no host"},
		{"allow=a.test", "a.test", "10.0.0.1", "--pin a.test=10.0.0.1"},
		{"allow=a.test allow=10.0.0.0/8:443", "a.test", "10.0.0.1", ""},
		{"allow=a.test allow=10.0.0.0/8:80", "a.test", "10.0.0.1", "private"},
		{"allow=a.test deny=8.0.0.0/8", "a.test", "::ffff:8.8.8.8", "its address 8.8.8.8"},
		{"allow=a.test deny=8.0.0.0/8", "a.test", "64:ff9b::808:808", "deny rule"},
		{"hosts=a.test=10.0.0.1", "a.test", "", "no rule"},
		{"hosts=a.test=10.0.0.1 allow=a.test", "a.test", "10.0.0.1", ""},
		{"hosts=a.test=10.0.0.1 allow=10.0.0.0/8", "a.test", "10.0.0.1", ""},
		{"hosts=a.test=10.0.0.1 allow=a.test deny=10.0.0.1", "a.test", "", "deny rule"},
		{"hosts=a.test=10.0.0.1 mode=open", "b.test", "10.0.0.1", "private"},
	} {
		n := network(t, c.settings)
		v := n.Decide(c.host, 443)
		if c.addr != "" {
			v = n.DecideAddr(c.host, netip.MustParseAddr(c.addr), 443, false)
		}
		if v.Allowed != (c.denial == "") || !strings.Contains(v.Reason+"; "+v.Fix, c.denial) || v.Allowed && v.Rule == "" {
			t.Errorf("%+v: got %+v", c, v)
		}
	}
}

func TestOpenMeansThePublicInternet(t *testing.T) {
	n := network(t, "mode=open")
	allowed := func(addr string, own bool) bool {
		return n.DecideAddr("a.test", netip.MustParseAddr(addr), 443, own).Allowed
	}
	for addr := range strings.FieldsSeq(`0.0.0.0 0.1.2.3 127.9.9.9 10.0.0.1 172.31.0.1 192.168.0.1 169.254.169.254 100.100.100.200
		168.63.129.16 192.0.0.8 192.0.2.1 198.19.0.1 198.51.100.1 203.0.113.1 224.0.0.1 255.255.255.255 :: ::1 ::7f00:1 ::ffff:127.0.0.1
		fd00::1 fe80::1%eth0 fec0::1 ff02::1 2001:db8::1 2001::1 64:ff9b::a00:1 64:ff9b:1::1 2002:7f00:1:: 100::1`) {
		if allowed(addr, false) {
			t.Errorf("%s is allowed", addr)
		}
	}
	for addr := range strings.FieldsSeq("8.8.8.8 172.32.0.1 100.128.0.1 198.20.0.1 2606:4700::1 2001:4860::1 64:ff9b::808:808 2002:808:808::") {
		if !allowed(addr, false) || allowed(addr, true) {
			t.Errorf("%s must be allowed unless it is this machine's", addr)
		}
	}
}

func TestDenyAlwaysHoldsAndOnlyNarrows(t *testing.T) {
	const name = `[ab](\.[ab]){0,2}`
	rule := rapid.Map(rapid.StringMatching(`(\*\.)?`+name+`(:[12])?`), func(s string) Setting[HostRule] {
		parsed, _ := ParseHostRule(s)
		return Setting[HostRule]{Value: parsed}
	})
	seeded.Check(t, func(t *rapid.T) {
		mode := rapid.SampledFrom([]Mode{ModeNone, ModeAllowlist, ModeAsk, ModeOpen}).Draw(t, "mode")
		base := &Policy{Network: Network{Mode: at(1, mode)[0], Allow: rapid.SliceOf(rule).Draw(t, "allow")}}
		deny := &Policy{Network: Network{Deny: rapid.SliceOf(rule).Draw(t, "deny")}}
		host, port := rapid.StringMatching(name).Draw(t, "host"), rapid.Uint16Range(1, 2).Draw(t, "port")
		_, denied := deny.Network.Denied(host, port)
		want := base.Network.Decide(host, port).Allowed && !denied
		for _, merged := range []*Policy{Merge(base, deny), Merge(deny, base)} {
			if got := merged.Network.Decide(host, port); got.Allowed != want || !got.Allowed && got.Fix == "" {
				t.Fatalf("got %+v, want allowed = %v", got, want)
			}
		}
	})
}
