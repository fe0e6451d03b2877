package files

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/paddock/paddock/internal/tools/spec"
)

func editing(name, old, fresh string) args {
	return args{"file_path": name, "old_string": old, "new_string": fresh}
}

func TestEditLeavesOtherBytes(t *testing.T) {
	w := newTree(t)
	for _, c := range [][4]string{
		{bom + "a\t\xe9\xff b", "b", "c", bom + "a\t\xe9\xff c"},
		{"a\r\nb\r\nc\r\n", "a\nb", "x\ny\nz", "x\r\ny\r\nz\r\nc\r\n"},
		{"a\r\nb", "b", "b\nc", "a\r\nb\r\nc"},
		{"a\r\nb\r\n", "a", "a\r\nx", "a\r\nx\r\nb\r\n"},
		{"a\r\nb\r\n", "\nb", "", "a\r\n"},
		{"a\r\nb\nc\r\n", "a\nb\nc", "a\nB\nc", "a\r\nB\nc\r\n"},
		{"a\r\nb\n", "b", "b\nc", "a\r\nb\nc\n"},
		{"a\r\r\nb\rc", "c", "d", "a\r\r\nb\rd"},
		{"a\r\nb\r\n", "\r\n", "\n", "a\nb\n"},
		{"x\r\nx\nx", "x", "y\nz", "y\r\nz\r\ny\nz\ny\nz"},
	} {
		w.put("f", c[0])
		a := editing("f", c[1], c[2])
		a["replace_all"] = true
		w.says("edit", a, spec.Success, "edited f")
		w.holds("f", c[3])
	}
}

func TestEditRefuses(t *testing.T) {
	const content = "x\n\tone\nx\naaa\n"
	w := newTree(t, "f", content, "empty", "", "mac", "a\rb\r", "many", strings.Repeat("x", 1<<16))
	w.says("edit", editing("f", "x", "y"), spec.Error, "2 matches in f, on lines 1, 3")
	w.says("edit", editing("f", "aa", "y"), spec.Error, "2 matches")
	w.says("edit", editing("f", "  one", "y"), spec.Error, "(0 matches)\nits first line is on line 2")
	w.says("edit", editing("f", "x", "x"), spec.Rejected, "the same")
	w.says("edit", editing("f", "", "x"), spec.Rejected, "old_string")
	w.says("edit", editing("empty", "x", "y"), spec.Error, "is empty")
	w.says("edit", editing("mac", "a\nb", "y"), spec.Error, "CR alone")
	w.says("edit", editing("none", "x", "y"), spec.Error, "no such file")
	w.says("edit", args{"file_path": "many", "old_string": "x", "new_string": strings.Repeat("y", 1<<16), "replace_all": true}, spec.Error, "larger than")
	w.holds("f", content)
}

func TestWriteReplacesTheTargetWhole(t *testing.T) {
	w := newTree(t)
	must(t, os.Symlink("a/b/f", w.path("link")))
	w.gives("write", args{"file_path": "link", "content": "old"}, "created a/b/f (3 bytes)")
	must(t, os.Chmod(w.path("a/b/f"), 0o751))
	must(t, os.Link(w.path("a/b/f"), w.path("earlier")))
	w.gives("write", args{"file_path": "link", "content": ""}, "replaced a/b/f (0 bytes)")
	w.holds("a/b/f", "")
	w.holds("earlier", "old")
	w.gives("ls", args{"path": "a/b"}, "f")
	w.says("ls", nil, spec.Success, "link -> a/b/f")
	if info, err := os.Stat(w.path("link")); err != nil || info.Mode() != 0o751 {
		t.Errorf("got %v (%v)", info, err)
	}
}

func TestConcurrentEditsLoseNothing(t *testing.T) {
	w := newTree(t, "f", "end")
	var all sync.WaitGroup
	for i := range 32 {
		all.Go(func() { w.says("edit", editing("f", "end", fmt.Sprintf("%d\nend", i)), spec.Success, "edited") })
	}
	all.Wait()
	w.gives("grep", args{"pattern": `^\d+$`, "output_mode": modeCount}, "f:32")
}
