package output

import (
	"os"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/paddock/paddock/internal/seeded"
)

func small(t *testing.T, dir string, perFile, allowance int64) *Store {
	t.Helper()
	s, err := Open(dir)
	if err != nil {
		t.Fatal(err)
	}
	s.perFile, s.allowance = perFile, allowance
	return s
}

func TestHeadAndTailHoweverItIsSplit(t *testing.T) {
	s := small(t, t.TempDir(), maxFile, maxTotal)
	seeded.Check(t, func(t *rapid.T) {
		whole, limit := rapid.String().Draw(t, "output"), rapid.IntRange(1, 20).Draw(t, "limit")
		c := s.Capture(1, limit)
		for rest := []byte(whole); len(rest) > 0; {
			n, _ := c.Write(rest[:rapid.IntRange(1, len(rest)).Draw(t, "size")])
			rest = rest[n:]
		}
		c.Close()
		text, cut, _ := c.Text()
		runes := []rune(whole)
		if len(runes) <= limit {
			if text != whole || cut != 0 {
				t.Fatalf("got %q, with %d cut", text, cut)
			}
			return
		}
		head, tail := string(runes[:limit/2]), string(runes[limit/2+int(cut):])
		if int(cut) != len(runes)-limit || !strings.HasPrefix(text, head+"\n[") || !strings.HasSuffix(text, "]\n"+tail) {
			t.Fatalf("got %q, with %d cut", text, cut)
		}
		if stored := Read(s.dir, 1, 0, 0, len(runes)); stored.Text != whole {
			t.Fatalf("the file holds %q", stored.Text)
		}
	})
}

func TestPagesKeepTheStartAndTheEnd(t *testing.T) {
	s := small(t, t.TempDir(), 1<<20, maxTotal)
	c := s.Capture(1, 0)
	for range 3000 {
		_, _ = c.Write([]byte(strings.Repeat("€", 333)))
	}
	_, _ = c.Write([]byte("end"))
	total, _ := c.Progress()
	check := func(read func(offset int64, limit int) Page) {
		var text string
		var skipped int64
		for p := (Page{}); p.NextOffset < total; {
			p = read(p.NextOffset, 100_000)
			text, skipped = text+p.Text, skipped+p.Skipped
		}
		if skipped == 0 || int64(len(text))+skipped != total || strings.TrimLeft(text, "€") != "end" {
			t.Errorf("read %d and skipped %d of %d bytes", len(text), skipped, total)
		}
		if p := read(total+5, 10); p != (Page{NextOffset: total, Total: total}) {
			t.Errorf("past the end: %+v", p)
		}
	}
	check(c.Page)
	c.Close()
	check(func(offset int64, limit int) Page { return Read(s.dir, 1, total, offset, limit) })
}

func TestTheOldestAreEvictedAlsoAfterARestart(t *testing.T) {
	dir := t.TempDir()
	for id := range int64(12) {
		c := small(t, dir, 100, 250).Capture(id, 0)
		_, _ = c.Write(make([]byte, 100))
		c.Close()
	}
	if left, _ := os.ReadDir(dir); len(left) != 2 || left[0].Name() != "10.txt" || left[1].Name() != "11.txt" {
		t.Errorf("left %v", left)
	}
}
