package saves

import (
	"errors"
	"testing"

	"github.com/paddock/paddock/internal/server/objects/objectstest"
)

func TestOnlyTheWorkingCopyIsSavedAgain(t *testing.T) {
	t.Parallel()
	w := newWorld(t, objectstest.Directory(t))
	a, b := w.replica(), w.replica()
	resave := func(stranded int, want error) {
		t.Helper()
		refs, err := a.Stranded(t.Context())
		if must(t, err); len(refs) != stranded {
			t.Errorf("stranded: %v", refs)
		}
		if err := a.Resave(t.Context(), session, a); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
	a.take()
	a.edit("f", "first")
	a.afterPut = func() error { return errDown }
	resave(0, nil) // its sandbox has it
	_ = a.checkIn()
	resave(1, errDown)
	a.afterPut = func() error { return nil }
	resave(1, nil)
	resave(0, nil)
	if b.take() || b.files()["f"] != "first" {
		t.Errorf("got %q, or a loss", b.files())
	}
	must(t, b.checkIn())

	a.take()
	a.edit("f", "given up")
	a.open(a.config) // it is killed, and starts again
	b.take()
	w.holder = a
	resave(0, nil)
	if c := w.replica(); c.view() != nil || c.files()["f"] != "first" {
		t.Errorf("got %q", c.files())
	}
}
