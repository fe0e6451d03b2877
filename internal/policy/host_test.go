package policy

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/paddock/paddock/internal/seeded"
)

var hostForms = map[string]string{
	"A.TEST.": "a.test", "_x.my_host": "_x.my_host", "r3---sn.x.com": "r3---sn.x.com", "1.example": "1.example",
	"Bücher.example": "xn--bcher-kva.example", "_a.bücher。test": "_a.xn--bcher-kva.test", "xn--a.test": "xn--a.test",
	"１２７.0.0.1": "127.0.0.1", "1.2.3.4.": "1.2.3.4", "::FFFF:10.0.0.1": "10.0.0.1", "[2001:DB8:0::1]": "2001:db8::1",

	"": "", ".": "", "a..b": "", "a.b..": "", ".a": "", "a\x00.test": "", "a b": "", "é b": "", "a\xff": "", "a/b": "", "*.a": "",
	"0x7f.1": "", "2130706433": "", "127.1": "", "0177.0.0.1": "", "0X7F000001": "", "a.0x": "", "fe80::1%eth0": "", "a.test:80": "",
	"[1.2.3.4]": "", strings.Repeat("a", 64): "", strings.Repeat("a.", 127) + "a": "",
}

func TestNormalizeHost(t *testing.T) {
	for in, want := range hostForms {
		if got, err := NormalizeHost(in); got != want || (err == nil) != (want != "") {
			t.Errorf("NormalizeHost(%q) = %q, %v; want %q", in, got, err, want)
		}
	}
}

func FuzzNormalizeHost(f *testing.F) {
	for in := range hostForms {
		f.Add(in)
	}
	f.Fuzz(func(t *testing.T, in string) {
		host, err := NormalizeHost(in)
		if err != nil {
			checkShowable(t, err)
			return
		}
		if again, _ := NormalizeHost(host); again != host || strings.Trim(host, "abcdefghijklmnopqrstuvwxyz0123456789-_.:") != "" {
			t.Errorf("%q became %q, then %q", in, host, again)
		}
	})
}

var ruleSpellings = map[string]string{
	"A.com.:443": "a.com:443", "*.A.com": "*.a.com", "10.0.0.1/32": "10.0.0.1", "10.1.0.0/16:5432": "10.1.0.0/16:5432",
	"::1": "::1", "[::1]": "::1", "[::1]:80": "[::1]:80", "fc00::/7:22": "[fc00::/7]:22", "[fc00::/7]:22": "[fc00::/7]:22",
	"::ffff:10.0.0.0/104": "10.0.0.0/8",
}

func TestParseHostRule(t *testing.T) {
	for in, want := range ruleSpellings {
		if rule, err := ParseHostRule(in); err != nil || rule.String() != want {
			t.Errorf("ParseHostRule(%q) = %v, %v; want %s", in, rule, err, want)
		}
	}
	for in, want := range map[string]string{
		"https://A.com/x?y": `write "a.com"`, "*": "--network open", "*:443": "--network open", "a.*.com": "*.example.com",
		"*a.com": "*.example.com", "a.com/x": "path", "a.com:0": "1 to 65535", "a.com:": "1 to 65535", "": "empty",
		"10.1.2.3/16": "10.1.0.0/16", "*.10.0.0.1": "CIDR", "a.com,b.com": "comma",
	} {
		_, err := ParseHostRule(in)
		wantError(t, err, want)
	}
}

func FuzzParseHostRule(f *testing.F) {
	for in := range ruleSpellings {
		f.Add(in)
	}
	f.Fuzz(func(t *testing.T, in string) {
		rule, err := ParseHostRule(in)
		if err != nil {
			checkShowable(t, err)
		} else if again, err := ParseHostRule(rule.String()); again != rule {
			t.Errorf("%q became %v, then %v (%v)", in, rule, again, err)
		}
	})
}

func TestParsePublish(t *testing.T) {
	for in, want := range map[string]string{
		"3000": "127.0.0.1:3000 3000", "8081:80": "127.0.0.1:8081 80", "0.0.0.0:81": "0.0.0.0:81 81",
		"localhost:81:80": "127.0.0.1:81 80", "[::1]:81:80": "[::1]:81 80", "[::]:81": "[::]:81 81",
		"": "", "0": "", "80:": "", ":80": "", "1:2:3": "", "a.test:80": "", "127.0.0.1": "", "80/udp": "", "[x]:80": "",
	} {
		p, err := parsePublish(in)
		if got := fmt.Sprint(p.Host, p.Port); (err == nil) != (want != "") || err == nil && got != want {
			t.Errorf("parsePublish(%q) = %s, %v; want %q", in, got, err, want)
		}
	}
}

func TestSpellingDoesNotChangeAName(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		name := rapid.StringMatching(`([a-z0-9_üé]{1,8}\.){0,3}[a-z]{1,5}`).Draw(t, "name")
		want, err := NormalizeHost(name)
		if got, _ := NormalizeHost(strings.ToUpper(name) + "."); err != nil || got != want {
			t.Fatalf("got %q and %q, %v", got, want, err)
		}
	})
}
