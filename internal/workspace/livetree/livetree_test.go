package livetree

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestMakeReplacesOnlyWhatItExpects(t *testing.T) {
	dir, _ := filepath.EvalSymlinks(t.TempDir())
	if err := errors.Join(os.Mkdir(dir+"/real", 0o755), os.Symlink("real", dir+"/link"), os.WriteFile(dir+"/real/mine", []byte("mine"), 0o600)); err != nil {
		t.Fatal(err)
	}
	tree, err := Open(dir)
	if err != nil {
		t.Fatal(err)
	}
	defer tree.Close()
	file := func(content string) Entry {
		id, _ := copyBlob(io.Discard, strings.NewReader(content), int64(len(content)))
		return Entry{File, id}
	}
	content := func(string) (io.Reader, int64, error) { return strings.NewReader("new"), 3, nil }
	for why, c := range map[string]Change{
		"through a link":         {"link/mine", file("mine"), file("new")},
		"added through a link":   {"link/other", Entry{}, file("new")},
		"over another content":   {"real/mine", file("old"), file("new")},
		"over an unknown file":   {"real/mine", Entry{}, file("new")},
		"removing other content": {"real/mine", file("old"), Entry{}},
		"over a full directory":  {"real", Entry{}, file("new")},
		"with damaged content":   {"real/mine", file("mine"), file("odd")},
		"into a repository":      {"real/.GIT/config", Entry{}, file("new")},
	} {
		err := tree.Make(c, "temp", content)
		data, _ := os.ReadFile(dir + "/real/mine")
		if names, _ := tree.list("real"); err == nil || string(data) != "mine" || len(names) != 1 {
			t.Fatalf("%s: got %v, and left %q in %q", why, err, data, names)
		}
	}
	err = tree.Make(Change{"real/mine", file("mine"), file("new")}, "temp", content)
	data, _ := os.ReadFile(dir + "/real/mine")
	if info, _ := os.Stat(dir + "/real/mine"); err != nil || string(data) != "new" || info.Mode() != 0o600 {
		t.Fatalf("got %v, and left %q with mode %v", err, data, info.Mode())
	}
}
