package conformance

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/paddock/paddock/internal/testkit"
)

// patience bounds every wait. It catches a hang, and measures nothing.
var patience = map[string]time.Duration{"native": 2, "container": 4, "vm": 8, "kubernetes": 32}[current.backend()] * time.Minute

// noExitDelay keeps a race-built binary from sleeping for a second as it exits.
const noExitDelay = "GORACE=atexit_sleep_ms=0"

// world is one test's machine: an empty home, a workspace in it, and a bare
// environment.
type world struct {
	t               *testing.T
	kind            kind
	root            string
	home, workspace string
	// dir is where commands start, at first the workspace.
	dir string
	env []string
	// wrapper, if set, is a command line that paddock is run under.
	wrapper []string
	// settings are what the user's configuration holds.
	settings map[string]any
	// inPod is set if its sandboxes are the shared Pod.
	inPod bool
}

// newWorld also marks the test as parallel, or leaves it out if the pass does not
// run its kind.
func newWorld(t *testing.T, kinds ...kind) *world {
	t.Helper()
	if unavailable != "" {
		t.Skip(unavailable)
	}
	k := slices.Max(append(kinds, core))
	pods := current.name == "kubernetes"
	shares := pods && slices.Contains(kinds, sharesPod)
	if pods && !shares && !slices.Contains(kinds, ownPod) {
		leaveOut(t, "it needs the host's files, or more Pods than there is time for")
	} else if !pods && !k.runs() {
		leaveOut(t, "PADDOCK_TEST_FULL=1 runs it")
	}
	if !slices.Contains(kinds, alone) {
		t.Parallel()
	}
	if pods && !shares {
		podTurns <- struct{}{}
		t.Cleanup(func() { <-podTurns })
	}
	// Not t.TempDir, whose names are too long for a socket's path.
	root, err := os.MkdirTemp("", "pdk")
	must(t, err)
	root, err = filepath.EvalSymlinks(root)
	must(t, err)
	t.Cleanup(func() {
		// Module caches and some tests leave directories read-only.
		_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, _ error) error {
			if entry != nil && entry.IsDir() {
				_ = os.Chmod(path, 0o700)
			}
			return nil
		})
		must(t, os.RemoveAll(root))
	})
	w := &world{t: t, kind: k, root: root, home: root + "/home", workspace: root + "/home/project"}
	if shares {
		w.sharePod()
	}
	w.dir = w.workspace
	must(t, os.MkdirAll(w.workspace, 0o755))
	w.env = []string{"HOME=" + w.home, "PATH=" + binDir + ":/usr/local/bin:/usr/bin:/bin", "LANG=C.UTF-8", "TERM=xterm"}
	w.watchForRaces()
	w.write("~/.gitconfig", "[user]\n\tname = Test\n\temail = test@example.com\n[init]\n\tdefaultBranch = main\n")
	w.useBackend()
	if shares {
		w.enterPod()
	}
	return w
}

// watchForRaces fails the test if a race-built paddock reports a race, even in a
// supervisor or a guest, whose output and status no test sees.
func (w *world) watchForRaces() {
	w.env = append(w.env, noExitDelay+" log_path="+w.root+"/race")
	w.t.Cleanup(func() {
		paths, _ := filepath.Glob(w.root + "/race.*")
		for _, path := range paths {
			report, _ := os.ReadFile(path)
			w.t.Errorf("%s:\n%s", filepath.Base(path), report)
		}
	})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// eventually waits for something that another process is about to do.
func eventually(t *testing.T, what string, happened func() bool) {
	t.Helper()
	testkit.Poll(t, patience/4, 5*time.Millisecond, what, happened)
}

// getenv returns a variable of the world's environment.
func (w *world) getenv(name string) (value string) {
	for _, variable := range w.env {
		if v, ok := strings.CutPrefix(variable, name+"="); ok {
			value = v
		}
	}
	return value
}

// setenv sets a variable for later commands.
func (w *world) setenv(name, value string) {
	w.env = append(w.env, name+"="+value)
	if name == "HOME" && !w.on("native") {
		// The configuration that names the back end must still be found.
		w.env = append(w.env, "XDG_CONFIG_HOME="+w.path("~/.config"), "XDG_CACHE_HOME="+w.path("~/.cache"))
	}
}

// need puts programs on the world's PATH, and skips the test if one is missing.
func (w *world) need(programs ...string) {
	w.t.Helper()
	for _, program := range programs {
		if w.hostStatus("command -v "+program).status == 0 {
			continue
		}
		path, err := exec.LookPath(program)
		if err != nil {
			w.t.Skipf("needs %s", program)
		}
		w.setenv("PATH", w.getenv("PATH")+":"+filepath.Dir(path))
	}
}

// path resolves a name that is absolute, under "~/", or relative to the workspace.
func (w *world) path(name string) string {
	if rest, ok := strings.CutPrefix(name, "~/"); ok {
		return filepath.Join(w.home, rest)
	}
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(w.workspace, name)
}

// write makes a file and its parents on the host, and returns its path. A script
// is made executable.
func (w *world) write(name, content string) string {
	w.t.Helper()
	path, mode := w.path(name), fs.FileMode(0o644)
	if path == w.path(userConfig) {
		w.t.Fatal("that would lose the pass's back end: use w.configure")
	}
	if strings.HasPrefix(content, "#!") {
		mode = 0o755
	}
	if w.keptInPod(path) {
		w.writeInPod(path, content, mode)
		return path
	}
	must(w.t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(w.t, os.WriteFile(path, []byte(content), mode))
	return path
}

// holds checks a file's content on the host.
func (w *world) holds(name, want string) {
	w.t.Helper()
	if got, err := os.ReadFile(w.path(name)); err != nil || string(got) != want {
		w.t.Fatalf("%s holds %q (%v), want %q", name, got, err, want)
	}
}

func (w *world) exists(name string) bool {
	if w.keptInPod(w.path(name)) {
		return w.run("--", "test", "-e", w.path(name)).status == 0
	}
	_, err := os.Lstat(w.path(name))
	return err == nil
}

// lacks checks that a file does not exist on the host.
func (w *world) lacks(name string) {
	w.t.Helper()
	if w.exists(name) {
		w.t.Fatalf("%s exists on the host", name)
	}
}

// without makes paddock run as on a kernel that lacks some features, which
// probe/without_linux.go lists. That does not reach into a container or a VM.
func (w *world) without(features string) {
	w.t.Helper()
	w.only("native")
	w.wrapper = []string{binDir + "/probe", "without", features}
}
