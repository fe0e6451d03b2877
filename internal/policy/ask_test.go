package policy

import (
	"net/netip"
	"testing"
)

func TestNoGrantPassesTheOperatorsRules(t *testing.T) {
	p, err := Parse([]byte("[network]\nmode = 'allowlist'\nallow = ['*.ok.test']\ndeny = ['no.ok.test']\n"), "policy", "ceiling")
	if err != nil {
		t.Fatal(err)
	}
	n := p.Network
	n.Tenant = &Tenant{Asks: true}
	public, private := netip.MustParseAddr("8.8.8.8"), netip.MustParseAddr("10.0.0.1") // nothing is dialled
	for host, want := range map[string]bool{"a.ok.test": true, "no.ok.test": false, "other.test": false} {
		for _, granted := range []Network{n.Granting(HostRule{Name: host, Port: 443}, Origin{}), n.AllGranted()} {
			if granted.DecideAddr(host, public, 443, false).Allowed != want || granted.DecideAddr(host, private, 443, false).Allowed {
				t.Errorf("%s: a grant is to allow it at a public address: %v, and never at a private one", host, want)
			}
		}
		if verdict := n.Decide(host, 443); verdict.Allowed || verdict.Unlisted != want {
			t.Errorf("%s: without a grant, got %+v", host, verdict)
		}
	}
}
