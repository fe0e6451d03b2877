package capture

import (
	"net/netip"
	"strconv"
	"testing"
)

func TestEveryStandInLeadsBackToItsName(t *testing.T) {
	var n names
	reserved := netip.MustParsePrefix("198.18.0.0/15")
	for i := range standIns {
		name := strconv.Itoa(i) + ".test"
		address := netip.AddrFrom4(n.address(name))
		if !reserved.Contains(address) || address.As4() == selfAddress || n.host(address) != name || n.address(name) != address.As4() {
			t.Fatalf("%s got %s, which stands for %s", name, address, n.host(address))
		}
	}

	oldest := n.address("0.test")
	if n.address("new.test") != oldest || n.host(netip.AddrFrom4(oldest)) != "new.test" {
		t.Error("a full table does not reuse its oldest address")
	}
	if n.address("0.test") == oldest || len(n.slotOf) != standIns {
		t.Error("a full table remembers a name that it gave up")
	}
}

func TestOtherAddressesStandForThemselves(t *testing.T) {
	var n names
	n.address("a.test")
	for _, address := range []string{"198.18.0.1", "198.18.0.3", "10.0.0.1", "255.255.255.255", "fd00::1"} {
		if got := n.host(netip.MustParseAddr(address)); got != address {
			t.Errorf("%s stands for %s", address, got)
		}
	}
}
