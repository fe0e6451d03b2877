// Package gateway carries a sandbox's connections on the host side. It decides
// on each, resolves its name, dials the address that it checked and relays the
// bytes. Nothing that the guest sends is trusted.
package gateway

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/paddock/paddock/internal/policy"
	"github.com/paddock/paddock/internal/secret"
	"github.com/paddock/paddock/internal/truststore"
)

// drainTime is how long Close lets the sandbox's last bytes travel.
const drainTime = 500 * time.Millisecond

// Conn is one connection from or into the sandbox. A *net.TCPConn or a
// *net.UnixConn is spliced, and any other type is copied. A type with a method
// Reset() error has it called in place of Close when its stream is cut short.
type Conn interface {
	net.Conn
	CloseWrite() error
}

// Resolver looks up a normalised name, as *net.Resolver does.
type Resolver interface {
	LookupNetIP(ctx context.Context, network, host string) ([]netip.Addr, error)
}

// Dialer opens connections on the host, as *net.Dialer does.
type Dialer interface {
	DialContext(ctx context.Context, network, address string) (net.Conn, error)
}

// Options configure a Gateway.
type Options struct {
	Network policy.Network
	// Vault holds the secrets, and may be nil.
	Vault *secret.Vault
	// Authority signs for the hosts that have a secret or a request rule.
	Authority *truststore.Authority
	// Getenv gives HTTPS_PROXY, HTTP_PROXY, ALL_PROXY and NO_PROXY, in either
	// case. Nil means no upstream proxy.
	Getenv func(string) string
	// Sockets are the resolved paths of the relayed host sockets.
	Sockets []string
	// Agent connects to the filtered ssh-agent, which is "" among Sockets.
	Agent func(context.Context) (net.Conn, error)
	// ExtraRoots holds PEM certificates that are trusted, beside the system's,
	// for an https upstream proxy and for the servers whose TLS the gateway ends.
	ExtraRoots []byte
	// Resolver and Dialer default to the host's own.
	Resolver Resolver
	Dialer   Dialer
	// Ask, if set, settles what no rule names, if the Network Asks. It is given the
	// verdict that stands otherwise, and must return before Close can.
	Ask func(host string, port uint16, denial policy.Verdict) policy.Verdict
	// Record, if set, is called once for each connection, from many goroutines.
	Record func(Decision)
	// RecordRequest, if set, is called for each request that a rule judges or the
	// gateway refuses, and for each placeholder in one, from many goroutines.
	RecordRequest func(Request)
}

// Gateway serves one sandbox. Its methods may be called concurrently.
type Gateway struct {
	opts     Options
	upstream upstream
	own      ownAddrs
	limit    int

	roots func() *x509.CertPool

	denials, failures, withheld ledger

	// ctx ends, and with it every connection, once Close has drained them.
	ctx    context.Context
	cancel context.CancelFunc
	// sending counts the connections on which the sandbox may still have bytes.
	sending, running sync.WaitGroup

	// current is the policy in force. It is replaced under mu.
	current atomic.Pointer[snapshot]
	// inside opens a connection to a port in the sandbox.
	inside func(port uint16) (Conn, error)

	mu        sync.Mutex
	closed    bool
	open      map[*watch]bool
	listeners map[policy.Publish]net.Listener
}

// New checks the options. It opens nothing and starts nothing.
func New(opts Options) (*Gateway, error) {
	if opts.Resolver == nil {
		opts.Resolver = hostResolver{}
	}
	if opts.Dialer == nil {
		opts.Dialer = new(net.Dialer)
	}
	if opts.Authority == nil && len(opts.Network.Rules)+len(opts.Vault.Secrets()) > 0 {
		return nil, errors.New("the gateway has no CA, which secrets and request rules need\nreport this as a bug")
	}
	upstream, err := newUpstream(opts)
	if err != nil {
		return nil, err
	}
	g := &Gateway{opts: opts, upstream: upstream, limit: connectionLimit()}
	if opts.Network.Tenant != nil {
		g.limit = min(g.limit, tenantConnections)
	}
	g.open, g.listeners = map[*watch]bool{}, map[policy.Publish]net.Listener{}
	g.current.Store(&snapshot{opts.Network, opts.Vault})
	g.roots = sync.OnceValue(func() *x509.CertPool { return loadRoots(opts.ExtraRoots) })
	g.own.list = net.InterfaceAddrs
	g.ctx, g.cancel = context.WithCancel(context.Background())
	return g, nil
}

// connectionLimit keeps a sandbox from using up the descriptors that its own
// supervisor needs. A connection holds two, and more while it dials.
func connectionLimit() int {
	const reserved, each, least, most = 128, 3, 8, 8192
	files := syscall.Rlimit{Cur: 1024}
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files) // The usual value stands in.
	return max((int(min(files.Cur, reserved+each*most))-reserved)/each, least)
}

// Busy reports whether any connection is open.
func (g *Gateway) Busy() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return len(g.open) > 0
}

// Denials lists what the policy refused, in the order first seen.
func (g *Gateway) Denials() []Denial { return g.denials.list() }

// Failures lists what was allowed but not reached, in the order first seen.
func (g *Gateway) Failures() []Denial { return g.failures.list() }

// Withheld lists the requests that went out with a placeholder still in them.
func (g *Gateway) Withheld() []Denial { return g.withheld.list() }

// Close ends every listener and connection, and waits for them. It first gives
// bytes that the sandbox has already written a short time to leave. A connection
// that arrives later is reset.
func (g *Gateway) Close() {
	g.mu.Lock()
	g.closed = true
	listeners := g.listeners
	g.listeners = nil
	g.mu.Unlock()
	for _, listener := range listeners {
		_ = listener.Close()
	}
	timer := time.AfterFunc(drainTime, g.cancel)
	g.sending.Wait()
	timer.Stop()
	g.cancel()
	g.running.Wait()
	pipes.closeIdle()
}

// serve starts handle as a session, which then closes conn. The session counts
// against the limit before serve returns, so a Close that follows waits for it.
func (g *Gateway) serve(conn net.Conn, decision Decision, handle func(*session)) {
	s := &session{g: g, watch: &watch{g: g}, decision: decision, sent: sync.OnceFunc(g.sending.Done)}
	s.client = s.adopt(conn)

	g.mu.Lock()
	if g.closed {
		g.mu.Unlock()
		s.closeEnds()
		return
	}
	now := g.current.Load()
	s.snapshot, s.watch.began, s.watch.rules = *now, now, now
	full := len(g.open) >= g.limit
	if !full {
		g.open[s.watch] = true
	}
	g.sending.Add(1)
	g.running.Add(1)
	g.mu.Unlock()

	end := func() {
		s.closeEnds()
		s.sent()
		g.mu.Lock()
		delete(g.open, s.watch)
		g.mu.Unlock()
		g.running.Done()
	}
	if full {
		// In the caller, or a flood would pile up behind the log, with a descriptor each.
		s.record(denied(fmt.Sprintf("the sandbox already has %d connections open", g.limit),
			"open fewer at once, or raise the limit on open files (ulimit -Hn)"))
		end()
		return
	}
	go func() {
		defer end()
		handle(s)
	}()
}
