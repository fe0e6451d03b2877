package gateway

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/intercept"
	"github.com/paddock/paddock/internal/policy"
	"github.com/paddock/paddock/internal/secret"
)

// swap puts real values in place of the placeholders that may have them, and
// returns the masker for the response.
func (j *judge) swap(request *intercept.Request) (*secret.Masker, *refusal) {
	var pairs []string
	var records []Request
	for _, s := range j.s.vault.Secrets() {
		if !slices.ContainsFunc(request.Fields, func(field intercept.Field) bool { return holds(field.Value, s.Placeholder) }) {
			continue
		}
		name := show(s.Rule.Env)
		verdict := policy.Verdict{Rule: "secrets " + name, Origin: s.Origin}
		if verdict.Reason, verdict.Fix = j.whyWithhold(request, s); verdict.Reason != "" {
			verdict.Reason = fmt.Sprintf("it got the placeholder of %s, and not the value: %s", name, verdict.Reason)
			j.s.g.withheld.add(Decision{Target: j.s.decision.Target, Verdict: verdict})
			records = append(records, Request{Secret: name, Withheld: true, Verdict: verdict})
			continue
		}
		value, r := reveal(request, s)
		if r != nil {
			r.Rule, r.Origin = verdict.Rule, verdict.Origin
			return nil, j.refuse(request, name, r)
		}
		verdict.Allowed = true
		pairs, records = append(pairs, s.Placeholder, value), append(records, Request{Secret: name, Verdict: verdict})
	}
	for _, record := range records {
		j.record(request, record)
	}

	masker := j.s.vault.Masker()
	for i := range request.Fields {
		field := &request.Fields[i]
		field.Value = replace(field.Value, pairs)
		if scheme, login, ok := basicLogin(field.Value); ok {
			if swapped := replace(login, pairs); swapped != login {
				encoded := base64.StdEncoding.EncodeToString([]byte(swapped))
				field.Value = scheme + encoded
				masker.Also(encoded)
			}
		}
	}
	return masker, nil
}

// whyWithhold returns no reason if a request may carry a secret.
func (j *judge) whyWithhold(request *intercept.Request, s *secret.Secret) (reason, fix string) {
	where := "the secret's table (" + show(s.Origin.String()) + ")"
	switch {
	case !s.Rule.Covers(j.s.host, j.s.port):
		return "it is not among that secret's hosts", "if it should have the value, add it to hosts in " + where
	case !j.secure && (!s.Rule.OverLoopback || !j.s.decision.Addr.IsLoopback()):
		return "the request was not sent over TLS", "use an https:// address"
	case strings.EqualFold(request.Method, "TRACE") || strings.EqualFold(request.Method, "TRACK"):
		return "the server would send the request back", "use another method"
	case !s.Rule.Matches(request.Method, request.Target) && s.Origin.Layer == "npmrc":
		return "that login is only for " + show(s.Rule.String()),
			"to publish, set npm.publish = true in your policy; for another path, add a login beside " + show(s.Origin.String())
	case !s.Rule.Matches(request.Method, request.Target):
		return "that secret is only for " + show(s.Rule.String()), "if this request should have the value, widen methods or paths in " + where
	}
	return "", ""
}

func reveal(request *intercept.Request, s *secret.Secret) (string, *refusal) {
	if r := checkOverrides(request, s.Rule.Requests); r != nil {
		return "", r
	}
	value, err := s.Value()
	if err != nil {
		why, fix, ok := strings.Cut(err.Error(), "\n")
		if !ok {
			fix = "check the secret's source on the host"
		}
		return "", failed(fmt.Sprintf("the secret %s has passed its ttl and cannot be read again: %s", show(s.Rule.Env), why), fix)
	}
	return value.Reveal(), nil
}

func holds(value, placeholder string) bool {
	_, login, _ := basicLogin(value)
	return strings.Contains(value, placeholder) || strings.Contains(login, placeholder)
}

// replace takes placeholders and their values in turn.
func replace(text string, pairs []string) string {
	for pair := range slices.Chunk(pairs, 2) {
		text = strings.ReplaceAll(text, pair[0], pair[1])
	}
	return text
}

// basicLogin splits Basic credentials into what precedes them, as written, and
// their decoded text.
func basicLogin(value string) (scheme, login string, ok bool) {
	word, encoded, _ := strings.Cut(value, " ")
	if !strings.EqualFold(word, "Basic") {
		return "", "", false
	}
	encoded = strings.TrimLeft(encoded, " ")
	decoded, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(encoded, "="))
	if err != nil {
		return "", "", false
	}
	return value[:len(value)-len(encoded)], string(decoded), true
}
