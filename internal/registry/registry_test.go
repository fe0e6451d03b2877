package registry

import (
	"errors"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/paddock/paddock/internal/state"
)

func claim(t *testing.T, r Registry, name string) *Claim {
	t.Helper()
	c, err := r.Claim(name)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Release)
	return c
}

func TestOneClaimWinsWhileOthersLook(t *testing.T) {
	r := Open(state.Dirs{State: t.TempDir()})
	first := claim(t, r, "box")
	if first.Release(); first.Running() {
		t.Fatal("runs after its release")
	}
	var won atomic.Int32
	var all sync.WaitGroup
	for range 50 {
		all.Go(func() { first.Running() })
		all.Go(func() {
			if c, err := r.Claim("box"); err == nil {
				won.Add(1)
				t.Cleanup(c.Release)
			} else if !errors.Is(err, ErrRunning) {
				t.Error(err)
			}
		})
	}
	if all.Wait(); won.Load() != 1 || !first.Running() {
		t.Errorf("%d claims won", won.Load())
	}
}

func TestNamesStayInsideTheRegistry(t *testing.T) {
	r := Open(state.Dirs{State: t.TempDir()})
	for _, name := range []string{"", ".", "..", "../x", "a/b", "-x", "a b", "é", "a\x00"} {
		if _, err := r.Claim(name); err == nil {
			t.Errorf("claimed %q", name)
		}
	}
	claim(t, r, "A1._-z")
	if _, err := r.Find("other"); !errors.Is(err, ErrNotFound) {
		t.Errorf("got %v", err)
	}
}

func TestTrimRemovesOnlyOldEndedUnnamedRuns(t *testing.T) {
	r := Open(state.Dirs{State: t.TempDir()})
	running, named, ended := claim(t, r, NewName()), claim(t, r, "run-mine"), claim(t, r, NewName())
	named.Release()
	ended.Release()
	for _, c := range []*Claim{running, named, ended} {
		if err := os.Chtimes(c.Dir, time.Time{}, time.Unix(1, 0)); err != nil {
			t.Fatal(err)
		}
	}
	for range 2 * keptRuns {
		claim(t, r, NewName()).Release()
	}
	r.Trim()
	for c, kept := range map[*Claim]bool{running: true, named: true, ended: false} {
		if _, err := r.Find(c.Name); (err == nil) != kept {
			t.Errorf("%s: %v, want kept=%t", c.Name, err, kept)
		}
	}
	if entries, _ := r.List(); len(entries) != keptRuns+2 {
		t.Errorf("%d are left", len(entries))
	}
}
