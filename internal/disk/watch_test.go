package disk

import (
	"os"
	"testing"
	"time"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func scanOf(dir string, since time.Time, step func()) *scan {
	time.Sleep(3 * tick)
	s := &scan{since: since, began: time.Now(), seen: map[[2]uint64]bool{}, step: step}
	s.tree(dir)
	return s
}

func TestBackdatedFileIsNotOld(t *testing.T) {
	dir, data := t.TempDir(), make([]byte, 1<<20)
	must(t, os.WriteFile(dir+"/old", data, 0o600))
	start := time.Now()
	time.Sleep(3 * tick)
	must(t, os.WriteFile(dir+"/new", data, 0o600))
	must(t, os.Chtimes(dir+"/new", time.Unix(1, 0), time.Unix(1, 0)))
	if s := scanOf(dir, start, func() {}); s.old>>20 != 1 || s.total>>20 != 2 || s.disturbed {
		t.Errorf("%d of %d bytes are old, disturbed: %v", s.old, s.total, s.disturbed)
	}
}

func TestScanNoticesWhatMovesOutOfItsWay(t *testing.T) {
	dir, steps := t.TempDir(), 0
	must(t, os.Mkdir(dir+"/0", 0o700))
	s := scanOf(dir, time.Now(), func() {
		if steps++; steps == 1 {
			must(t, os.Rename(dir+"/0", dir+"/1"))
		}
	})
	if !s.disturbed || !s.vanished {
		t.Errorf("a rename gave %+v", s)
	}

	// From the directory that comes second to the one that came first, no entry is missed.
	dir, steps = t.TempDir(), 0
	must(t, os.MkdirAll(dir+"/a", 0o700))
	must(t, os.MkdirAll(dir+"/b", 0o700))
	opened, err := os.Open(dir)
	must(t, err)
	defer opened.Close()
	order, err := opened.Readdirnames(0)
	must(t, err)
	must(t, os.WriteFile(dir+"/"+order[1]+"/f", nil, 0o600))
	s = scanOf(dir, time.Now(), func() {
		if steps++; steps == 2 {
			must(t, os.Rename(dir+"/"+order[1]+"/f", dir+"/"+order[0]+"/f"))
		}
	})
	if !s.disturbed || s.vanished {
		t.Errorf("a move gave %+v", s)
	}
}
