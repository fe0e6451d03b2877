package files

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/tools/spec"
)

type args = map[string]any

// tree is a workspace to call tools in.
type tree struct {
	t      *testing.T
	dir    string
	hidden []string
}

// newTree takes pairs of a name and a content.
func newTree(t *testing.T, files ...string) *tree {
	w := &tree{t: t, dir: followLinks(t.TempDir())}
	for i := 0; i < len(files); i += 2 {
		w.put(files[i], files[i+1])
	}
	return w
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (w *tree) path(name string) string { return filepath.Join(w.dir, name) }

func (w *tree) put(name, content string) {
	w.t.Helper()
	must(w.t, os.MkdirAll(filepath.Dir(w.path(name)), 0o755))
	must(w.t, os.WriteFile(w.path(name), []byte(content), 0o644))
}

func (w *tree) holds(name, want string) {
	w.t.Helper()
	if got, err := os.ReadFile(w.path(name)); err != nil || string(got) != want {
		w.t.Errorf("%s holds %q (%v), want %q", name, got, err, want)
	}
}

func (w *tree) call(tool string, a args) Reply {
	raw, _ := json.Marshal(a)
	return serve(Request{Tool: tool, Args: raw, Hidden: w.hidden}, w.dir)
}

func (w *tree) gives(tool string, a args, want string) Reply {
	w.t.Helper()
	reply := w.call(tool, a)
	if reply.State != spec.Success || reply.Text != want {
		w.t.Errorf("%s %.200v: got %s %.2000q, want %.2000q", tool, a, reply.State, reply.Text, want)
	}
	return reply
}

func (w *tree) says(tool string, a args, state spec.State, part string) Reply {
	w.t.Helper()
	reply := w.call(tool, a)
	if reply.State != state || !strings.Contains(reply.Text, part) {
		w.t.Errorf("%s %.200v: got %s %.2000q, want %s with %q", tool, a, reply.State, reply.Text, state, part)
	}
	return reply
}
