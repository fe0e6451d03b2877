package gateway

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/paddock/paddock/internal/intercept"
	"github.com/paddock/paddock/internal/policy"
	"github.com/paddock/paddock/internal/secret"
)

// judge decides on the requests of one connection.
type judge struct {
	s *session
	// secure says that the server has been verified over TLS.
	secure bool
	// unverified, if set, is why it could not be.
	unverified *refusal
}

// Request implements intercept.Judge.
func (j *judge) Request(request *intercept.Request) (*secret.Masker, *intercept.Refusal) {
	if j.unverified != nil {
		return nil, j.s.answer(j.unverified)
	}
	if j.s.watch.request(j.s.host, j.s.port, request); j.s.watch.isCut() {
		return nil, j.s.answer(errChanged())
	}
	masker, r := j.decide(request)
	if r != nil {
		return nil, j.s.answer(r)
	}
	return masker, nil
}

// Malformed implements intercept.Judge.
func (j *judge) Malformed(err error) *intercept.Refusal {
	r := denied("its request cannot be checked: "+show(err.Error()), "correct what the client sends")
	return j.s.answer(j.refuse(&intercept.Request{}, "", r))
}

// Failed implements intercept.Judge.
func (j *judge) Failed(err error) *intercept.Refusal {
	r := asRefusal(err)
	if r == nil {
		// Before it is shortened and escaped, which could hide a value from the mask.
		r = failed(show(j.s.vault.Redact(err.Error())), "try again, and check the server if it goes on")
		if _, ok := errors.AsType[intercept.UnmaskableError](err); ok {
			r.Fix = "ask the server for an uncompressed response"
		} else if short := cause(err); short != show(err.Error()) {
			r.Reason = short
		}
	}
	j.s.g.failures.add(Decision{Target: j.s.decision.Target, Verdict: r.Verdict})
	return j.s.answer(r)
}

// decide judges a request, records the outcome and puts secrets into it.
func (j *judge) decide(request *intercept.Request) (*secret.Masker, *refusal) {
	s := j.s
	for _, authority := range request.Hosts {
		if !s.isOwnAuthority(authority) {
			return nil, j.refuse(request, "", denied(fmt.Sprintf(`its request names another site, "%s"`, show(authority)),
				"make the client name the host that it connects to"))
		}
	}
	// The rules of this moment, however old the connection is.
	if network := s.g.current.Load().network; network.HasRules(s.host, s.port) {
		verdict := network.DecideRequest(s.host, s.port, request.Method, request.Target)
		if !verdict.Allowed {
			return nil, j.refuse(request, "", &refusal{Verdict: verdict})
		}
		for _, rule := range network.Rules {
			if !rule.Value.Host.Matches(s.host, s.port) {
				continue
			}
			if r := checkOverrides(request, rule.Value.Requests); r != nil {
				r.Rule, r.Origin = "network.rules "+rule.Value.String(), rule.Origin
				return nil, j.refuse(request, "", r)
			}
		}
		j.record(request, Request{Verdict: verdict})
	}
	return j.swap(request)
}

func (s *session) isOwnAuthority(authority string) bool {
	host := withoutPort(authority)
	name, err := policy.NormalizeHost(host)
	return err == nil && name == s.host && (host == authority || authority == host+":"+strconv.Itoa(int(s.port)))
}

// checkOverrides refuses a request that some servers would take for another than
// the one that was judged.
func checkOverrides(request *intercept.Request, allowed policy.Requests) *refusal {
	override := func(what, part string) *refusal {
		return denied(fmt.Sprintf("its %s could replace the %s that was checked", show(what), part), "send the request without it")
	}
	for _, field := range request.Fields {
		switch method, path := intercept.Overrides(field.Name); {
		case method && len(allowed.Methods) > 0:
			return override(field.Name+" header", "method")
		case path && len(allowed.Paths) > 0:
			return override(field.Name+" header", "path")
		}
	}
	_, query, _ := strings.Cut(request.Target, "?")
	for pair := range strings.FieldsFuncSeq(query, func(r rune) bool { return r == '&' || r == ';' }) {
		key, _, _ := strings.Cut(pair, "=")
		if key, _ = url.QueryUnescape(key); key == "_method" && len(allowed.Methods) > 0 {
			return override("_method parameter", "method")
		}
	}
	return nil
}

// refuse records a request that goes no further, and returns r.
func (j *judge) refuse(request *intercept.Request, secretName string, r *refusal) *refusal {
	ledger := &j.s.g.denials
	if r.failed {
		ledger = &j.s.g.failures
	}
	ledger.add(Decision{Target: j.s.decision.Target, Verdict: r.Verdict})
	j.record(request, Request{Secret: secretName, Verdict: r.Verdict, Failed: r.failed})
	return r
}

func (j *judge) record(request *intercept.Request, record Request) {
	if j.s.g.opts.RecordRequest == nil {
		return
	}
	path, _, _ := strings.Cut(request.Target, "?")
	record.Target, record.Method, record.Path = j.s.decision.Target, show(request.Method), show(path)
	j.s.g.opts.RecordRequest(record)
}

// answer words a refusal for an HTTP client.
func (s *session) answer(r *refusal) *intercept.Refusal {
	status, verb := http.StatusForbidden, "denied"
	if r.failed {
		status, verb = http.StatusBadGateway, "could not reach"
	}
	return &intercept.Refusal{
		Status: status,
		Body:   s.vault.Redact(fmt.Sprintf("paddock: %s %s: %s\n         %s\n", verb, s.decision.Target, r.Reason, s.advise(r))),
	}
}

// judgeSingle judges the one plain request that exchange is about to carry.
func (s *session) judgeSingle(request *head) *refusal {
	if !s.intercepts() {
		return nil
	}
	words := strings.Split(request.start, " ")
	judged := &intercept.Request{Method: words[0], Target: words[1], Hosts: request.values("Host")}
	if err := intercept.CheckLine(judged.Method, judged.Target); err != nil {
		return unreadable(httpRequest)
	}
	// After any other upgrade, such as h2c, requests would pass unjudged.
	if !strings.EqualFold(strings.Join(request.values("Upgrade"), ","), "websocket") {
		request.remove("Upgrade")
	}
	for _, line := range request.headers {
		name, value, _ := strings.Cut(line, ":")
		judged.Fields = append(judged.Fields, intercept.Field{Name: name, Value: strings.TrimSpace(value)})
	}
	_, r := (&judge{s: s}).decide(judged)
	if r != nil {
		s.record(nil) // The connection was allowed, and the request has its own record.
	}
	return r
}
