package gateway

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/paddock/paddock/internal/policy"
)

// patience only turns a hang into a failure. It bounds a whole connection, however much that carries.
const patience = 3 * time.Minute

func TestMain(m *testing.M) {
	status := m.Run()
	stacks := make([]byte, 1<<20)
	for deadline := time.Now().Add(patience); status == 0; time.Sleep(10 * time.Millisecond) {
		all := string(stacks[:runtime.Stack(stacks, true)])
		if !strings.Contains(all, "gateway.(*") {
			break
		}
		if time.Now().After(deadline) {
			fmt.Println("goroutines leaked:\n" + all)
			status = 1
		}
	}
	os.Exit(status)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// rig is a gateway in a made-up internet. Its dialler leads only to the test's
// own loopback servers, whatever address it is given.
type rig struct {
	*Gateway
	t testing.TB

	mu sync.Mutex
	// servers maps a dialled address to a real one, or to "hang".
	servers   map[string]string
	log       []string
	decisions []Decision
}

// newRig takes settings such as "allow=a.test HTTPS_PROXY=proxy.test:1".
func newRig(t testing.TB, settings string, adjust ...func(*Options)) *rig {
	r := &rig{t: t, servers: map[string]string{}}
	opts := options(settings)
	opts.Resolver, opts.Dialer = r, r
	opts.Record = func(d Decision) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.decisions = append(r.decisions, d)
	}
	for _, f := range adjust {
		f(&opts)
	}
	r.Gateway = must(New(opts))
	r.own.list = func() ([]net.Addr, error) { return []net.Addr{&net.IPNet{IP: net.IPv4(11, 0, 0, 99)}}, nil }
	t.Cleanup(r.Close)
	return r
}

func options(settings string) Options {
	p, env := policy.Default(), map[string]string{}
	for setting := range strings.FieldsSeq(settings) {
		key, value, _ := strings.Cut(setting, "=")
		if strings.HasSuffix(strings.ToUpper(key), "_PROXY") {
			env[key] = value
		} else if err := p.Set("network."+key, value, policy.Origin{Source: "--flag"}); err != nil {
			panic(err)
		}
	}
	return Options{Network: p.Network, Getenv: func(name string) string { return env[name] }}
}

func (r *rig) LookupNetIP(_ context.Context, _, host string) (addrs []netip.Addr, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.log = append(r.log, "resolve "+host)
	for addr := range strings.FieldsSeq(map[string]string{
		"a.test": "11.0.0.1", "b.test": "11.0.0.2", "private.test": "10.0.0.1", "own.test": "11.0.0.99",
		"mixed.test": "10.0.0.1 ::ffff:11.0.0.1", "dual.test": "2a00::1 2a00::2 11.0.0.1",
	}[host]) {
		addrs = append(addrs, netip.MustParseAddr(addr))
	}
	if addrs == nil {
		err = &net.DNSError{IsNotFound: true}
	}
	return addrs, err
}

func (r *rig) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	r.mu.Lock()
	r.log = append(r.log, "dial "+address)
	actual := r.servers[address]
	r.mu.Unlock()
	switch actual {
	case "":
		return nil, syscall.ECONNREFUSED
	case "hang":
		<-ctx.Done()
		return nil, ctx.Err()
	}
	return new(net.Dialer).DialContext(ctx, network, actual)
}

func (r *rig) route(address, actual string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.servers[address] = actual
}

func (r *rig) wantLog(want ...string) {
	r.t.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	if !slices.Equal(r.log, want) {
		r.t.Errorf("the gateway did %q, want %q", r.log, want)
	}
}

func (r *rig) wantOne(entries []Denial, part string) {
	r.t.Helper()
	if len(entries) != 1 || entries[0].Fix == "" || !strings.Contains(fmt.Sprint(entries[0]), part) {
		r.t.Errorf("got %+v, want one entry with %q", entries, part)
	}
}

// server runs handle for each connection that is dialled to address.
func (r *rig) server(address string, handle func(*net.TCPConn)) {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	r.t.Cleanup(func() { _ = listener.Close() })
	r.route(address, listener.Addr().String())
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer func() { _ = conn.Close() }()
				_ = conn.SetDeadline(time.Now().Add(patience))
				handle(conn.(*net.TCPConn))
			}()
		}
	}()
}

// sink is a server that reports all that each connection sent, then says "ok".
func (r *rig) sink(address string) <-chan string {
	got := make(chan string, 16)
	r.server(address, func(conn *net.TCPConn) {
		data, _ := io.ReadAll(conn)
		got <- string(data)
		send(conn, "ok")
	})
	return got
}

func echo(conn *net.TCPConn) { _, _ = io.Copy(conn, conn) }

func pair(t testing.TB) (near, far *net.TCPConn) {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer func() { _ = listener.Close() }()
	near = must(net.Dial("tcp", listener.Addr().String())).(*net.TCPConn)
	_ = near.SetDeadline(time.Now().Add(patience))
	t.Cleanup(func() { _ = near.Close() })
	return near, must(listener.Accept()).(*net.TCPConn)
}

// client returns a command's side of a connection that serve is given.
func (r *rig) client(serve func(Conn)) *net.TCPConn {
	near, far := pair(r.t)
	serve(far)
	return near
}

func (r *rig) connect(host string, port uint16) *net.TCPConn {
	return r.client(func(conn Conn) { r.Connect(conn, host, port) })
}

func send(to io.Writer, s string) { _, _ = io.WriteString(to, s) }

// ask sends a whole stream and returns the answer, with "<reset>" if it was cut.
func ask(conn Conn, request string) string {
	_, writeErr := io.WriteString(conn, request)
	_ = conn.CloseWrite()
	answer, err := io.ReadAll(conn)
	if errors.Is(errors.Join(writeErr, err), syscall.ECONNRESET) {
		return string(answer) + "<reset>"
	} else if err != nil {
		return string(answer) + "<" + err.Error() + ">"
	}
	return string(answer)
}

func expect(t *testing.T, from io.Reader, want string) {
	t.Helper()
	if got, err := readBytes(from, len(want)); string(got) != want {
		t.Fatalf("got %q (%v), want %q", got, err, want)
	}
}

func get(host string) string { return "GET / HTTP/1.1\r\nHost: " + host + "\r\n\r\n" }
