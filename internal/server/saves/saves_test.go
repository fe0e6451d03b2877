package saves

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	mathrand "math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/paddock/paddock/internal/server/keys"
	"github.com/paddock/paddock/internal/server/objects"
	"github.com/paddock/paddock/internal/server/objects/objectstest"
	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/wire"
	"github.com/paddock/paddock/internal/tree"
)

var (
	session            = store.Ref{Workspace: "default", ID: "sesn_1"}
	errFenced, errDown = errors.New("fenced"), errors.New("the storage is down")
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// world is one session, and the replicas that it may be on.
type world struct {
	t       *testing.T
	db      *store.DB
	storage objectstest.Storage
	holder  *replica
}

func newWorld(t *testing.T, storage objectstest.Storage) *world {
	db, err := store.OpenSQLite(t.TempDir() + "/db")
	must(t, err)
	t.Cleanup(func() { _ = db.Close() })
	_, err = keys.First(t.Context(), db)
	must(t, err)
	w := &world{t: t, db: db, storage: storage}
	w.write(func(tx *store.Tx) error {
		row := &store.Session{SessionCore: wire.SessionCore{ID: session.ID, Status: wire.Idle}}
		return errors.Join(tx.PutSession(row), store.SessionAgents.Put(tx, &store.SessionAgent{SessionID: session.ID}))
	})
	return w
}

func (w *world) write(f func(*store.Tx) error) {
	w.t.Helper()
	must(w.t, w.db.Write(w.t.Context(), session.Workspace, f))
}

// replica is also its own Store and Fence.
type replica struct {
	*world
	*Keeper
	objects.Store
	afterPut func() error
	fetched  int
}

func (w *world) replica() *replica {
	r := &replica{world: w, Store: w.storage.Open(w.t), afterPut: func() error { return nil }}
	r.open(Config{Dir: w.t.TempDir(), DB: w.db, Objects: objects.NewLedger(r, w.db, slog.Default()), Log: slog.Default(), CacheBytes: 1 << 30})
	return r
}

func (r *replica) open(config Config) {
	var err error
	r.Keeper, err = Open(config)
	must(r.t, err)
}

func (r *replica) Put(ctx context.Context, key string, content io.ReaderAt, size int64) error {
	return errors.Join(r.Store.Put(ctx, key, content, size), r.afterPut())
}

func (r *replica) Get(ctx context.Context, key string) (io.ReadCloser, error) {
	r.fetched++
	return r.Store.Get(ctx, key)
}

func (r *replica) Check(*store.Tx) error {
	if r.holder != r {
		return errFenced
	}
	return nil
}

func (r *replica) dir() string { return filepath.Join(r.config.Dir, session.Workspace, session.ID) }

// take begins a turn here, and reports whether it is told of a loss.
func (r *replica) take() (lost bool) {
	r.t.Helper()
	r.holder = r
	r.write(func(tx *store.Tx) error {
		loss, err := r.Arrive(tx, session.ID)
		lost = loss != nil
		return err
	})
	must(r.t, r.CheckOut(r.t.Context(), session, r))
	return lost
}

func (r *replica) edit(name, text string) {
	r.t.Helper()
	r.write(func(tx *store.Tx) error { return r.Mark(tx, session.ID) })
	must(r.t, os.WriteFile(filepath.Join(r.dir(), name), []byte(text), 0o600))
}

func (r *replica) save() error    { return r.Save(r.t.Context(), session, r, false) }
func (r *replica) checkIn() error { return r.CheckIn(r.t.Context(), session, r) }
func (r *replica) view() error    { return r.View(r.t.Context(), session, func() error { return nil }) }

func (r *replica) files() map[string]string {
	files := map[string]string{}
	entries, _ := os.ReadDir(r.dir()) // there may be no copy
	for _, entry := range entries {
		data, err := os.ReadFile(filepath.Join(r.dir(), entry.Name()))
		must(r.t, err)
		files[entry.Name()] = string(data)
	}
	return files
}

// stored counts the objects once the ledger has had its way, and checks that they are just the chain's.
func (r *replica) stored() (count int, bytes int64) {
	r.t.Helper()
	must(r.t, r.config.Objects.Collect(r.t.Context(), time.Now()))
	for _, size := range r.storage.Sizes(r.t, "") {
		count, bytes = count+1, bytes+size
	}
	var want int64
	if now, err := r.read(r.t.Context(), session); err == nil {
		for _, s := range now.Chain {
			want += s.Bytes
		}
	}
	if bytes != want {
		r.t.Errorf("the storage has %d bytes, and the chain %d", bytes, want)
	}
	return count, bytes
}

func noise(n int) string {
	data := make([]byte, n)
	_, _ = rand.Read(data)
	return string(data)
}

func TestOnlyChangesTravelAndNothingIsLeftBehind(t *testing.T) {
	t.Parallel()
	objectstest.Each(t, func(t *testing.T, storage objectstest.Storage) {
		w := newWorld(t, storage)
		a, b := w.replica(), w.replica()
		a.take()
		a.edit("large", noise(partBytes+1<<20))
		must(t, errors.Join(a.save(), a.save(), a.checkIn()))
		count, whole := a.stored()
		if count != 2 {
			t.Errorf("got %d objects, want the two parts of one save", count)
		}
		b.take()
		b.edit("small", "change")
		must(t, b.checkIn())
		if count, bytes := b.stored(); count != 3 || bytes > whole+200 {
			t.Errorf("a small change has left %d objects, and %d bytes more", count, bytes-whole)
		}
		if a.take(); a.fetched != 1 || !maps.Equal(a.files(), b.files()) {
			t.Errorf("%d objects were fetched, and the files are equal: %v", a.fetched, maps.Equal(a.files(), b.files()))
		}
		must(t, a.checkIn())

		w.write(func(tx *store.Tx) error { return errors.Join(tx.DeleteSession(session.ID), a.Forget(tx, session.ID)) })
		for _, r := range []*replica{a, b} {
			must(t, r.Remove(session))
			left, _ := filepath.Glob(r.dir() + "*")
			if count, _ := r.stored(); count > 0 || len(left) > 0 {
				t.Errorf("%d objects and %v are left", count, left)
			}
		}
	})
}

func TestAChainIsReplacedWhenItIsLongOrHeavy(t *testing.T) {
	t.Parallel()
	a := newWorld(t, objectstest.Directory(t)).replica()
	a.take()
	for i := range mostInChain + 1 {
		a.edit("count", fmt.Sprint(i))
		must(t, a.save())
	}
	// Growth alone never costs a whole save. What has been deleted does.
	for i, text := range []string{noise(2 * smallChanges), "one", "gone", "two"} {
		if count, _ := a.stored(); count != i+1 {
			t.Errorf("before change %d, got %d objects", i, count)
		}
		a.edit([]string{"large", "count"}[i%2], text)
		must(t, a.save())
	}
	if count, bytes := a.stored(); count != 1 || bytes > 200 {
		t.Errorf("got %d objects of %d bytes", count, bytes)
	}
}

func TestALaterSaveIsNotTakenForDamage(t *testing.T) {
	t.Parallel()
	w := newWorld(t, objectstest.Directory(t))
	a, b := w.replica(), w.replica()
	a.take()
	a.edit("f", "saved")
	must(t, a.checkIn())
	w.holder = b
	z, err := zstd.NewWriter(nil)
	must(t, err)
	for key := range w.storage.Sizes(t, "") {
		must(t, os.WriteFile(filepath.Join(w.storage.URL, key), z.EncodeAll([]byte("paddock tree 2\n."), nil), 0o600))
	}
	if err := b.CheckOut(t.Context(), session, b); !errors.Is(err, tree.ErrLater) || errors.Is(err, ErrDamaged) {
		t.Errorf("got %v", err)
	}
}

func TestAReplicaThatIsReplacedWhileItSavesStoresNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t, objectstest.Directory(t))
	a, b := w.replica(), w.replica()
	a.take()
	a.edit("f", "saved")
	must(t, a.save())
	a.edit("f", "too late")
	lost := false
	a.afterPut = func() error { lost = b.take(); return nil }
	if err := a.save(); !errors.Is(err, errFenced) || !lost {
		t.Errorf("got %v, and told of a loss: %v", err, lost)
	}
	a.afterPut = func() error { return nil }
	_ = a.checkIn() // it is fenced
	if count, _ := a.stored(); count != 1 || b.files()["f"] != "saved" {
		t.Errorf("got %d objects and %q", count, b.files())
	}
	// What the session has been told is lost does not come back.
	if a.take() || a.files()["f"] != "saved" {
		t.Errorf("got %q, or a second loss", a.files())
	}
}

func TestADamagedSaveIsNotRestored(t *testing.T) {
	t.Parallel()
	w := newWorld(t, objectstest.Directory(t))
	a, b := w.replica(), w.replica()
	a.take()
	a.edit("f", noise(1000))
	must(t, a.checkIn())
	w.holder = b
	for key := range w.storage.Sizes(t, "") {
		path := filepath.Join(w.storage.URL, key)
		whole, err := os.ReadFile(path)
		must(t, err)
		refuses := func(damaged bool) {
			t.Helper()
			if err := b.CheckOut(t.Context(), session, b); err == nil || errors.Is(err, ErrDamaged) != damaged || len(b.files()) > 0 {
				t.Errorf("got %v, and %d files", err, len(b.files()))
			}
		}
		for _, damaged := range []string{"", string(whole[:len(whole)-2]), string(whole[:500]) + noise(8) + string(whole[508:])} {
			must(t, os.WriteFile(path, []byte(damaged), 0o600))
			refuses(true)
		}
		must(t, os.Remove(path))
		refuses(true)
		must(t, os.Mkdir(path, 0o700)) // a failure to read may pass
		refuses(false)
		must(t, os.Remove(path))
		must(t, os.WriteFile(path, whole, 0o600))
	}
	if b.take() || !maps.Equal(a.files(), b.files()) {
		t.Error("it is not restored once it is whole")
	}
}

func TestACopyStaysWhileItHasWhatTheStorageLacks(t *testing.T) {
	t.Parallel()
	a := newWorld(t, objectstest.Directory(t)).replica()
	a.config.MostBytes, a.config.CacheBytes = 5, 0
	stays := func(after time.Duration, want bool) {
		t.Helper()
		if must(t, a.Tidy(t.Context(), time.Now().Add(after))); exists(a.dir()) != want {
			t.Fatalf("after %v, the copy is there: %v", after, !want)
		}
	}
	a.take()
	stays(2*mostStay, true)
	a.edit("f", "too large")
	if err := a.checkIn(); !errors.Is(err, tree.ErrTooLarge) {
		t.Errorf("got %v", err)
	}
	stays(2*mostStay, true)
	a.take()
	a.edit("f", "fits")
	must(t, a.checkIn())
	stays(0, true)
	stays(2*leastStay, false)
	must(t, a.view())
	a.config.CacheBytes = 1 << 20
	stays(2*leastStay, true)
	stays(2*mostStay, false)

	// After the machine has started anew, a copy may lack anything that was not synced.
	a.take()
	a.edit("f", "late")
	a.boot = "an earlier one"
	must(t, a.relabel(a.copies[session], a.copies[session].id, ""))
	if a.open(a.config); !a.take() || a.files()["f"] != "fits" {
		t.Errorf("got %q, or no loss", a.files())
	}
}

func TestWhatIsLeftOutIsTold(t *testing.T) {
	t.Parallel()
	a := newWorld(t, objectstest.Directory(t)).replica()
	a.take()
	must(t, os.MkdirAll(a.dir()+strings.Repeat("/d", 201), 0o700))
	if left, _ := errors.AsType[*LeftOut](a.save()); left == nil || left.Count != 1 {
		t.Errorf("got %v", left)
	}
}

// Whatever happens, a turn begins with the files that the last one had, or else with the saved ones and word of it.
func TestALossIsToldWheneverThereIsOne(t *testing.T) {
	t.Parallel()
	for seed := range uint64(6) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random, w := mathrand.New(mathrand.NewPCG(seed, 0)), newWorld(t, objectstest.Directory(t))
			all := []*replica{w.replica(), w.replica(), w.replica()}
			var saved, latest map[string]string
			var last *replica
			for turn := range 30 {
				r := all[random.IntN(len(all))]
				lost := r.take()
				if want := r != last && !maps.Equal(saved, latest); lost != want {
					t.Fatalf("turn %d: told of a loss: %v", turn, lost)
				} else if lost {
					latest = saved
				}
				if !maps.Equal(r.files(), latest) {
					t.Fatalf("turn %d: got %q, want %q", turn, r.files(), latest)
				}
				r.edit(fmt.Sprint(random.IntN(4)), fmt.Sprint(turn))
				last, latest = r, r.files()
				switch random.IntN(4) {
				case 0: // it is killed, and starts again
					r.open(r.config)
				case 1:
					r.afterPut = func() error { return errDown }
					if err := r.checkIn(); !errors.Is(err, errDown) {
						t.Fatalf("turn %d: got %v", turn, err)
					}
					r.afterPut = func() error { return nil }
				case 2:
					must(t, r.save())
					r.open(r.config)
					saved = latest
				case 3:
					must(t, r.checkIn())
					saved = latest
				}
				if other := all[random.IntN(len(all))]; random.IntN(2) == 0 {
					must(t, other.Tidy(t.Context(), time.Now().Add(time.Duration(random.IntN(3))*mostStay)))
				} else if must(t, other.view()); other != r && !maps.Equal(other.files(), saved) {
					t.Fatalf("turn %d: another replica shows %q, want %q", turn, other.files(), saved)
				}
			}
			last.stored()
		})
	}
}
