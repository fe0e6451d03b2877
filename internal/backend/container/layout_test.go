package container

import (
	"encoding/csv"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/paddock/paddock/internal/plan"
	"github.com/paddock/paddock/internal/seeded"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// tree makes files in a new directory. "a -> b" is a link.
func tree(t *testing.T, names ...string) string {
	root, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	for _, name := range names {
		name, target, isLink := strings.Cut(name, " -> ")
		path := filepath.Join(root, name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		if isLink {
			must(t, os.Symlink(target, path))
		} else {
			must(t, os.WriteFile(path, nil, 0o644))
		}
	}
	return root
}

func layOut(t *testing.T, p plan.Plan) (*layout, error) {
	s, err := makeStage(t.TempDir(), record{})
	must(t, err)
	l := newLayout(s, false)
	t.Cleanup(func() {
		l.close()
		must(t, s.remove())
	})
	return l, l.fill(p, tree(t, "guest")+"/guest", nil)
}

// describe lists the mounts that are not in every sandbox.
func describe(l *layout) string {
	var words []string
	for _, path := range l.paths() {
		switch m := l.mounts[path]; {
		case strings.HasPrefix(path, plan.RunDir), path == "/dev/shm":
		case m.sealed:
			words = append(words, path+":hidden")
		case m.writable:
			words = append(words, path+":rw")
		default:
			words = append(words, path+":ro")
		}
	}
	return strings.Join(words, " ")
}

func TestCoversBecomeOneMountAtEachPath(t *testing.T) {
	root := tree(t, "a/in/f", "b/in/f", "c/f")
	l, err := layOut(t, plan.Plan{
		Mounts: []plan.Mount{
			{Path: "/w", Source: root, Writable: true},
			{Path: "/w/a/in", Source: root + "/c", Writable: true},
			{Path: "/w/b/in", Source: root + "/c", Writable: true},
			{Kind: plan.Symlink, Path: "/link", Source: "w/c"},
		},
		Covers: []plan.Cover{
			{Kind: plan.Pin, Path: "/w/c"}, {Kind: plan.ReadOnly, Path: "/w/a"}, {Kind: plan.Hide, Path: "/w/b"},
			{Kind: plan.Hide, Path: "/w/b/in/f"}, {Kind: plan.Hide, Path: "/w/c/f"}, {Kind: plan.Hide, Path: "/w/missing"},
		},
	})
	must(t, err)
	if got, want := describe(l), "/link:rw /link/f:hidden /w:rw /w/a:ro /w/a/in:ro /w/b:hidden /w/c:rw /w/c/f:hidden"; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestMountPointsAreMadeOnlyInPrivateDirectories(t *testing.T) {
	outside := tree(t)
	for _, isPrivate := range []bool{true, false} {
		root := tree(t, "planted -> "+outside)
		for _, path := range []string{"/new/file", "/planted/file"} {
			_, err := layOut(t, plan.Plan{Mounts: []plan.Mount{
				{Path: "/h", Source: root, Writable: true, Private: isPrivate}, {Kind: plan.File, Path: "/h" + path},
			}})
			if _, statErr := os.Lstat(root + path); (err == nil) != isPrivate || (statErr == nil) != isPrivate {
				t.Errorf("%s, private %v: %v, %v", path, isPrivate, err, statErr)
			}
		}
	}
	if made, _ := os.ReadDir(outside); len(made) > 0 {
		t.Errorf("followed the link, and made %v", made)
	}
}

func TestCheckFailsOnlyForACoverThatIsNotInPlace(t *testing.T) {
	covers := []plan.Cover{{Kind: plan.ReadOnly, Path: "/w/dir"}, {Kind: plan.Replace, Path: "/w/env"}, {Kind: plan.Hide, Path: "/w/later"}}
	for name, c := range map[string]struct {
		change func(root string) error
		more   plan.Cover
		want   string
	}{
		"written":  {change: func(root string) error { return os.WriteFile(root+"/env", []byte("x"), 0) }},
		"removed":  {change: func(root string) error { return os.Remove(root + "/env") }},
		"replaced": {change: func(root string) error { return os.Rename(root+"/other", root+"/env") }, want: "/w/env was replaced"},
		"appeared": {change: func(root string) error { return os.Rename(root+"/other", root+"/later") }, want: "/w/later needs"},
		"met":      {more: plan.Cover{Kind: plan.ReadOnly, Path: "/w/dir/file"}},
		"stronger": {more: plan.Cover{Kind: plan.Hide, Path: "/w/dir/file"}, want: "/w/dir/file needs"},
	} {
		root := tree(t, "dir/file", "env", "other")
		l, err := layOut(t, plan.Plan{Mounts: []plan.Mount{{Path: "/w", Source: root, Writable: true}}, Covers: covers})
		must(t, err)
		now := slices.Clone(covers)
		if c.change != nil {
			must(t, c.change(root))
		} else {
			now = append(now, c.more)
		}
		if err := l.check(now, nil); (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
}

func TestPathStaysOneFieldOrIsRefused(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		path := "/" + strings.Join(rapid.SliceOf(rapid.SampledFrom([]string{"a", ",", `"`, "=", ":", " ", "\n", "\r", "\xff", "é"})).Draw(t, "path"), "")
		arg, err := mountArg(docker, path, mount{source: path})
		if err != nil {
			if utf8.ValidString(path) && !strings.Contains(path, "\r") && strings.TrimSpace(path) == path {
				t.Fatal(err)
			}
			return
		}
		fields, err := csv.NewReader(strings.NewReader(strings.TrimPrefix(arg, "--mount="))).Read()
		if !slices.Equal(fields, []string{"type=bind", "source=" + path, "target=" + path, "readonly"}) {
			t.Fatalf("an engine reads %q (%v)", fields, err)
		}
	})
}

func TestEngineIsToldByItsClient(t *testing.T) {
	for version, want := range map[string]string{
		"Client:       Podman Engine\nVersion:      4.3.1\n":                podman,
		"Client:\n Version: 28.2.2\n\nServer: linux/amd64\n Podman Engine:": docker,
		"Client: Docker Engine - Community\n":                               docker,
	} {
		if got, sure := kindOf(version); got != want || !sure {
			t.Errorf("%q: got %s (%v), want %s", version, got, sure, want)
		}
	}
	if _, sure := kindOf(""); sure {
		t.Error("an engine that says nothing would be remembered")
	}
}
