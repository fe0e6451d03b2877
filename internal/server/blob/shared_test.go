package blob

import (
	"errors"
	"io"
	"io/fs"
	"log/slog"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/paddock/paddock/internal/server/objects"
	"github.com/paddock/paddock/internal/server/objects/objectstest"
	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/wire"
)

// replicas returns two with a quota of three small blobs, and room to cache two.
func replicas(t *testing.T, alone *Store, storage objectstest.Storage) (a, b *Store) {
	open := func() *Store {
		s, err := OpenShared(t.TempDir(), alone.db, alone.quota, objects.NewLedger(storage.Open(t), alone.db, slog.Default()), 2*leastCharge)
		must(t, err)
		return s
	}
	return open(), open()
}

func keep(t *testing.T, s *Store, size int) string {
	t.Helper()
	d, err := written(t, s, size)
	must(t, err)
	defer d.Close()
	must(t, s.db.Write(t.Context(), workspace, d.Keep))
	return d.ID
}

func sizeOf(t *testing.T, s *Store, id string) (int, error) {
	content, err := s.Content(t.Context(), workspace, id)
	if err != nil {
		return 0, err
	}
	defer content.Close()
	data, err := io.ReadAll(content)
	return len(data), err
}

func wantCopies(t *testing.T, s *Store, want int) {
	t.Helper()
	if got, _ := filepath.Glob(s.dir + "/*/*"); len(got) != want {
		t.Errorf("got the copies %v, want %d", got, want)
	}
}

func TestReplicasShareBlobsThroughBoundedCaches(t *testing.T) {
	t.Parallel()
	objectstest.Each(t, func(t *testing.T, storage objectstest.Storage) {
		a, b := replicas(t, openForTest(t), storage)
		ids := []string{keep(t, a, 0), keep(t, a, 1), keep(t, a, 2)}
		var all sync.WaitGroup
		for i := range 30 {
			all.Go(func() {
				if size, err := sizeOf(t, b, ids[i%3]); size != i%3 || err != nil {
					t.Errorf("got %d bytes (%v), want %d", size, err, i%3)
				}
			})
		}
		all.Wait()
		wantCopies(t, a, 2)
		wantCopies(t, b, 2)
		must(t, b.Expire(t.Context(), time.Now().Add(2*mostIdle)))
		wantCopies(t, b, 0)

		must(t, b.objects.Put(t.Context(), itemOf(workspace, ids[1]).Key, strings.NewReader("x"), 1))
		must(t, b.objects.Delete(t.Context(), itemOf(workspace, ids[2]).Key))
		for id, want := range map[string]string{ids[1]: "not what was put there", ids[2]: "has lost"} {
			if _, err := sizeOf(t, b, id); err == nil || !strings.Contains(err.Error(), want) || errors.Is(err, fs.ErrNotExist) {
				t.Errorf("got %v, want %q", err, want)
			}
		}
		for _, id := range ids {
			must(t, b.db.Write(t.Context(), workspace, func(tx *store.Tx) error { return b.Release(tx, id) }))
			if _, err := sizeOf(t, a, id); !errors.Is(err, fs.ErrNotExist) {
				t.Errorf("for a deleted blob, got %v", err)
			}
		}
		wantCopies(t, a, 0)
		if must(t, a.objects.Collect(t.Context(), time.Now())); len(storage.Sizes(t, "")) > 0 {
			t.Errorf("%v is left", storage.Sizes(t, ""))
		}
	})
}

func TestReplicasShareTheQuotaAndLeaveNoOrphans(t *testing.T) {
	t.Parallel()
	storage := objectstest.Directory(t)
	a, b := replicas(t, openForTest(t), storage)
	_, err1 := written(t, a, 1) // it is never closed, as after a crash
	first, err2 := written(t, a, 2*leastCharge)
	second, err3 := written(t, b, 2*leastCharge)
	must(t, errors.Join(err1, err2, err3, a.db.Write(t.Context(), workspace, first.Keep)))
	if refusal, _ := errors.AsType[*wire.Error](b.db.Write(t.Context(), workspace, second.Keep)); refusal == nil || refusal.Status != 413 {
		t.Errorf("got %v", refusal)
	}
	first.Close()
	second.Close()
	for i, after := range []time.Duration{0, 24 * time.Hour} {
		must(t, b.objects.Collect(t.Context(), time.Now().Add(after)))
		if got := storage.Sizes(t, ""); len(got) != 2-i || got[itemOf(workspace, first.ID).Key] != first.Size {
			t.Errorf("after %v, got %v", after, got)
		}
	}
}

func TestAnExportGivesReplicasWhatAServerHad(t *testing.T) {
	t.Parallel()
	alone, storage := openForTest(t), objectstest.Directory(t)
	id := keep(t, alone, 7)
	for range 2 {
		must(t, Export(t.Context(), alone.db, storage.Open(t), workspace, alone.dir))
	}
	a, _ := replicas(t, alone, storage)
	if size, err := sizeOf(t, a, id); size != 7 || err != nil {
		t.Errorf("got %d bytes (%v)", size, err)
	}
}
