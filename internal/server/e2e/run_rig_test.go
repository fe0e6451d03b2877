package e2e

import (
	"bytes"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/paddock/paddock/internal/scripted"
	"github.com/paddock/paddock/internal/server/servertest"
)

// desk is a user with a project, a scripted model and no server.
type desk struct {
	*rig
	model   *scripted.Chat
	project string
}

func newDesk(t *testing.T) *desk {
	t.Helper()
	t.Parallel()
	needSandboxes(t)
	model, err := scripted.StartChat()
	must(t, err)
	t.Cleanup(func() { must(t, model.Close()) })
	_, path := installed()
	d := &desk{model: model, rig: prepare(t, servertest.Options{Env: []string{
		"ANTHROPIC_API_KEY=" + realKey, "ANTHROPIC_BASE_URL=" + model.AnthropicURL, "OPENAI_API_KEY=" + realKey, "OPENAI_BASE_URL=" + model.URL,
		"PATH=" + strings.Join(path, ":"),
	}})}
	d.project = filepath.Join(d.Home, "my project")
	d.write("../../paddockd.toml", "[sessions]\nretry_delay = \"1ms\"\n"+stageConfig+"[models.catalog.\"openai/stage\"]\ncontext = 100000\n"+
		"[models.catalog.\"openai/gpt-5.5\"]\ncontext = 100000\n")
	must(t, os.MkdirAll(d.project, 0o700))
	return d
}

func (d *desk) write(name, text string) {
	d.t.Helper()
	path := filepath.Join(d.project, name)
	must(d.t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(d.t, os.WriteFile(path, []byte(text), 0o600))
}

// read returns "" for a file that is missing.
func (d *desk) read(name string) string {
	data, _ := os.ReadFile(filepath.Join(d.project, name))
	return string(data)
}

// errand is one paddockd run.
type errand struct {
	*exec.Cmd
	t        *testing.T
	out, err bytes.Buffer
}

// errand has stageModel unless the arguments name another, and has no terminal.
func (d *desk) errand(args ...string) *errand {
	args = append([]string{"run", "--config", filepath.Join(d.Dir, "paddockd.toml"), "--model", stageModel}, args...)
	e := &errand{Cmd: d.Command(args...), t: d.t}
	e.Dir, e.Stdout, e.Stderr, e.SysProcAttr = d.project, &e.out, &e.err, &syscall.SysProcAttr{Setsid: true}
	return e
}

func (e *errand) begin() *errand {
	e.t.Helper()
	must(e.t, e.Start())
	late := time.AfterFunc(4*time.Minute, func() { _ = e.Process.Signal(syscall.SIGABRT) })
	e.t.Cleanup(func() {
		late.Stop()
		_ = e.Process.Kill()
	})
	return e
}

// ends checks the status, and that standard error holds some texts.
func (e *errand) ends(status int, texts ...string) *errand {
	e.t.Helper()
	if e.Process == nil {
		e.begin()
	}
	_ = e.Wait()
	ok := e.ProcessState.ExitCode() == status
	for _, text := range texts {
		ok = ok && strings.Contains(e.err.String(), text)
	}
	if !ok {
		e.t.Errorf("%.200q: got %v, want %d with %q\nstdout:\n%s\nstderr:\n%s", e.Args[6:], e.ProcessState, status, texts, &e.out, &e.err)
	}
	return e
}

// wantNoTrace looks in all of the user's home for a task's word, a database and a sandbox's record.
func (d *desk) wantNoTrace(word string) {
	d.t.Helper()
	must(d.t, filepath.WalkDir(d.Home, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		var data []byte
		if entry.Type().IsRegular() {
			data, err = os.ReadFile(path)
		}
		if bytes.Contains(data, []byte(word)) || strings.HasPrefix(entry.Name(), "paddockd.db") || filepath.Base(filepath.Dir(path)) == "sandboxes" {
			d.t.Errorf("%s is left", path)
		}
		return err
	}))
}
