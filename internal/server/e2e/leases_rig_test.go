package e2e

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/paddock/paddock/internal/scripted"
	"github.com/paddock/paddock/internal/server/servertest"
)

// fleet is two replicas, each of which reaches PostgreSQL through a wire of its own.
type fleet struct {
	t    *testing.T
	a, b *member
	db   *pgxpool.Pool

	// counter is told by commands that they have run, since a workspace may be rolled back.
	counter *httptest.Server
	mu      sync.Mutex
	runs    map[string]int
	// gates is a directory that sandboxes can read, also while their replica is frozen.
	gates string
}

// member is a replica. PostgreSQL knows its name as the setting test.replica.
type member struct {
	*stage
	name string
	wire *faultyWire
}

// newFleet's config goes on in the table [defaults].
func newFleet(t *testing.T, lease, config string) *fleet {
	t.Helper()
	needSandboxes(t)
	f := &fleet{t: t, runs: map[string]int{}, gates: t.TempDir()}
	f.counter = httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, in *http.Request) {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.runs[in.URL.Path[1:]]++
	}))
	t.Cleanup(f.counter.Close)
	model, err := scripted.StartChat()
	must(t, err)
	t.Cleanup(func() { must(t, model.Close()) })
	options := shared(t, servertest.Options{
		Config: fmt.Sprintf("[cluster]\nlease = %q\n[sessions]\nretry_delay = '1ms'\n[defaults]\npolicy = 'ceiling.toml'\n%s\n%s", lease, config, stageConfig),
		Files:  map[string]string{"ceiling.toml": fmt.Sprintf("[files]\nread = [%q]\n[network]\nallow = ['count.test']\nhosts = {'count.test' = '127.0.0.1'}\n", f.gates)},
		Env:    []string{"ANTHROPIC_API_KEY=scripted", "ANTHROPIC_BASE_URL=" + model.AnthropicURL},
	})
	f.db, err = pgxpool.New(context.Background(), options.Installation.Database)
	must(t, err)
	t.Cleanup(f.db.Close)
	join := func(name, key string) *member {
		address, err := url.Parse(options.Installation.Database)
		must(t, err)
		m, own, installation := &member{name: name, wire: newFaultyWire(t, address.Host)}, options, *options.Installation
		address.Host, address.RawQuery = m.wire.Addr().String(), address.RawQuery+"&test.replica="+name
		installation.Database, own.Installation = address.String(), &installation
		m.stage = &stage{rig: prepare(t, own), model: model}
		m.Key = key
		m.start()
		return m
	}
	f.a = join("a", "")
	f.b = join("b", f.a.Key)
	f.a.environment = f.a.ok("POST", "/v1/environments", `{"name":"stage"}`)["id"].(string)
	f.b.environment = f.a.environment
	return f
}

func (f *fleet) other(m *member) *member {
	if m == f.a {
		return f.b
	}
	return f.a
}

// count returns a command that tells the counter of its run.
func (f *fleet) count(name string) string {
	return fmt.Sprintf("curl -sS http://count.test:%d/%s", f.counter.Listener.Addr().(*net.TCPAddr).Port, name)
}

func (f *fleet) ran(name string) int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.runs[name]
}

// gate returns a command that waits for open.
func (f *fleet) gate(name string) string {
	return fmt.Sprintf("until [ -e %s/%s ]; do sleep 0.1; done", f.gates, name)
}

func (f *fleet) open(gate string) { must(f.t, os.WriteFile(filepath.Join(f.gates, gate), nil, 0o644)) }

func (f *fleet) text(query string, args ...any) (text string) {
	f.t.Helper()
	must(f.t, f.db.QueryRow(f.t.Context(), "SELECT COALESCE(("+query+")::text, '')", args...).Scan(&text))
	return text
}

// holder returns nil if no replica that runs has the session.
func (f *fleet) holder(session string) *member {
	if id := f.text("SELECT holder FROM holds WHERE session_id = $1", session); id != "" {
		for _, m := range []*member{f.a, f.b} {
			if strings.Contains(m.Log(), `"joined the replicas","replica":"`+id) {
				return m
			}
		}
	}
	return nil
}

// through returns a dialogue that sends to this replica. It has no stream.
func (m *member) through(d *dialogue) *dialogue { return &dialogue{stage: m.in(d.t), id: d.id} }

// move has a dialogue go on through this replica.
func (m *member) move(d *dialogue) {
	d.stage = m.in(d.t)
	d.listen()
}

func (m *member) metric(name string) int {
	m.t.Helper()
	found := regexp.MustCompile(`(?m)^` + name + ` (\d+)$`).FindStringSubmatch(m.do("", "GET", "/metrics", "").Body)
	if found == nil {
		m.t.Fatalf("there is no metric %s", name)
	}
	n, _ := strconv.Atoi(found[1]) // they are digits
	return n
}

// freezer returns what stops the replica's process, and waits until all its threads stand still.
func (m *member) freezer() func() {
	pid := m.PID()
	m.t.Cleanup(func() {
		if m.t.Failed() {
			_ = syscall.Kill(pid, syscall.SIGCONT) // or it would not stop
		}
	})
	return func() {
		_ = syscall.Kill(pid, syscall.SIGSTOP) // if it has ended, the test's end says so
		for running := true; running; {
			running = false
			threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/stat", pid))
			for _, thread := range threads {
				stat, err := os.ReadFile(thread)
				running = running || err == nil && !bytes.Contains(stat, []byte(") T ")) && !bytes.Contains(stat, []byte(") Z "))
			}
		}
	}
}

func (m *member) thaw() { must(m.t, syscall.Kill(m.PID(), syscall.SIGCONT)) }

// faultyWire is a proxy on loopback. While it is cut it passes nothing on and closes nothing, like a network that drops packets.
type faultyWire struct {
	net.Listener
	// whole is locked for writing while it is cut.
	whole sync.RWMutex
	trap  atomic.Pointer[wireTrap]
	// deaf drops PostgreSQL's notifications.
	deaf atomic.Bool
}

// wireTrap is sprung once, before the first bytes that hold all its words go on to PostgreSQL.
type wireTrap struct {
	words  []string
	spring func()
}

func newFaultyWire(t *testing.T, target string) *faultyWire {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	w := &faultyWire{Listener: listener}
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			far, err := net.Dial("tcp", target)
			if err != nil {
				_ = near.Close()
				continue
			}
			go w.carry(far, near, w.readQuestion)
			go w.carry(near, far, w.readAnswer)
		}
	}()
	return w
}

func (w *faultyWire) carry(to, from net.Conn, read func(*bufio.Reader) ([]byte, error)) {
	defer to.Close()
	for in := bufio.NewReaderSize(from, 64<<10); ; {
		data, err := read(in)
		w.whole.RLock()
		w.whole.RUnlock() //nolint:staticcheck // it only waits
		if _, failure := to.Write(data); err != nil || failure != nil {
			return
		}
	}
}

func (w *faultyWire) readQuestion(from *bufio.Reader) ([]byte, error) {
	if _, err := from.Peek(1); err != nil {
		return nil, err
	}
	data := make([]byte, from.Buffered())
	_, err := from.Read(data)
	trap := w.trap.Load()
	if trap != nil && !slices.ContainsFunc(trap.words, func(word string) bool { return !bytes.Contains(data, []byte(word)) }) && w.trap.CompareAndSwap(trap, nil) {
		trap.spring()
	}
	return data, err
}

// readAnswer returns the whole messages that have come.
func (w *faultyWire) readAnswer(from *bufio.Reader) (data []byte, err error) {
	for more := true; more; more = from.Buffered() > 0 {
		head, err := from.Peek(5)
		if err != nil {
			return data, err
		}
		message := make([]byte, 1+binary.BigEndian.Uint32(head[1:]))
		if _, err := io.ReadFull(from, message); err != nil {
			return data, err
		} else if message[0] != 'A' || !w.deaf.Load() {
			data = append(data, message...)
		}
	}
	return data, nil
}

// cut returns what mends it.
func (w *faultyWire) cut(t *testing.T) (mend func()) {
	w.whole.Lock()
	mend = sync.OnceFunc(w.whole.Unlock)
	t.Cleanup(mend)
	return mend
}
