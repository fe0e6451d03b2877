package files

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/paddock/paddock/internal/seeded"
	"github.com/paddock/paddock/internal/tools/spec"
)

func TestGrep(t *testing.T) {
	w := newTree(t, "a.go", bom+"hit\r\n2\n3\n4\n5\nhit\nhit\n8\n9", ".dot", "HIT", "d/b.txt", "hit\n", "bin", "hit\x00", ".git/x", "hit",
		".gitignore", "out/\n", "out/c", "hit")
	must(t, os.Symlink("d", w.path("link")))
	must(t, os.Symlink("a.go", w.path("link.go")))
	w.gives("grep", args{"pattern": "^hit$"}, "a.go:1:hit\na.go:6:hit\na.go:7:hit\nd/b.txt:1:hit")
	w.gives("grep", args{"pattern": "hit", "context": 1, "glob": "*.go"}, "a.go:1:hit\na.go-2-2\n--\na.go-5-5\na.go:6:hit\na.go:7:hit\na.go-8-8")
	w.gives("grep", args{"pattern": "hit", "case_insensitive": true, "output_mode": modeCount}, ".dot:1\na.go:3\nd/b.txt:1")
	w.gives("grep", args{"pattern": "hit", "glob": "!*.go"}, "d/b.txt:1:hit")
	w.gives("grep", args{"pattern": "hit", "glob": "d/**", "path": "d"}, "d/b.txt:1:hit")
	w.gives("grep", args{"pattern": "hit", "path": "out"}, "out/c:1:hit")
	w.gives("grep", args{"pattern": "hit", "offset": 1, "limit": 1}, "a.go:6:hit\n[more matches follow; continue with offset=2]")
	w.gives("grep", args{"pattern": "miss"}, "no matches")
	w.says("grep", args{"pattern": "hit", "offset": 9}, spec.Success, "(4 in all)")
	w.says("grep", args{"pattern": "hit", "path": "bin"}, spec.Error, "binary")
}

func TestGrepAcrossBuffers(t *testing.T) {
	w := newTree(t)
	for size := bufferSize - 8; size <= bufferSize+1; size++ {
		w.put("long", strings.Repeat("x", size)+"needle\r\nneedle")
		w.put("short", strings.Repeat("\n", size)+"needle\r\nneedle")
		w.gives("grep", args{"pattern": "needle", "output_mode": modeCount}, "long:2\nshort:2")
		w.gives("grep", args{"pattern": "^x*NEEDLE$", "case_insensitive": true, "output_mode": modeCount}, "long:2\nshort:2")
	}
}

func TestShortcutsAgreeWithTheRegularExpression(t *testing.T) {
	joined := func(most int, pieces ...string) *rapid.Generator[string] {
		return rapid.Map(rapid.SliceOfN(rapid.SampledFrom(pieces), 1, most), func(s []string) string { return strings.Join(s, "") })
	}
	seeded.Check(t, func(t *rapid.T) {
		pattern := joined(5, "a", "ab", "Z", "k", "s", "é", "\uFFFD", `\r`, "|", "b?", "(ab|Zk)", "(?i:a)", "a+", "(ab){0,2}", ".", "^", "$", "@").Draw(t, "pattern")
		text := joined(60, "a", "A", "b", "ab", "z", "Z", "k", "\u212a", "ſ", "é", "É", "\xff", "\n", "\r\n", "\r", "@", "`").Draw(t, "text")
		if rapid.Bool().Draw(t, "fold") {
			pattern = "(?i)" + pattern
		}
		m, err := newMatcher(pattern, false)
		if err != nil {
			t.Fatal(err)
		}
		re, want := regexp.MustCompile(pattern), 0
		var scratch []byte
		for l := range strings.Lines(strings.ReplaceAll(text, "\r\n", "\n")) {
			l = strings.TrimSuffix(l, "\n")
			if re.MatchString(l) {
				want++
			}
			if found := m.find(nil, line{head: []byte(l)}, &scratch) >= 0; found != re.MatchString(l) {
				t.Fatalf("%q: found is %v", l, found)
			}
		}
		if got := m.count([]byte(text), 1000, &scratch); got != want {
			t.Fatalf("counted %d, want %d", got, want)
		}
	})
}

func TestGlobGivesTheNewestFirst(t *testing.T) {
	w := newTree(t)
	for i, name := range []string{"b.go", "d/e/.c.go", "a.go", "d/x.txt"} {
		w.put(name, "")
		must(t, os.Chtimes(w.path(name), time.Time{}, time.Unix(int64(1000+i), 0)))
	}
	w.gives("glob", args{"pattern": "**/*.go"}, "a.go\nd/e/.c.go\nb.go")
	w.gives("glob", args{"pattern": "./*.{go,txt}"}, "a.go\nb.go")
	w.gives("glob", args{"pattern": "*/*", "path": "d"}, "d/e/.c.go")
	w.gives("glob", args{"pattern": w.dir + "/d/*", "path": "elsewhere"}, "d/x.txt")
	w.says("glob", args{"pattern": "*.txt"}, spec.Success, "**/")
}

func TestPagesAddUpToTheWhole(t *testing.T) {
	w := newTree(t)
	for i := range 150 {
		w.put(fmt.Sprintf("d%d/file%d", i%2, i), "x\n")
	}
	for tool, a := range map[string]args{"ls": {"path": "d0"}, "glob": {"pattern": "**"}, "grep": {"pattern": "x"}} {
		whole := w.call(tool, a).Text
		var pages []string
		for a["max_output_chars"], a["limit"] = 400, 17; a["offset"] != int64(0); {
			reply := w.call(tool, a)
			text, _, _ := strings.Cut(reply.Text, "\n[more")
			pages, a["offset"] = append(pages, text), reply.NextOffset
		}
		if got := strings.Join(pages, "\n"); got != whole || len(pages) < 4 {
			t.Errorf("%s: %d pages hold %q, want %q", tool, len(pages), got, whole)
		}
	}
}
