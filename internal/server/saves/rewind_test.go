package saves

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/server/objects/objectstest"
	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/wire"
)

func TestRewindGivesUpOnlyWhatARestoreHasFailedOn(t *testing.T) {
	t.Parallel()
	w := newWorld(t, objectstest.Directory(t))
	a, b := w.replica(), w.replica()
	a.take()
	for _, text := range []string{"one", "two", "three"} {
		a.edit("f", text)
		must(t, a.save())
	}
	must(t, a.checkIn())
	r, err := a.read(t.Context(), session)
	must(t, err)
	path := func(n int) string { return filepath.Join(w.storage.URL, r.Chain[n].Part(0)) }
	rewind := func(status string) (done Rewound, err error) {
		err = w.db.Write(t.Context(), session.Workspace, func(tx *store.Tx) error {
			row, err := tx.Session(session.ID)
			if err != nil {
				return err
			}
			row.Status = status
			if err = tx.PutSession(row); err == nil {
				done, err = Rewind(tx, session.ID)
			}
			return err
		})
		return done, err
	}
	refuses := func(status, want string) {
		t.Helper()
		if _, err := rewind(status); err == nil || !strings.Contains(err.Error(), want) {
			t.Fatalf("got %v, want %q", err, want)
		}
	}
	// without has a replica with no copy fail on a save.
	without := func(n int) *replica {
		t.Helper()
		must(t, os.Remove(path(n)))
		w.holder = w.replica()
		if err := w.holder.CheckOut(t.Context(), session, w.holder); !errors.Is(err, ErrDamaged) {
			t.Fatalf("got %v", err)
		}
		return w.holder
	}
	refuses(wire.Idle, "no damaged")
	second, err := os.ReadFile(path(1))
	must(t, err)
	without(1)
	must(t, os.WriteFile(path(1), second, 0o600))
	if b.take() || b.files()["f"] != "three" {
		t.Errorf("once it is put back: got %q, or a loss", b.files())
	}
	refuses(wire.Idle, "no damaged")
	must(t, b.checkIn())

	c := without(1)
	refuses(wire.Running, "running")
	if done, err := rewind(wire.Idle); err != nil || len(done.Keys) != 2 || !done.SavedAt.Equal(r.Chain[0].At) || done.SavedAt.IsZero() {
		t.Fatalf("got %v, %v", done, err)
	}
	refuses(wire.Idle, "no damaged")
	// The loss is told once, and what was given up does not come back from an old copy.
	for _, next := range []*replica{c, b} {
		if lost := next.take(); lost != (next == c) || next.files()["f"] != "one" {
			t.Errorf("got %q, and a loss: %v", next.files(), lost)
		}
		must(t, next.checkIn())
	}
	if count, _ := b.stored(); count != 1 {
		t.Errorf("got %d objects", count)
	}

	c = without(0)
	if done, err := rewind(wire.Idle); err != nil || !done.SavedAt.IsZero() || !c.take() || len(c.files()) > 0 {
		t.Errorf("with no save left: got %v, %v, %q, or no loss", done, err, c.files())
	}
}
