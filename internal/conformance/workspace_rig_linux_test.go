package conformance

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/backend/native"
	"github.com/paddock/paddock/internal/workspace"
)

// workbench is a workspace that a test drives through the package, with real git in
// real sandboxes.
type workbench struct {
	*workspace.Workspace
	w *world
	// files is where the host finds what the sandbox would see.
	files, state string
	said         *output
}

func (w *world) workbench(config workspace.Config) *workbench {
	w.t.Helper()
	b, err := w.tryWorkbench(config)
	must(w.t, err)
	return b
}

func (w *world) tryWorkbench(config workspace.Config) (*workbench, error) {
	state, err := os.MkdirTemp(w.root, "state")
	must(w.t, err)
	b := &workbench{w: w, files: w.dir, state: state, said: new(output)}
	config.Dir, config.Checkout, config.Environ = state, w.dir, w.env
	config.Backend = native.Backend{Guest: binDir + "/paddock"}
	config.Notify = func(message string) { _, _ = fmt.Fprintln(b.said, message) }
	b.Workspace = workspace.Open(config)
	layout, err := b.Prepare()
	if layout.Source != "" {
		b.files = layout.Source + strings.TrimPrefix(w.dir, layout.Path)
	}
	return b, err
}

func (w *world) cloned() *workbench {
	w.t.Helper()
	return w.workbench(workspace.Config{Mode: workspace.Git})
}

// edit runs a script where the sandbox would.
func (b *workbench) edit(script string) string {
	b.w.t.Helper()
	return b.w.host("cd '" + b.files + "'\n" + script)
}

func agreeToRisks([]workspace.Risk) error { return nil }

func (b *workbench) apply(paths ...string) {
	b.w.t.Helper()
	_, err := b.Apply(paths, agreeToRisks)
	must(b.w.t, err)
}

func (b *workbench) checkpoint() {
	b.w.t.Helper()
	_, err := b.Checkpoint("")
	must(b.w.t, err)
}

func (b *workbench) undo(name string) {
	b.w.t.Helper()
	_, err := b.Undo(name, nil)
	must(b.w.t, err)
}

// changed checks the paths that a diff lists.
func (b *workbench) changed(want ...string) {
	b.w.t.Helper()
	stats, err := b.Stats(nil)
	var got []string
	for _, s := range stats {
		got = append(got, s.Path)
	}
	if err != nil || !slices.Equal(got, want) {
		b.w.t.Fatalf("changed: %q (%v), want %q", got, err, want)
	}
}

func (b *workbench) unapplied(want bool, when string) {
	b.w.t.Helper()
	if got, err := b.Unapplied(); len(got) > 0 != want || err != nil {
		b.w.t.Fatalf("%s, unapplied is %v (%v)\n%s", when, got, err, b.said)
	}
}

// refused checks that err names each text.
func (w *world) refused(err error, texts ...string) {
	w.t.Helper()
	for _, text := range texts {
		if err == nil || !strings.Contains(err.Error(), text) {
			w.t.Fatalf("got %v, want an error with %q", err, text)
		}
	}
}

// fileTree maps each file and link to its kind ("f", "x" or "l") and content.
type fileTree map[string]string

func readFileTree(dir string) (fileTree, error) {
	tree := fileTree{}
	return tree, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Name() == ".git" && entry.IsDir() {
			return fs.SkipDir
		} else if err != nil || entry.IsDir() || entry.Name() == ".git" {
			return err
		}
		name := path[len(dir)+1:]
		if target, err := os.Readlink(path); err == nil {
			tree[name] = "l" + target
			return nil
		}
		data, err := os.ReadFile(path)
		if tree[name] = "f" + string(data); err == nil {
			if info, err := entry.Info(); err == nil && info.Mode()&0o100 != 0 {
				tree[name] = "x" + string(data)
			}
		}
		return err
	})
}

func (w *world) fileTree(dir string) fileTree {
	w.t.Helper()
	tree, err := readFileTree(dir)
	must(w.t, err)
	return tree
}

// differences describes how got is not want.
func (want fileTree) differences(got fileTree) (found string) {
	all := maps.Clone(want)
	maps.Copy(all, got)
	for name := range all {
		if got[name] != want[name] {
			found += fmt.Sprintf("%q is %.200q, want %.200q\n", name, got[name], want[name])
		}
	}
	return found
}

func (w *world) holdsTree(dir string, want fileTree) {
	w.t.Helper()
	if found := want.differences(w.fileTree(dir)); found != "" {
		w.t.Fatal(found)
	}
}
