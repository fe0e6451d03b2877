package guard

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/paddock/paddock/internal/gitrepo"
	"github.com/paddock/paddock/internal/plan"
)

// fixture is a workspace with a guard that records what it is told. There are no
// mounts, so a test plays both the host and the sandbox.
type fixture struct {
	t        testing.TB
	root, ws string
	cfg      Config
	g        *Guard

	mu         sync.Mutex
	notices    []string
	restores   [][]plan.Cover
	restoreErr error
	stops      []error
}

const newRepo = "git init -q -b main .; git commit -q --allow-empty -m first"

func setup(t testing.TB, script string) *fixture {
	t.Helper()
	root, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	f := &fixture{t: t, root: root, ws: root + "/w s"}
	for _, dir := range []string{f.ws, root + "/home"} {
		if err := os.Mkdir(dir, 0o755); err != nil {
			t.Fatal(err)
		}
	}
	f.cfg = Config{
		Workspace: f.ws, Home: root + "/home", StateDir: root + "/state", Writable: []string{f.ws},
		Getenv: func(name string) string { return map[string]string{"GIT_CONFIG_NOSYSTEM": "1"}[name] },
		Notify: func(message string) { f.locked(func() { f.notices = append(f.notices, message) }) },
	}
	f.sh(`printf '[user]\nname=T\nemail=t@a.test\n[protocol "file"]\nallow=always\n' >~/.gitconfig; ` + script)
	return f
}

func (f *fixture) locked(work func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	work()
}

func (f *fixture) sh(script string) string {
	f.t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = f.ws
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + f.cfg.Home, "ROOT=" + f.root, "GIT_CONFIG_NOSYSTEM=1"}
	out, err := cmd.CombinedOutput()
	if err != nil {
		f.t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return string(out)
}

func (f *fixture) rules(names ...string) []Rule {
	var rules []Rule
	for _, name := range names {
		rules = append(rules, Rule{Path: filepath.Join(f.ws, name)})
	}
	return rules
}

func (f *fixture) try() (err error) {
	if f.cfg.Repo, err = gitrepo.Discover(f.cfg.Workspace, f.cfg.Home); err != nil {
		return err
	}
	if f.g, err = New(f.cfg); err == nil {
		f.t.Cleanup(f.g.Close)
	}
	return err
}

// start begins a run in which only Check and Close make passes.
func (f *fixture) start() *fixture {
	f.t.Helper()
	if err := f.try(); err != nil {
		f.t.Fatal(err)
	}
	f.g.restore = func(covers []plan.Cover) (err error) {
		f.locked(func() { f.restores, err = append(f.restores, covers), f.restoreErr })
		return err
	}
	f.g.stop = func(err error) { f.locked(func() { f.stops = append(f.stops, err) }) }
	return f
}

// watch begins a run with the watcher going.
func (f *fixture) watch() *fixture {
	f.t.Helper()
	f.start().g.Watch(f.g.restore, f.g.stop)
	f.eventually("the watcher", func() bool {
		f.g.mu.Lock()
		defer f.g.mu.Unlock()
		return f.g.events != nil || runtime.GOOS != "linux"
	})
	f.g.Check()
	return f
}

// crash ends a run as SIGKILL would.
func (f *fixture) crash() {
	f.g.closed = true
	f.g.record.close(false)
}

func (f *fixture) eventually(what string, done func() bool) {
	f.t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !done(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			f.t.Fatalf("still waiting for %s; notices: %q", what, f.said(""))
		}
	}
}

func (f *fixture) exists(name string) bool {
	_, err := os.Lstat(filepath.Join(f.ws, name))
	return err == nil
}

func (f *fixture) said(part string) (found []string) {
	f.locked(func() {
		found = slices.DeleteFunc(slices.Clone(f.notices), func(s string) bool { return !strings.Contains(s, part) })
	})
	return found
}

func (f *fixture) restored() (count int) {
	f.locked(func() { count = len(f.restores) })
	return count
}

func (f *fixture) wantSaid(part string, times int) {
	f.t.Helper()
	if got := f.said(part); len(got) != times {
		f.t.Errorf("%d notices hold %q, want %d; all: %q", len(got), part, times, f.said(""))
	}
}

const uncovered plan.CoverKind = 255

func (f *fixture) wantCover(kind plan.CoverKind, names ...string) {
	f.t.Helper()
	covers := f.g.Covers()
	for _, name := range names {
		got := uncovered
		for _, cover := range covers {
			if cover.Path == filepath.Join(f.ws, name) {
				got = cover.Kind
			}
		}
		if got != kind {
			f.t.Errorf("%s has cover %d, want %d", name, got, kind)
		}
	}
}

// undo runs the command that the latest quarantine notice gave.
func (f *fixture) undo() {
	f.t.Helper()
	notices := f.said("quarantined")
	if len(notices) == 0 {
		f.t.Fatal("nothing was quarantined")
	}
	_, advice, _ := strings.Cut(notices[len(notices)-1], "to put it back")
	_, command, _ := strings.Cut(advice, ": ")
	f.sh(command)
}
