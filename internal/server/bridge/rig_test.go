package bridge

import (
	"context"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/internal/scripted"
	"github.com/paddock/paddock/internal/testkit"
	"github.com/paddock/paddock/internal/volume"
)

// patience is how long a harness may take over one step on a loaded machine.
const patience = 3 * time.Minute

var scratch string

func TestMain(m *testing.M) {
	var err error
	if scratch, err = os.MkdirTemp("", "bridge"); err != nil {
		panic(err)
	}
	status := m.Run()
	_ = volume.RemoveTree(scratch)
	os.Exit(status)
}

var paddockBinary = sync.OnceValue(func() string {
	path, err := testkit.Program(scratch, "paddock")
	if err != nil {
		panic(err)
	}
	return path
})

var sandboxesStart = sync.OnceValue(func() bool {
	run := exec.Command(paddockBinary(), "run", "--", "true")
	run.Dir = filepath.Join(scratch, "probe", "project")
	run.Env = []string{"HOME=" + filepath.Dir(run.Dir), "PATH=/usr/bin:/bin"}
	return os.MkdirAll(run.Dir, 0o700) == nil && run.Run() == nil
})

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// rig is a Host on a real sandbox with an empty home, which reaches nothing but a scripted model and a site.
type rig struct {
	t       *testing.T
	box     *paddock.Sandbox
	model   *scripted.Chat
	project string
	// site serves what a test adds to it, at siteURL.
	site    *http.ServeMux
	siteURL string
}

// newRig skips the test unless the programs are installed. The files are put in the project before the sandbox starts.
func newRig(t *testing.T, files map[string]string, programs ...string) *rig {
	t.Helper()
	if runtime.GOOS != "linux" || !sandboxesStart() {
		t.Skip("no sandbox starts on this machine; paddock doctor says why")
	}
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil {
			t.Skipf("%s is not installed", program)
		}
	}
	home, err := os.MkdirTemp(scratch, "")
	must(t, err)
	r := &rig{t: t, project: filepath.Join(home, "project")}
	must(t, os.Mkdir(r.project, 0o700))
	for name, content := range files {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(r.project, name)), 0o700))
		must(t, os.WriteFile(filepath.Join(r.project, name), []byte(content), 0o700))
	}
	r.model, err = scripted.StartChat()
	must(t, err)
	t.Cleanup(func() { _ = r.model.Close() })
	policy, err := paddock.LoadPolicy(paddock.PolicyOptions{Workspace: r.project, Environ: []string{"HOME=" + home, "PATH=" + os.Getenv("PATH")}})
	must(t, err)
	must(t, policy.Set("network.host_ports", strings.TrimPrefix(r.model.AnthropicURL, "http://127.0.0.1:")))
	r.site = http.NewServeMux()
	site := httptest.NewServer(r.site)
	t.Cleanup(site.Close)
	r.siteURL = site.URL
	must(t, policy.Set("network.host_ports", strings.TrimPrefix(site.URL, "http://127.0.0.1:")))
	r.box, err = paddock.Start(t.Context(), policy, paddock.WithBinary(paddockBinary()), paddock.WithNotify(func(string) {}))
	must(t, err)
	t.Cleanup(func() { _ = r.box.Close() })
	return r
}

func (r *rig) Start(ctx context.Context, c Command) (func() error, error) {
	cmd := r.box.Command(ctx, c.Args[0], c.Args[1:]...)
	cmd.Env, cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr = c.Env, c.Dir, c.Stdin, c.Stdout, c.Stderr
	return cmd.Wait, cmd.Start()
}

func (r *rig) WriteFile(ctx context.Context, path string, data []byte) error {
	if err := r.box.Command(ctx, "mkdir", "-p", filepath.Dir(path)).Run(); err != nil {
		return err
	}
	return r.box.WriteFile(ctx, path, data, 0o600)
}

func (r *rig) options(api API, model string) Options {
	return Options{
		Model: model, API: api, BaseURL: r.model.AnthropicURL, Key: "placeholder",
		Dir: r.project, State: filepath.Join(filepath.Dir(r.project), "harness"),
	}
}

// file returns what a file of the project holds, or "" if there is none.
func (r *rig) file(name string) string {
	data, _ := os.ReadFile(filepath.Join(r.project, name))
	return string(data)
}

// until waits for a condition outside the events.
func (r *rig) until(what string, holds func() bool) {
	r.t.Helper()
	testkit.Poll(r.t, patience, 20*time.Millisecond, what, holds)
}

// talk is an open harness, with the events of its latest turn so far.
type talk struct {
	Conn
	t    *testing.T
	seen []Event
}

func (r *rig) open(runtime string, options Options) *talk {
	r.t.Helper()
	ctx, cancel := context.WithTimeout(r.t.Context(), patience)
	defer cancel()
	conn, err := Open(ctx, runtime, r, options)
	must(r.t, err)
	r.t.Cleanup(conn.Close)
	return &talk{Conn: conn, t: r.t}
}

// prompt begins a turn that follows a script, and returns the script.
func (c *talk) prompt(steps ...scripted.Step) string {
	c.t.Helper()
	script := scripted.Script(steps...)
	c.seen = nil
	must(c.t, c.Prompt(c.t.Context(), Input{Text: script}))
	return script
}

// await reads up to the next event of a kind. It fails at an event after which none could come.
func (c *talk) await(kind Kind) Event {
	c.t.Helper()
	for {
		select {
		case e, open := <-c.Events():
			if c.seen = append(c.seen, e); e.Kind == kind {
				return e
			} else if open && !slices.Contains([]Kind{Permission, TurnEnd, Failed}, e.Kind) {
				continue
			}
		case <-time.After(patience):
		}
		c.t.Fatalf("want %s, but saw:\n%s", kind, c.story())
	}
}

// all returns the turn's events of a kind.
func (c *talk) all(kind Kind) []Event {
	return slices.DeleteFunc(slices.Clone(c.seen), func(e Event) bool { return e.Kind != kind })
}

// story has a line for each of the turn's events.
func (c *talk) story() string {
	var lines strings.Builder
	for _, e := range c.seen {
		parts := []string{string(e.Kind), e.Thread, e.Name, e.Call.Server, e.Call.Name, string(e.Call.Input), string(e.State), string(e.Stop), e.Text}
		lines.WriteString(strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), " ") + "\n")
	}
	return lines.String()
}
