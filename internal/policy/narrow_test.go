package policy

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/paddock/paddock/internal/seeded"
)

func drawLayer(t *rapid.T, label string) *Policy {
	some := func(key string, from ...string) string {
		picked := rapid.SliceOfN(rapid.SampledFrom(from), 0, 2).Draw(t, label+" "+key)
		if len(picked) == 0 {
			return ""
		}
		return key + " = ['" + strings.Join(picked, "', '") + "']\n"
	}
	one := func(key string, from ...string) string {
		if value := rapid.SampledFrom(append(from, "")).Draw(t, label+" "+key); value != "" {
			return key + " = '" + value + "'\n"
		}
		return ""
	}
	sites := []string{"a.test", "a.test:443", "*.a.test", "x.a.test", "10.0.0.1", "8.8.8.8"}
	hosts := append([]string{"10.0.0.0/8", "0.0.0.0/0:80"}, sites...)
	doc := one("network.mode", "none", "allowlist", "ask", "open", "open") + one("limits.time", "1m", "2m") +
		some("network.allow", hosts...) + some("network.deny", hosts...) + one("network.hosts.'a.test'", "10.0.0.1", "8.8.8.8")
	for _, key := range []string{"read", "write", "readonly", "hide", "unprotect"} {
		doc += some("files."+key, "a", "b", "~/c")
	}
	for range rapid.IntRange(0, 2).Draw(t, label+" rules") {
		doc += "[[network.rules]]\nhost = '" + rapid.SampledFrom(sites).Draw(t, "host") + "'\n" + some("methods", "GET", "PUT") + some("paths", "/a", "/b")
	}
	p, err := Parse([]byte(doc), label, label)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// reach lists the requests that a policy lets through, from a small universe.
func reach(n Network) map[string]bool {
	all := map[string]bool{}
	for _, host := range []string{"a.test", "x.a.test", "y.a.test", "10.0.0.1", "8.8.8.8"} {
		addrs := []netip.Addr{netip.MustParseAddr("10.0.0.1"), netip.MustParseAddr("8.8.8.8")}
		if known := n.knownAddr(host); known.IsValid() {
			addrs = []netip.Addr{known}
		}
		for _, port := range []uint16{80, 443} {
			for _, addr := range addrs {
				for _, own := range []bool{false, true} {
					if !n.DecideAddr(host, addr, port, own).Allowed {
						continue
					}
					for _, request := range []string{"GET /a", "GET /b", "PUT /a", "PUT /c"} {
						if n.DecideRequest(host, port, request[:3], request[4:]).Allowed {
							all[fmt.Sprint(host, port, addr, own, request)] = true
						}
					}
				}
			}
		}
	}
	return all
}

func TestNarrowNeverAllowsMore(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		base := Merge(Default(), drawLayer(t, "base"))
		for _, label := range []string{"first", "second", "third"} {
			layer := drawLayer(t, label)
			got, _ := Narrow(base, layer)
			checkNarrowed(t, base, layer, got)
			base = got
		}
	})
}

func checkNarrowed(t *rapid.T, base, layer, got *Policy) {
	merged := Merge(base, layer)
	merged.Network.Hosts = base.Network.Hosts // a pin is never taken from the layer
	before, asked := reach(base.Network), reach(merged.Network)
	for request := range reach(got.Network) {
		if !before[request] || !asked[request] {
			t.Fatalf("%s is allowed; by the base: %v, by the layer: %v", request, before[request], asked[request])
		}
	}
	files := got.Files
	if !slices.Equal(files.Read, base.Files.Read) || !slices.Equal(files.Write, base.Files.Write) || !slices.Equal(files.Unprotect, base.Files.Unprotect) ||
		!slices.Equal(files.Hide, merged.Files.Hide) || !slices.Equal(files.Readonly, merged.Files.Readonly) {
		t.Fatalf("got the files %+v", files)
	}
	for _, p := range []*Policy{base, merged} {
		if limit := p.Limits.Time.Value; p.Network.Mode.Value.Stricter(got.Network.Mode.Value) ||
			limit > 0 && (got.Limits.Time.Value == 0 || got.Limits.Time.Value > limit) {
			t.Fatalf("got %v and %v", got.Network.Mode, got.Limits)
		}
	}
}

func TestNarrowKeepsPartOfAnOpenNetwork(t *testing.T) {
	got, ignored := Narrow(mustParse(t, "network.mode = 'open'"), mustParse(t,
		"network.mode = 'allowlist'\nnetwork.allow = ['a.test']\n[[network.rules]]\nhost = 'b.test'\nmethods = ['GET']"))
	n := got.Network
	if len(ignored) > 0 || !n.Decide("a.test", 1).Allowed || !n.Decide("b.test", 1).Allowed || n.Decide("c.test", 1).Allowed ||
		!n.DecideRequest("b.test", 1, "GET", "/").Allowed || n.DecideRequest("b.test", 1, "PUT", "/").Allowed {
		t.Errorf("got %v, and ignored %v", got.Entries(), ignored)
	}
}

func TestNarrowIgnoresEveryOtherKey(t *testing.T) {
	narrows := []string{"files.hide", "files.readonly", "network.mode", "network.deny", "network.rules", "limits.time",
		"limits.cpus", "limits.memory", "limits.pids", "limits.disk"}
	for _, f := range new(Policy).fields() {
		got, ignored := Narrow(Default(), mustParse(t, f.key+" = "+f.example))
		changed := !slices.Equal(got.Entries(), Default().Entries())
		if changed != slices.Contains(narrows, f.key) || !changed && len(ignored) == 0 && f.key != "approvals.timeout" {
			t.Errorf("%s gave %v, and ignored %v", f.key, got.Entries(), ignored)
		}
	}
}

func TestNarrowExpandsNoVariable(t *testing.T) {
	got, ignored := Narrow(Default(), mustParse(t, "files.hide = ['${KEY}/a', 'a/$KEY']"))
	if !slices.Equal(values(got.Files.Hide), []string{"a/[$]KEY"}) || len(ignored) != 1 {
		t.Errorf("got %v, and ignored %v", got.Files.Hide, ignored)
	}
}
