package policy

import (
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/paddock/paddock/internal/text"
)

// Requests matches HTTP requests. A list that is left out matches everything.
type Requests struct {
	Methods []string
	// Paths match whole segments: "/a" is "/a" and what lies beneath it, and
	// "/a/" only what lies beneath. "/a$" is "/a" alone.
	Paths []string
}

// RequestRule allows a host, but only for some requests. Rules for one host add up.
type RequestRule struct {
	Host HostRule
	Requests
	// Limit is 0 for an ordinary rule. Rules from a layer that may only narrow
	// share a number above 0. They allow nothing: a request to a host that they
	// name has to match one of them as well.
	Limit int
}

func (r RequestRule) String() string {
	return strings.TrimSpace(r.Host.String() + " " + r.Requests.String())
}

func (r Requests) String() string {
	return strings.TrimSpace(strings.Join(r.Methods, ",") + " " + strings.Join(r.Paths, " "))
}

// Matches judges a request by its method, and its target as the client wrote it.
func (r Requests) Matches(method, target string) bool {
	if len(r.Methods) > 0 && !slices.Contains(r.Methods, method) {
		return false
	}
	if len(r.Paths) == 0 {
		return true
	}
	path, _, _ := strings.Cut(target, "?")
	return staysPut(path) && slices.ContainsFunc(r.Paths, func(prefix string) bool {
		if exact, ok := strings.CutSuffix(prefix, "$"); ok {
			return path == exact
		}
		rest, ok := strings.CutPrefix(path, prefix)
		return ok && (rest == "" || rest[0] == '/' || strings.HasSuffix(prefix, "/"))
	})
}

// staysPut reports whether every server would take a path to lie beneath each of
// its prefixes, however many times it decodes it, and whatever it takes for a
// separator. The prefix itself is compared undecoded.
func staysPut(path string) bool {
	if !strings.HasPrefix(path, "/") || strings.Contains(path, "#") {
		return false
	}
	for rounds := 0; strings.Contains(path, "%"); rounds++ {
		decoded, err := url.PathUnescape(path)
		if err != nil || rounds == 3 {
			return false
		}
		path = decoded
	}
	// Some servers fold these look-alikes into dots and slashes.
	const lookAlikes = "\u2024\u2025\u2026\ufe52\uff0e\uff0f\uff3c\ufe68\uff05\ufe6a"
	control := func(r rune) bool { return r < ' ' || r == 0x7f }
	if !utf8.ValidString(path) || strings.ContainsFunc(path, control) || strings.ContainsAny(path, lookAlikes) {
		return false
	}
	for segment := range strings.FieldsFuncSeq(path, func(r rune) bool { return strings.ContainsRune(`/\;?#`, r) }) {
		if strings.Contains(segment, "..") && strings.Trim(segment, ". +") == "" {
			return false
		}
	}
	return true
}

// Matches reports whether a rule names a normalised host, by name or by its
// literal address.
func (r HostRule) Matches(host string, port uint16) bool {
	addr, _ := netip.ParseAddr(host)
	return r.matches(host, addr, port)
}

// HasRules reports whether requests to a normalised host have to be judged one by one.
func (n Network) HasRules(host string, port uint16) bool {
	return slices.ContainsFunc(n.Rules, func(r Setting[RequestRule]) bool { return r.Value.Host.Matches(host, port) })
}

// DecideRequest judges one HTTP request on a connection that Decide has allowed.
func (n Network) DecideRequest(host string, port uint16, method, target string) Verdict {
	// Each group that names the host has to have a rule that matches.
	var groups []Setting[RequestRule]
	matched := map[int]bool{}
	verdict := Verdict{Allowed: true}
	for _, rule := range n.Rules {
		if !rule.Value.Host.Matches(host, port) {
			continue
		}
		groups = append(groups, rule)
		if !matched[rule.Value.Limit] && rule.Value.Matches(method, target) {
			matched[rule.Value.Limit] = true
			verdict.Rule, verdict.Origin = "network.rules "+rule.Value.String(), rule.Origin
		}
	}
	for _, rule := range groups {
		if !matched[rule.Value.Limit] {
			return requestDenial(rule, method, target)
		}
	}
	return verdict
}

func requestDenial(rule Setting[RequestRule], method, target string) Verdict {
	path, _, _ := strings.Cut(target, "?")
	request := text.Escape(method[:min(len(method), 20)] + " " + path[:min(len(path), 200)])
	verdict := Verdict{
		Rule: "network.rules " + rule.Value.String(), Origin: rule.Origin,
		Reason: fmt.Sprintf("no request rule for this host%s allows %s", setBy(rule.Origin), request),
		Fix:    "add a [[network.rules]] table with that method and path",
	}
	if len(rule.Value.Paths) > 0 && !staysPut(path) {
		verdict.Reason = fmt.Sprintf("%s could lead outside the paths that the request rules%s allow", request, setBy(rule.Origin))
		verdict.Fix = "send the path without .. segments or unusual encodings"
	}
	return verdict
}

// requestFields are the keys that narrow a rule or a secret to some requests.
func requestFields(table string) ([]field, func() Requests) {
	var methods, paths []Setting[string]
	return []field{
		{table + ".methods", stringType, `["GET"]`, nonEmpty(listOf(&methods, parseMethod))},
		{table + ".paths", stringType, `["/repos/acme/"]`, nonEmpty(listOf(&paths, parseRequestPath))},
	}, func() Requests { return Requests{values(methods), values(paths)} }
}

// nonEmpty refuses [], which a reader would take to match nothing.
func nonEmpty(s storage) storage {
	s.needsValue = true
	return s
}

func beginRule() ([]field, func() (RequestRule, error)) {
	var host Setting[HostRule]
	fields, requests := requestFields("network.rules")
	fields = append(fields, field{"network.rules.host", stringType, `"api.github.com"`, scalarOf(&host, parseSite)})
	return fields, func() (RequestRule, error) {
		if host.Origin == (Origin{}) {
			return RequestRule{}, missingKey("host", `"api.github.com"`)
		}
		return RequestRule{Host: host.Value, Requests: requests()}, nil
	}
}

// parseSite takes a host that can have a certificate: a name or one address.
func parseSite(s string) (HostRule, error) {
	rule, err := ParseHostRule(s)
	if err == nil && rule.Name == "" && !rule.Prefix.IsSingleIP() {
		err = fmt.Errorf("%s is a range of addresses\nname a host, such as api.example.com", quote(s))
	}
	return rule, err
}

func parseMethod(s string) (string, error) {
	method := strings.ToUpper(s)
	if method == "" || strings.Trim(method, "ABCDEFGHIJKLMNOPQRSTUVWXYZ-") != "" {
		return "", fmt.Errorf("%s is not an HTTP method\nwrite one such as GET, or leave methods out to match them all", quote(s))
	}
	return method, nil
}

func parseRequestPath(s string) (string, error) {
	unusual := func(r rune) bool { return r <= ' ' || r > '~' || r == '?' || r == '*' }
	if !staysPut(s) || strings.ContainsFunc(s, unusual) {
		return "", fmt.Errorf("%s is not a path prefix\n"+
			"start it with /, write it as clients send it, and use no query, .. or *; it covers what lies beneath it", quote(s))
	}
	return s, nil
}
