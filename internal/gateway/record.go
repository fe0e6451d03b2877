package gateway

import (
	"errors"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"sync"

	"github.com/paddock/paddock/internal/policy"
	"github.com/paddock/paddock/internal/text"
)

// Kind says by which way a connection reached the gateway.
type Kind string

// The kinds of connection, one for each of the Gateway's methods.
const (
	KindConnect  Kind = "connect"
	KindProxy    Kind = "proxy"
	KindHostPort Kind = "host-port"
	KindSocket   Kind = "socket"
	KindPublish  Kind = "publish"
)

// Decision is the record of one connection. Its text is safe to show.
type Decision struct {
	Kind Kind
	// Target is "host:port", or a socket's path.
	Target string
	// Addr is the address that was checked and reached, if one was.
	Addr netip.Addr
	policy.Verdict
	// Failed marks a connection that was allowed but not made. Reason says why.
	Failed bool
}

// Request is the record of one HTTP request, or of one secret in it. Its text is
// safe to show.
type Request struct {
	// Target is "host:port". Path has no query, which may hold credentials.
	Target, Method, Path string
	// Secret is the name of a secret, or empty in the record of the request itself.
	Secret string
	policy.Verdict
	// Withheld marks a request that went out with the secret's placeholder.
	Withheld bool
	// Failed marks one that was allowed but not sent. Reason says why.
	Failed bool
}

// Denial sums up the connections to one target that ended for one reason. Its
// text is safe to show.
type Denial struct {
	Target      string
	Count       int
	Reason, Fix string
}

// refusal is why a connection goes no further: a denial, or a failure to reach
// what was allowed.
type refusal struct {
	policy.Verdict
	failed bool
	// untunnelled is set when an HTTP proxy is up but will not tunnel on a route.
	untunnelled *route
}

func (r *refusal) Error() string { return r.Reason }

// asRefusal returns the refusal in err, or nil.
func asRefusal(err error) *refusal {
	r, _ := errors.AsType[*refusal](err)
	return r
}

func denied(reason, fix string) *refusal {
	return &refusal{Verdict: policy.Verdict{Reason: reason, Fix: fix}}
}

func failed(reason, fix string) *refusal {
	return &refusal{Verdict: policy.Verdict{Reason: reason, Fix: fix}, failed: true}
}

// maxEntries bounds a ledger, whose targets the guest chooses.
const maxEntries = 100

type ledger struct {
	mu       sync.Mutex
	entries  []Denial
	overflow int
	// parts get every later entry too.
	parts []*ledger
}

func (l *ledger) add(d Decision) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, part := range l.parts {
		part.add(d)
	}
	i := slices.IndexFunc(l.entries, func(e Denial) bool { return e.Target == d.Target && e.Reason == d.Reason })
	switch {
	case i >= 0:
		l.entries[i].Count++
	case len(l.entries) < maxEntries:
		l.entries = append(l.entries, Denial{Target: d.Target, Count: 1, Reason: d.Reason, Fix: d.Fix})
	default:
		l.overflow++
	}
}

func (l *ledger) list() []Denial {
	l.mu.Lock()
	defer l.mu.Unlock()
	entries := slices.Clone(l.entries)
	if l.overflow > 0 {
		entries = append(entries, Denial{
			Target: "other destinations",
			Count:  l.overflow,
			Reason: "there are too many to list",
			Fix:    "deal with those above, then run the command again",
		})
	}
	return entries
}

// show makes untrusted text short and safe. Any valid host name fits whole.
func show(s string) string {
	const limit = 255
	if len(s) > limit {
		s = s[:limit] + "..."
	}
	return text.Escape(s)
}

func joinPort(host string, port uint16) string {
	return net.JoinHostPort(host, strconv.Itoa(int(port)))
}
