package explain

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/paddock/paddock/internal/layers"
	"github.com/paddock/paddock/internal/policy"
)

// Target is a destination, and perhaps a request to it.
type Target struct {
	Host string
	Port uint16
	// Method and Path are empty for a connection alone.
	Method, Path string
}

// ParseTarget reads a host, a host:port or a URL. The port defaults to 443.
func ParseTarget(s, method string) (Target, error) {
	const fix = "write a name, name:port or URL, or use --path for a file"
	target := Target{Port: 443, Method: strings.ToUpper(method)}
	if strings.Contains(s, "://") {
		u, err := url.Parse(s)
		if err != nil {
			return target, errors.New("that is not a URL\n" + fix) // it may hold a password
		}
		s = u.Host
		switch u.Scheme {
		case "ssh":
			target.Port = 22
		case "http", "ws":
			target.Port = 80
			fallthrough
		case "https", "wss":
			target.Method, target.Path = cmp.Or(target.Method, "GET"), u.EscapedPath()
		default:
			if u.Port() == "" {
				return target, fmt.Errorf("the usual port of %q is not known\nadd the port to the URL", u.Scheme)
			}
		}
	}
	if target.Method != "" {
		target.Path = cmp.Or(target.Path, "/")
	}
	rule, err := policy.ParseHostRule(s)
	if err != nil || rule.Wildcard || rule.Name == "" && !rule.Prefix.IsSingleIP() {
		return target, fmt.Errorf("%q is not one host\n%s", s, fix)
	}
	target.Host, target.Port = cmp.Or(rule.Name, rule.Prefix.Addr().String()), cmp.Or(rule.Port, target.Port)
	return target, nil
}

// Host explains a connection. It makes no DNS query, and reads no secret.
func Host(p *policy.Policy, getenv func(string) string, target Target) Report {
	subject := net.JoinHostPort(target.Host, strconv.Itoa(int(target.Port)))
	report := Report{Version: 1, Kind: "host", Subject: subject}
	p = policy.Merge(p)
	p.Secrets = slices.DeleteFunc(p.Secrets, func(s policy.Setting[policy.Secret]) bool {
		return s.Value.Optional && s.Value.From.Kind == policy.FromEnv && getenv(s.Value.From.Ref) == ""
	})
	p.Network = p.Network.Allowing(p.Secrets)

	verdict := target.decide(p.Network)
	connect := answer("connect", verdict)
	connect.Asks = verdict.Unlisted && p.Network.Mode.Value == policy.ModeAsk
	if !verdict.Allowed {
		works := func(changed *policy.Policy) bool { return target.decide(changed.Network).Allowed }
		connect.suggest(p, works, target.changes(p.Network, subject)...)
		if profile := layers.ProfileFor(target.Host, target.Port); profile != "" && verdict.Unlisted {
			connect.Fix += ", or the profile: -p " + profile
		}
	}
	report.Answers = []Answer{connect}
	if !verdict.Allowed || target.isLocal() {
		return report
	}
	report.Notes = target.notes(p)
	if target.Method != "" && p.Network.HasRules(target.Host, target.Port) {
		verdict := p.Network.DecideRequest(target.Host, target.Port, target.Method, target.Path)
		report.Answers = append(report.Answers, answer("request", verdict))
	}
	return report
}

func answer(action string, verdict policy.Verdict) Answer {
	a := Answer{Action: action, Allowed: verdict.Allowed, Reason: cmp.Or(verdict.Reason, "a rule allows it"), Fix: verdict.Fix}
	a.decidedBy(verdict.Rule, verdict.Origin)
	return a
}

// isLocal reports whether the target is the sandbox's own loopback, which never
// reaches the gateway's rules.
func (t Target) isLocal() bool {
	return t.Host == "localhost" || t.Host == "127.0.0.1" || t.Host == "::1"
}

// address is valid if it is known without a query.
func (t Target) address(n policy.Network) netip.Addr {
	literal, _ := netip.ParseAddr(t.Host)
	return cmp.Or(n.Hosts[t.Host].Value, literal)
}

func (t Target) decide(n policy.Network) policy.Verdict {
	if t.isLocal() {
		return n.DecideHostPort(t.Port)
	}
	if addr := t.address(n); addr.IsValid() {
		return n.DecideAddr(t.Host, addr, t.Port, isOwn(addr))
	}
	return n.Decide(t.Host, t.Port)
}

func isOwn(addr netip.Addr) bool {
	own, _ := net.InterfaceAddrs() // without them, only the ranges are judged
	return slices.ContainsFunc(own, func(a net.Addr) bool {
		prefix, err := netip.ParsePrefix(a.String())
		return err == nil && prefix.Addr() == addr
	})
}

func (t Target) changes(n policy.Network, subject string) [][]flag {
	if t.isLocal() {
		return [][]flag{{{"--host-port", "network.host_ports", strconv.Itoa(int(t.Port))}}}
	}
	allow := flag{"--allow", "network.allow", subject}
	if n.Mode.Value != policy.ModeNone {
		return [][]flag{{allow}}
	}
	mode := flag{"--network", "network.mode", string(policy.ModeAllowlist)}
	return [][]flag{{mode}, {mode, allow}}
}

func (t Target) notes(p *policy.Policy) (notes []string) {
	if !t.address(p.Network).IsValid() {
		notes = append(notes, "its address is checked too, when a command connects: one that is not public needs --pin")
	}
	if t.Method == "" && p.Network.HasRules(t.Host, t.Port) {
		notes = append(notes, "request rules limit what may be sent to it: explain a URL, with --method")
	}
	for _, secret := range p.Secrets {
		if s := secret.Value; s.Covers(t.Host, t.Port) && (t.Method == "" || s.Matches(t.Method, t.Path)) {
			note := fmt.Sprintf("the secret %s (%s) may be sent to it", s.Env, secret.Origin)
			if s.Optional && s.From.Kind != policy.FromEnv {
				note += ", and allows it only if its source has a value"
			}
			notes = append(notes, note)
		}
	}
	return notes
}
