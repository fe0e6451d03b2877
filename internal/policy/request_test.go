package policy

import (
	"math/rand/v2"
	"net/url"
	"path"
	"strings"
	"testing"
)

func TestRequestsMatch(t *testing.T) {
	r := Requests{Methods: []string{"GET"}, Paths: []string{"/repos/acme/", "/user"}}
	for want, targets := range map[bool][]string{
		true: {
			"/repos/acme/", "/repos/acme/x", "/repos/acme/a..b", "/repos/acme/v1...v2", "/repos/acme/a%2Fb", "/repos/acme/%C3%A9",
			"/repos/acme/x?to=../../y", "/user", "/user/keys", "/user?x", "/repos/acme/./x",
		},
		false: {
			"", "*", "/", "/repos/acme", "/repos/acme-evil/", "/users", "/User", "//user", "/%75ser", "http://a.test/user",
			"/user/..", "/user/../x", "/user/%2e%2E/x", "/user/.%2e/x", "/user/..%2fx", "/user/%252e%252e/x", `/user/..\x`,
			"/user/..;/x", "/user/.. /x", "/user/%c0%ae%c0%ae/x", "/user/..%00/x", "/user/%u002e%u002e/x", "/user/\uff0e\uff0e/x",
			"/user/x#/../..", "/user/%2525252e%2525252e/x",
		},
	} {
		for _, target := range targets {
			if got := r.Matches("GET", target); got != want {
				t.Errorf("%q matches: %v, want %v", target, got, want)
			}
		}
	}
	if r.Matches("POST", "/user") || r.Matches("get", "/user") || !(Requests{}).Matches("POST", "/a/../b") {
		t.Error("a method must match exactly, and lists that are left out must match everything")
	}
}

func TestDecideRequest(t *testing.T) {
	rule := func(line int, host, method, prefix string, limit int) Setting[RequestRule] {
		site, err := parseSite(host)
		if err != nil {
			t.Fatal(err)
		}
		return Setting[RequestRule]{RequestRule{site, Requests{[]string{method}, []string{prefix}}, limit}, Origin{Source: "p", Line: line}}
	}
	n := Network{Rules: []Setting[RequestRule]{
		rule(1, "a.test", "GET", "/", 0), rule(2, "a.test", "POST", "/upload", 0),
		rule(3, "*.b.test:443", "GET", "/", 0), rule(4, "x.b.test", "GET", "/docs", 1), rule(5, "c.test", "GET", "/", 1),
	}}
	for _, c := range []struct {
		host, method, target string
		allowed              bool
		line                 int
	}{
		{"a.test", "GET", "/x", true, 1}, {"a.test", "POST", "/upload/1", true, 2}, {"a.test", "POST", "/x?key=hidden", false, 1},
		{"y.b.test", "GET", "/x", true, 3}, {"x.b.test", "GET", "/docs", true, 4}, {"x.b.test", "GET", "/x", false, 4},
		{"other.test", "PUT", "/", true, 0},
	} {
		got := n.DecideRequest(c.host, 443, c.method, c.target)
		if got.Allowed != c.allowed || got.Origin.Line != c.line || strings.Contains(got.Reason, "hidden") || !got.Allowed && got.Fix == "" {
			t.Errorf("%+v: got %+v", c, got)
		}
	}
	if !n.Decide("a.test", 443).Allowed || n.Decide("c.test", 443).Allowed || n.HasRules("y.b.test", 80) {
		t.Error("only an ordinary rule allows its host, and only on its port")
	}
}

func TestSecretCoversOnlyItsHosts(t *testing.T) {
	s := Secret{Hosts: []HostRule{{Name: "a.test", Port: 443}, {Name: "b.test", Wildcard: true}}}
	n := Network{}.Allowing([]Setting[Secret]{{Value: s}})
	for host, want := range map[string]bool{"a.test": true, "x.a.test": false, "b.test": false, "x.b.test": true, "xb.test": false} {
		if s.Covers(host, 443) != want || n.Decide(host, 443).Allowed != want {
			t.Errorf("%s: want covered and allowed to be %v", host, want)
		}
	}
	if s.Covers("a.test", 8443) {
		t.Error("the port was ignored")
	}
}

func TestSourceErrorsDoNotRepeatAValue(t *testing.T) {
	for _, given := range []string{"sk-hunter2", "env:sk-hunter2", "user:hunter2", "file:", "command:hunter2\x00"} {
		if _, err := parseSource(given); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v", given, err)
		}
	}
	if got, err := parseSource("command: a:b "); err != nil || got != (Source{FromCommand, "a:b"}) {
		t.Errorf("got %v (%v)", got, err)
	}
}

// checkStaysBeneath reads a matched target as each kind of server would.
func checkStaysBeneath(t *testing.T, target string) (matched bool) {
	t.Helper()
	const prefix = "/a/b/"
	if !(Requests{Paths: []string{prefix}}).Matches("GET", target) {
		return false
	}
	text, _, _ := strings.Cut(target, "?")
	for range 6 {
		for quirks := range 16 {
			read := text
			if quirks&1 != 0 {
				read = strings.ReplaceAll(read, `\`, "/")
			}
			if end := strings.IndexAny(read, "?#\x00"); quirks&2 != 0 && end >= 0 {
				read = read[:end]
			}
			segments := strings.Split(read, "/")
			for i := range segments {
				if quirks&4 != 0 {
					segments[i], _, _ = strings.Cut(segments[i], ";")
				}
				if quirks&8 != 0 {
					segments[i] = strings.Trim(segments[i], " \t+")
				}
			}
			if clean := path.Clean(strings.Join(segments, "/")); !strings.HasPrefix(clean+"/", prefix) {
				t.Fatalf("%q matches %s, but a server may read it as %q", target, prefix, clean)
			}
		}
		if decoded, err := url.PathUnescape(text); err == nil {
			text = decoded
		}
	}
	return true
}

func TestMatchedPathsStayBeneathTheirPrefix(t *testing.T) {
	pieces := []string{"/", "/", ".", "..", "x", `\`, ";", "?", "#", " ", "+", "%", "2e", "25", "%2e", "%2F", "%5c", "%252e", "%3b", "%3f", "%00", "%20", "%09"}
	random, matched := rand.New(rand.NewPCG(1, 2)), 0
	for range 20_000 {
		target := "/a/b/"
		for range random.IntN(7) {
			target += pieces[random.IntN(len(pieces))]
		}
		if checkStaysBeneath(t, target) {
			matched++
		}
	}
	if matched < 5000 || matched > 18_000 {
		t.Errorf("%d targets matched, so the pieces test too little", matched)
	}
}

func FuzzMatchedPath(f *testing.F) {
	for _, seed := range []string{"/a/b/c", "/a/b/../c", "/a/b/%2e%2e%2fc", `/a/b/..;\c`, "/a/b/%252e.?x"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, target string) { checkStaysBeneath(t, target) })
}
