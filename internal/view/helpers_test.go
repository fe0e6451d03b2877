package view

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/hostpath"
	"github.com/paddock/paddock/internal/plan"
	"github.com/paddock/paddock/internal/policy"
)

// host is a made-up machine: a home, with a workspace in it.
type host struct {
	t                     testing.TB
	root, home, workspace string
	config                Config
	notices               []string
}

func newHost(t testing.TB) *host {
	root, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	h := &host{t: t, root: root, home: root + "/home", workspace: root + "/home/[p]roject é"}
	must(t, os.MkdirAll(h.workspace, 0o755))
	h.config = Config{
		Policy: policy.Default(), Workspace: h.workspace, Name: "test",
		Environ: []string{"HOME=" + h.home, "PATH=/usr/bin:/bin"},
		Notify:  func(message string) { h.notices = append(h.notices, message) },
	}
	return h
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// path takes "~/" as the home, and a relative path as in the workspace.
func (h *host) path(name string) string {
	if rest, ok := strings.CutPrefix(name, "~"); ok {
		return filepath.Join(h.home, rest)
	}
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(h.workspace, name)
}

func (h *host) write(name, content string) {
	must(h.t, os.MkdirAll(filepath.Dir(h.path(name)), 0o755))
	must(h.t, os.WriteFile(h.path(name), []byte(content), 0o755))
}

func (h *host) touch(names ...string) {
	for _, name := range names {
		h.write(name, "x")
	}
}

func (h *host) link(name, target string) {
	must(h.t, os.MkdirAll(filepath.Dir(h.path(name)), 0o755))
	must(h.t, os.Symlink(h.path(target), h.path(name)))
}

func (h *host) setenv(entries ...string) {
	h.config.Environ = slices.Concat(entries, h.config.Environ)
}

func (h *host) setPath(dirs ...string) {
	for i, dir := range dirs {
		dirs[i] = h.path(dir)
	}
	h.setenv("PATH=" + strings.Join(dirs, ":"))
}

// policy replaces the policy.
func (h *host) policy(toml string) {
	h.t.Helper()
	layer, err := policy.Parse([]byte(toml), "policy", "team.toml")
	must(h.t, err)
	h.config.Policy = policy.Merge(policy.Default(), layer)
}

func (h *host) build() *View {
	h.t.Helper()
	h.notices = nil
	v, err := Build(h.config)
	must(h.t, err)
	h.t.Cleanup(func() { v.Close() })
	for _, mount := range v.Plan.Mounts {
		if mount.Kind != plan.Bind {
			continue
		}
		if resolved, err := filepath.EvalSymlinks(mount.Source); err != nil || resolved != mount.Source {
			h.t.Errorf("the source %s resolves to %q, %v", mount.Source, resolved, err)
		}
	}
	return v
}

func (h *host) refuses(want ...string) {
	h.t.Helper()
	v, err := Build(h.config)
	if err == nil {
		v.Close()
		h.t.Fatalf("Build succeeded, want an error with %q", want)
	}
	for _, part := range append(want, "\n") {
		if !strings.Contains(err.Error(), part) {
			h.t.Errorf("error %q lacks %q", err, part)
		}
	}
}

func (h *host) noticed(want string) bool {
	return slices.ContainsFunc(h.notices, func(notice string) bool { return strings.Contains(notice, want) })
}

// What a command can do with a file of the host's.
const (
	none  = "nothing"
	read  = "read"
	write = "write"
)

// expect reads the plan as a back end would, apart from the code under test.
func (h *host) expect(v *View, want string, names ...string) {
	h.t.Helper()
	for _, name := range names {
		path, got := h.path(name), none
		for _, mount := range v.Plan.Mounts {
			switch {
			case !hostpath.Within(path, mount.Path):
			case mount.Kind != plan.Bind || mount.Private:
				got = none
			case mount.Writable:
				got = write
			default:
				got = read
			}
		}
		for _, cover := range v.Plan.Covers {
			switch {
			case !hostpath.Within(path, cover.Path):
			case cover.Kind == plan.Hide || cover.Kind == plan.Replace:
				got = none
			case cover.Kind == plan.ReadOnly && got == write:
				got = read
			}
		}
		if got != want {
			h.t.Errorf("%s: a command can %s, want %s", name, got, want)
		}
	}
}

func mountAt(v *View, path string) plan.Mount {
	for _, mount := range v.Plan.Mounts {
		if mount.Path == path {
			return mount
		}
	}
	return plan.Mount{}
}

func expectEnv(t *testing.T, v *View, want map[string]string) {
	t.Helper()
	for name, value := range want {
		if got := getenv(v, name); got != value {
			t.Errorf("%s is %q, want %q", name, got, value)
		}
	}
}

func getenv(v *View, name string) string {
	for _, entry := range v.Env {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}
