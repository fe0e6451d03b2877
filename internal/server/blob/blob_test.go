package blob

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/paddock/paddock/internal/server/keys"
	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/wire"
)

const workspace = "default"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openForTest(t *testing.T) *Store {
	t.Helper()
	dir := t.TempDir()
	db, err := store.OpenSQLite(dir + "/db")
	must(t, err)
	t.Cleanup(func() { _ = db.Close() })
	_, err = keys.First(t.Context(), db)
	must(t, err)
	s, err := Open(t.Context(), dir+"/blobs", db, func(string) int64 { return 3 * leastCharge })
	must(t, err)
	return s
}

func written(t *testing.T, s *Store, size int) (*Draft, error) {
	t.Helper()
	d, err := s.Draft(t.Context(), workspace, 2*leastCharge)
	must(t, err)
	if _, err := d.Write(make([]byte, size)); err != nil {
		d.Close()
		return nil, err
	}
	return d, d.Sync()
}

func TestAStartKeepsJustWhatWasCommitted(t *testing.T) {
	s := openForTest(t)
	kept, err1 := written(t, s, 1)
	_, err2 := written(t, s, 1)
	must(t, errors.Join(err1, err2, s.db.Write(t.Context(), workspace, kept.Keep)))
	// Neither was closed, as after a crash.
	_, err := Open(t.Context(), s.dir, s.db, s.quota)
	must(t, err)
	if left, _ := filepath.Glob(s.dir + "/*/*"); len(left) != 1 || left[0] != s.Path(workspace, kept.ID) {
		t.Errorf("got %v, want only %s", left, kept.ID)
	}
}

func TestUploadsShareTheQuotaAndExpiryFreesIt(t *testing.T) {
	s := openForTest(t)
	tooLarge := func(size int) bool {
		d, err := written(t, s, size)
		if err == nil {
			d.Close()
		}
		refusal, _ := errors.AsType[*wire.Error](err)
		return refusal != nil && refusal.Status == 413
	}
	if !tooLarge(2*leastCharge + 1) {
		t.Error("a draft has passed its own limit")
	}
	first, err := written(t, s, 2*leastCharge)
	must(t, err)
	if !tooLarge(2*leastCharge) || tooLarge(leastCharge) {
		t.Error("an upload that is under way is not counted as it should be")
	}
	file := first.Describe("a")
	file.ExpiresAt = new(wire.Now().Add(time.Hour))
	must(t, s.db.Write(t.Context(), workspace, func(tx *store.Tx) error { return first.KeepAs(tx, file) }))
	first.Close()
	if must(t, s.Expire(t.Context(), time.Now())); !tooLarge(2 * leastCharge) {
		t.Error("a file has expired early")
	}
	must(t, s.Expire(t.Context(), time.Now().Add(2*time.Hour)))
	if _, err := os.Stat(s.Path(workspace, first.ID)); err == nil || tooLarge(2*leastCharge) {
		t.Error("an expired file still takes room")
	}
}
