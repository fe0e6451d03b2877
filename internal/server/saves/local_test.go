package saves

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/paddock/paddock/internal/server/objects/objectstest"
	"github.com/paddock/paddock/internal/server/store"
)

func TestAKillBeforeTheSandboxStartsIsNoLoss(t *testing.T) {
	t.Parallel()
	w := newWorld(t, objectstest.Directory(t))
	a, b := w.replica(), w.replica()
	a.take()
	a.edit("f", "saved")
	must(t, a.checkIn())

	w.holder = b
	w.write(func(tx *store.Tx) error { return b.Mark(tx, session.ID) })
	if b.open(b.config); b.take() || b.files()["f"] != "saved" {
		t.Fatalf("got %q, or word of a loss", b.files())
	}

	// Once a sandbox has had the copy, only the copy will do.
	b.edit("f", "late")
	must(t, os.RemoveAll(b.dir()))
	if b.open(b.config); !b.take() || b.files()["f"] != "saved" {
		t.Fatalf("got %q, or no word of the loss", b.files())
	}
	must(t, b.checkIn())

	w.holder = a
	w.write(func(tx *store.Tx) error { return a.Mark(tx, session.ID) })
	must(t, a.save())
	must(t, a.Tidy(t.Context(), time.Now().Add(2*mostStay)))
	if left, _ := filepath.Glob(a.dir() + "*"); len(left) > 0 {
		t.Errorf("left behind: %q", left)
	}
}

func TestALabelIsNeverWrittenInPlace(t *testing.T) {
	t.Parallel()
	a := newWorld(t, objectstest.Directory(t)).replica()
	a.take()
	a.edit("f", "unsaved")
	must(t, os.Link(a.dir()+labelFile, a.dir()+".before"))
	a.take()
	before, err := os.Stat(a.dir() + ".before")
	must(t, err)
	after, err := os.Stat(a.dir() + labelFile)
	if must(t, err); os.SameFile(before, after) {
		t.Error("a kill could have left it empty")
	}

	// What a kill leaves now.
	must(t, os.WriteFile(a.dir()+draftFile, nil, 0o600))
	if a.open(a.config); a.take() || a.files()["f"] != "unsaved" {
		t.Errorf("got %q, or word of a loss", a.files())
	}
}
