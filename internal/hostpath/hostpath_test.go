package hostpath

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
)

// tree makes files, and links where a target is given.
func tree(t *testing.T, entries map[string]string) string {
	t.Helper()
	root, err := filepath.EvalSymlinks(t.TempDir())
	root += "/w[o]rk {a,b}*"
	for name, target := range entries {
		path := filepath.Join(root, name)
		if err == nil {
			err = os.MkdirAll(filepath.Dir(path), 0o755)
		}
		if err == nil && target == "" {
			err = os.WriteFile(path, []byte(name), 0o644)
		} else if err == nil {
			err = os.Symlink(target, path)
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	return root
}

func TestResolve(t *testing.T) {
	root := tree(t, map[string]string{"a/b/f": "", "a/g": "", "l": "a/b", "m": "l/../g", "gone": "x/y", "loop": "loop"})
	var r Resolver
	for _, c := range []struct {
		path, want string
		links      int
		exists     bool
	}{{"l/f", "a/b/f", 1, true}, {"m", "a/g", 2, true}, {"gone/z", "x/y/z", 1, false}, {"a/g/h", "a/g/h", 0, false}} {
		got, err := r.Resolve(root + "/" + c.path)
		if err != nil || got.Path != root+"/"+c.want || len(got.Links) != c.links || got.Exists != c.exists {
			t.Errorf("%s: %+v, %v", c.path, got, err)
		}
	}
	if _, err := r.Resolve(root + "/loop"); err == nil {
		t.Error("a loop resolved")
	}
}

func TestExpand(t *testing.T) {
	root := tree(t, map[string]string{
		"[id]": "", "i": "", "$cash": "", "d/a.pem": "", "d/.b.pem": "", "d/e/c.pem": "", "l": "d", "odd/\xff/k": "",
	})
	e := Expander{Resolver: new(Resolver), Base: root, Home: root + "/d", Getenv: func(name string) string {
		return map[string]string{"DIR": root + "/d"}[name]
	}}
	for rule, want := range map[string][]string{
		"[id]": {"[id]"}, "[hi]": {"i"}, "$cash": {"$cash"}, "~/a.pem": {"d/a.pem"}, "${DIR}/e": {"d/e"},
		"$DIR/*.pem": {"d/.b.pem", "d/a.pem"}, "**/c.pem": {"d/e/c.pem"}, "*/a.pem": {"d/a.pem", "l/a.pem"},
		"d/**": {"d"}, "{i,d/e}": {"d/e", "i"}, "odd/*/k": {"odd/\xff/k"}, "missing": nil, "[": nil, "i/*": nil,
	} {
		for i := range want {
			want[i] = root + "/" + want[i]
		}
		if got, err := e.First(rule); err != nil || !slices.Equal(got.Paths, want) {
			t.Errorf("%s: got %q, %v; want %q", rule, got.Paths, err, want)
		}
	}
	if _, err := e.First("$UNSET/x"); err == nil {
		t.Error("an unset variable expanded")
	}
}

func TestLockedDirectoryIsAnError(t *testing.T) {
	root := tree(t, map[string]string{"d/a.pem": ""})
	if err := os.Chmod(root+"/d", 0); err != nil {
		t.Fatal(err)
	}
	defer func() { _ = os.Chmod(root+"/d", 0o755) }()
	e := Expander{Resolver: new(Resolver), Base: root}
	for _, rule := range []string{"d/a.pem", "d/*.pem", "**/*.pem"} {
		// Root looks past the mode, and finds the file.
		if got, err := e.Every(rule); err == nil && len(got.Paths) == 0 {
			t.Errorf("%s matches nothing, without an error", rule)
		}
	}
}

func TestReadFile(t *testing.T) {
	root := tree(t, map[string]string{"d/f": "", "l": "d"})
	if data, err := ReadFile(root+"/d/f", 3); err != nil || string(data) != "d/f" {
		t.Fatalf("got %q, %v", data, err)
	}
	for name, limit := range map[string]int64{"l/f": 3, "d/f": 2, "d": 3} {
		if _, err := ReadFile(root+"/"+name, limit); err == nil {
			t.Errorf("read %s with a limit of %d", name, limit)
		}
	}
}
