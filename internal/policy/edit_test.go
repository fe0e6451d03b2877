package policy

import (
	"strings"
	"testing"
)

func TestAddAllowOnlyInserts(t *testing.T) {
	rule := HostRule{Name: "new.test", Port: 443}
	for _, doc := range []string{
		"", "# allow = [\n# [network]", "[network]", "[network] # mine\nmode = 'ask'\n[env]\n", "network.allow = []",
		"\ufeff[network]\r\nallow = [ # why\r\n\t'a.test'\r\n]", "\ufeffnetwork.mode = 'ask'\n", "network = {}", "network = { mode = 'ask' }",
		"[network.hosts]\n'a.test' = '::1'", "[[network.rules]]\nhost = 'a.test'", "[env.set]\nA = '''\n[network]\nallow = [\n'''",
	} {
		data, err := AddAllow([]byte(doc), "p.toml", rule)
		if err != nil {
			t.Errorf("%q: %v", doc, err)
			continue
		}
		got, same := string(data), 0
		for same < len(doc) && doc[same] == got[same] {
			same++
		}
		if !strings.HasSuffix(got, doc[same:]) || !mustParse(t, got).Network.Decide("new.test", 443).Allowed {
			t.Errorf("%q became %q", doc, got)
		}
		if again, err := AddAllow(data, "p.toml", rule); err != nil || string(again) != got {
			t.Errorf("a second time, %q became %q (%v)", got, again, err)
		}
	}
}
