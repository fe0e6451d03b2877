package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/paddock/paddock/internal/server/store/pgtest"
)

// calm names a new database whose timeouts no busy machine reaches.
func calm(t *testing.T) Options {
	t.Helper()
	t.Parallel()
	return Options{URL: pgtest.URL(t), Lease: 5 * time.Minute}
}

func await[T any](t *testing.T, what string, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(2 * time.Minute):
		t.Fatal("waited in vain for " + what)
	}
	return value
}

func putNote(id string) func(*Tx) error {
	return func(tx *Tx) error { return notes.Put(tx, &note{ID: id}) }
}

func TestReplicasThatStartAtOnceWriteInTurn(t *testing.T) {
	options := calm(t)
	replicas := make([]*DB, 3)
	var all sync.WaitGroup
	for i := range replicas {
		all.Go(func() { replicas[i] = got(Open(t.Context(), options)) })
	}
	all.Wait()
	for _, db := range replicas {
		defer db.Close()
		for i := range 150 {
			all.Go(func() {
				if err := db.Write(t.Context(), fmt.Sprint(i%3), func(tx *Tx) error {
					return errors.Join(notes.Put(tx, &note{ID: fmt.Sprintf("%03d", got(notes.Count(tx, Query{})))}), tx.SaveReply(fmt.Sprintf("%p", tx), Reply{}))
				}); err != nil {
					t.Error(err)
				}
			})
		}
	}
	all.Wait()
	for workspace := range 3 {
		if ids := listNotes(t, replicas[0], fmt.Sprint(workspace), Query{OldestFirst: true}); len(ids) != 150 || !slices.IsSorted(ids) {
			t.Errorf("got %v", ids)
		}
	}
}

// stall begins a write that does not return until it is released.
func stall(t *testing.T, db *DB, workspace string) (release func() error) {
	t.Helper()
	began, free, ended := make(chan bool), make(chan bool), make(chan error, 1)
	go func() {
		ended <- db.Write(context.Background(), workspace, func(tx *Tx) error {
			close(began)
			<-free
			return putNote("stalled")(tx)
		})
	}()
	release = sync.OnceValue(func() error { close(free); return <-ended })
	t.Cleanup(func() { _ = release() })
	await(t, "the write", began)
	return release
}

func TestOneWorkspaceHoldsUpNoOther(t *testing.T) {
	db := openWith(t, calm(t))
	release := stall(t, db, "slow")
	steps(t, db, putNote("a"))
	same(t, "[]", listNotes(t, db, "slow", Query{}))
	short, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	if err := db.Write(short, "slow", putNote("withdrawn")); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
	check(t, errors.Join(release(), db.Write(t.Context(), "slow", putNote("last"))))
	same(t, "[last stalled]", listNotes(t, db, "slow", Query{}))
	if check(t, db.Close()); !errors.Is(db.Write(t.Context(), "w", putNote("b")), ErrClosed) {
		t.Error("a closed store takes writes")
	}
}

func TestAReadThatHangsEndsSoonAfterItsContext(t *testing.T) {
	db := openWith(t, calm(t))
	sleepy := func(seconds int) error {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		return db.Read(ctx, "w", func(tx *Tx) error {
			cancel()
			return tx.row(fmt.Sprintf("SELECT 1 FROM pg_sleep(%d)", seconds)).Scan(new(int))
		})
	}
	db.postgres.grace = time.Hour
	check(t, sleepy(0))
	db.postgres.grace = 50 * time.Millisecond
	if err := sleepy(120); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	same(t, "[]", listNotes(t, db, "w", Query{}))
}

func TestAStalledReplicaLosesItsTurn(t *testing.T) {
	options := calm(t)
	live := openWith(t, options)
	options.Lease = 6 * time.Second
	release := stall(t, openWith(t, options), "w")
	steps(t, live, putNote("live"))
	if err := release(); err == nil || errors.Is(err, ErrInDoubt) {
		t.Errorf("got %v", err)
	}
	same(t, "[live]", listNotes(t, live, "w", Query{}))
}

// faultyWire is the way to a database. What a client sends that holds the word "fault" goes to the function instead.
type faultyWire struct {
	options Options
	// down refuses new connections.
	down atomic.Bool
	mu   sync.Mutex
	open []net.Conn
}

func newFaultyWire(t *testing.T, options Options, fault func(w *faultyWire, data []byte, client, server net.Conn)) *faultyWire {
	listener, address := got(net.Listen("tcp", "127.0.0.1:0")), got(url.Parse(options.URL))
	w, target := &faultyWire{options: options}, address.Host
	address.Host = listener.Addr().String()
	w.options.URL = address.String()
	t.Cleanup(func() { _ = listener.Close(); w.cut() })
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			server, err := net.Dial("tcp", target)
			if err != nil {
				_ = client.Close()
				continue
			}
			w.mu.Lock()
			w.open = append(w.open, client, server)
			w.mu.Unlock()
			if w.down.Load() {
				_, _ = client.Close(), server.Close()
			}
			go func() { _, _ = io.Copy(client, server); _ = client.Close() }()
			go func() {
				for data := make([]byte, 1<<16); ; {
					n, err := client.Read(data)
					if err != nil {
						_ = server.Close()
						return
					} else if bytes.Contains(data[:n], []byte(`"fault"`)) {
						fault(w, data[:n], client, server)
						return
					}
					_, _ = server.Write(data[:n])
				}
			}()
		}
	}()
	return w
}

func (w *faultyWire) cut() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, conn := range w.open {
		_ = conn.Close()
	}
}

func TestACommitWithNoAnswerIsFoundOut(t *testing.T) {
	options := calm(t)
	for name, arrives := range map[string]bool{"it-arrives": true, "it-is-lost": false} {
		db := openWith(t, newFaultyWire(t, options, func(_ *faultyWire, data []byte, client, server net.Conn) {
			if _ = client.Close(); arrives {
				_, _ = server.Write(data)
			}
			_ = server.(*net.TCPConn).CloseWrite()
		}).options)
		check(t, db.Write(t.Context(), name, putNote("first")))
		told := false
		err := db.Write(t.Context(), name, func(tx *Tx) error {
			tx.AfterCommit(func() { told = true })
			return putNote("fault")(tx)
		})
		if stored := slices.Contains(listNotes(t, db, name, Query{}), "fault"); stored != arrives || told != arrives || (err == nil) != arrives || errors.Is(err, ErrInDoubt) {
			t.Errorf("%s: stored %v, told %v, and got %v", name, stored, told, err)
		}
	}
}

func TestACommitThatCannotBeFoundOutIsInDoubt(t *testing.T) {
	w := newFaultyWire(t, calm(t), func(w *faultyWire, _ []byte, _, _ net.Conn) {
		w.down.Store(true)
		w.cut()
	})
	db := openWith(t, w.options)
	steps(t, db, putNote("first"))
	db.postgres.doubt = 50 * time.Millisecond
	if err := db.Write(t.Context(), "w", putNote("fault")); !errors.Is(err, ErrInDoubt) {
		t.Errorf("got %v", err)
	}
	if err := db.Write(t.Context(), "w", putNote("down")); err == nil || errors.Is(err, ErrInDoubt) {
		t.Errorf("got %v", err)
	}
}

func TestAReplicaThatStallsHalfwayThroughAStatementLosesItsTurn(t *testing.T) {
	options, stalled := calm(t), make(chan bool)
	w := newFaultyWire(t, options, func(_ *faultyWire, data []byte, _, server net.Conn) {
		_, _ = server.Write(data[:len(data)-8])
		close(stalled)
	})
	frozen, ended := openWith(t, w.options), make(chan error, 1)
	go func() { ended <- frozen.Write(context.Background(), "w", putNote("fault")) }()
	await(t, "the stall", stalled)
	options.Lease = 3 * time.Second // which is not what the frozen one has asked of PostgreSQL
	openWith(t, options)
	if await(t, "the end of the write", ended) == nil {
		t.Error("the write has succeeded")
	}
	steps(t, frozen, putNote("later"))
	same(t, "[later]", listNotes(t, frozen, "w", Query{}))
}

func TestNothingFailsForAConnectionThatHasDiedUnused(t *testing.T) {
	w := newFaultyWire(t, calm(t), nil)
	db := openWith(t, w.options)
	for i := range 3 {
		steps(t, db, putNote(fmt.Sprint(i)))
		same(t, fmt.Sprint(i+1), len(listNotes(t, db, "w", Query{})))
		w.cut()
		same(t, "<nil>", got(db.KeyByID(t.Context(), "none")))
		w.cut()
	}
}

func hear(db *DB) (signals chan Signal, resyncs chan bool) {
	signals, resyncs = make(chan Signal, 100), make(chan bool, 1000)
	db.OnSignal("topic", func(s Signal) { signals <- s })
	db.OnResync(func() { resyncs <- true })
	return signals, resyncs
}

func TestSignalsFollowCommitsInOrder(t *testing.T) {
	onBoth(t, func(t *testing.T, options Options) {
		db := openWith(t, options)
		own, _ := hear(db)
		hearers := map[bool]chan Signal{true: own}
		if db.Shared() {
			hearers[false], _ = hear(openWith(t, options))
		}
		large := bytes.Repeat([]byte("\x00\xff large"), 10_000)
		_ = db.Write(t.Context(), "w", func(tx *Tx) error { tx.Signal("topic", "undone", nil); return errors.New("refused") })
		db.Tell("topic", "v", "told", large)
		steps(t, db, func(tx *Tx) error {
			tx.Signal("other", "elsewhere", nil)
			tx.Signal("topic", "twice", nil)
			tx.Signal("topic", "twice", nil)
			return nil
		})
		same(t, "3", len(own))
		db.Tell("topic", "", "", []byte("last"))
		check(t, db.Close())
		for local, heard := range hearers {
			for _, want := range []Signal{{"v", "told", large, local}, {"w", "twice", nil, local}, {"w", "twice", nil, local}, {"", "", []byte("last"), local}} {
				same(t, fmt.Sprint(want), await(t, "a signal", heard))
			}
		}
	})
}

func TestMissedSignalsAreToldOf(t *testing.T) {
	options := calm(t)
	w := newFaultyWire(t, options, nil)
	here := openWith(t, w.options)
	signals, resyncs := hear(here)
	there := openWith(t, options)
	through := func() {
		t.Helper()
		there.Tell("topic", "", "", nil)
		await(t, "a signal", signals)
	}
	through()
	same(t, "0", len(resyncs))

	there.postgres.signals.lose()
	await(t, "a resync after a gap", resyncs)
	w.cut()
	await(t, "a resync after a lost connection", resyncs)
	through()
}

func TestAReplicaThatFallsSilentIsToldOf(t *testing.T) {
	options := calm(t)
	w := newFaultyWire(t, options, nil)
	there := openWith(t, w.options)
	options.Lease = 6 * time.Second
	signals, resyncs := hear(openWith(t, options))
	// On a busy machine the listener may be connecting anew.
	for heard := false; !heard; {
		there.Tell("topic", "", "", nil)
		select {
		case <-signals:
			heard = true
		case <-resyncs:
		}
	}
	w.down.Store(true)
	w.cut()
	for len(resyncs) > 0 {
		<-resyncs
	}
	await(t, "a resync", resyncs)
}

func TestADatabaseThatWillNotDoIsRefused(t *testing.T) {
	good := calm(t).URL
	server := got(pgtest.Shared())
	latin, drop, err := server.NewDatabase("ENCODING 'LATIN1' TEMPLATE template0")
	check(t, err)
	defer drop()
	for address, want := range map[string]string{
		latin: "ENCODING 'UTF8'", good + "&search_path=missing": "names no schema", "paddock:hunter2@host/db": "must be a URL",
		strings.Replace(good, server.Password, "hunter2", 1):     "password authentication failed",
		strings.Replace(good, server.Password, "1/hunter2", 1):   "%2F",
		strings.Replace(good, server.Password, "%hunter2", 1):    "%25",
		strings.Replace(good, "disable", "hunter2", 1):           "its port and parameters",
		strings.Replace(good, "/test_", "/none_", 1) + "&x=none": "does not exist",
	} {
		if _, err := Open(t.Context(), Options{URL: address}); err == nil || !strings.Contains(err.Error(), want) ||
			strings.Contains(err.Error(), "hunter2") || strings.Contains(err.Error(), server.Password) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestTwoSchemasAreTwoInstallations(t *testing.T) {
	options := calm(t)
	first := openWith(t, options)
	steps(t, first, putNote("first"), func(tx *Tx) error { return tx.put("CREATE SCHEMA second") })
	options.URL += "&search_path=second"
	second := openWith(t, options)
	signals, _ := hear(second)
	stall(t, first, "w")
	steps(t, second, putNote("second"))
	first.Tell("topic", "", "first", nil)
	openWith(t, options).Tell("topic", "", "second", nil)
	same(t, "[second] second", listNotes(t, second, "w", Query{}), await(t, "a signal", signals).ID)
}

func TestAWriteSucceedsExactlyIfItIsStoredWhileConnectionsBreak(t *testing.T) {
	w := newFaultyWire(t, calm(t), nil)
	db := openWith(t, w.options)
	var all sync.WaitGroup
	told := make([][]string, 8)
	for writer := range told {
		all.Go(func() {
			for i := 0; len(told[writer]) < 25; i++ {
				err := db.Write(t.Context(), fmt.Sprint(writer%3), func(tx *Tx) error {
					if writer == 0 && i%3 == 0 && i < 40 {
						go w.cut()
					}
					return notes.Put(tx, &note{ID: fmt.Sprint(writer, "-", i), Parent: fmt.Sprint(writer)})
				})
				if err == nil {
					told[writer] = append(told[writer], fmt.Sprint(writer, "-", i))
				}
			}
		})
	}
	all.Wait()
	for writer, ids := range told {
		same(t, fmt.Sprint(ids), listNotes(t, db, fmt.Sprint(writer%3), Query{Parent: fmt.Sprint(writer), OldestFirst: true}))
	}
}
