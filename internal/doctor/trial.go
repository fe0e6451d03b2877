package doctor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/backend"
	"github.com/paddock/paddock/internal/link"
	"github.com/paddock/paddock/internal/plan"
	"github.com/paddock/paddock/internal/policy"
	"github.com/paddock/paddock/internal/sandbox"
	"github.com/paddock/paddock/internal/state"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/view"
)

// settingsSource is the origin of the rules that a trial sets.
const settingsSource = "paddock doctor"

// patience bounds each wait, so that a hang becomes a failed check.
const patience = 20 * time.Second

// The trial's files, under its throw-away home.
const (
	secretFile  = ".ssh/key"
	shownFile   = "shown/file"
	plainFile   = "project/file"
	guardedFile = "project/.envrc"
)

// trial is one sandbox at a time, in a home of its own that also holds Paddock's state.
type trial struct {
	ctx          context.Context
	config       Config
	backend      string
	features     backend.Features
	binary, home string
	server       *server
	box          *sandbox.Sandbox
}

func newTrial(ctx context.Context, config Config, name string) (*trial, error) {
	home, err := os.MkdirTemp("", "paddock-doctor-")
	if err != nil {
		return nil, err
	}
	t := &trial{ctx: ctx, config: config, backend: name, binary: config.Base.Guest, home: home}
	if err := t.furnish(); err != nil {
		return nil, errors.Join(err, t.close())
	}
	return t, nil
}

func (t *trial) furnish() error {
	home, err := filepath.Abs(t.home)
	if err == nil {
		home, err = filepath.EvalSymlinks(home)
	}
	if err != nil {
		return err
	}
	t.home = home
	for _, name := range []string{secretFile, shownFile, plainFile, guardedFile} {
		if err := t.replace(name); err != nil {
			return err
		}
	}
	return nil
}

func (t *trial) path(name string) string { return filepath.Join(t.home, name) }

// replace writes a file as editors do, by renaming a new one over it.
func (t *trial) replace(name string) error {
	path := t.path(name)
	return errors.Join(
		os.MkdirAll(filepath.Dir(path), 0o700),
		os.WriteFile(path+".new", []byte("# "+name+"\n"), 0o600),
		os.Rename(path+".new", path),
	)
}

func (t *trial) close() error {
	if t.box != nil {
		t.box.Close()
	}
	if t.server != nil {
		_ = t.server.Close()
	}
	if err := os.RemoveAll(t.home); err != nil {
		return fmt.Errorf("cannot clean up: %w\nrun rm -rf %s", err, text.Shell(t.home))
	}
	return nil
}

// start takes the place of any earlier sandbox, and returns once a command has run inside.
func (t *trial) start(more ...[2]string) error {
	if t.box != nil {
		t.box.Close()
	}
	rules, err := t.policy(more)
	if err != nil {
		return err
	}
	environ := []string{"HOME=" + t.home, "PATH=/usr/bin:/bin"}
	config := t.config.Base
	config.Policy, config.Dirs = rules, state.Locate(t.home, state.Getenv(environ))
	b, err := t.config.Make(config)
	if err != nil {
		return err
	}
	t.features = b.Features()
	t.box, err = sandbox.Start(b, sandbox.Config{Dirs: config.Dirs, Config: view.Config{
		Policy: rules, Workspace: filepath.Dir(t.path(plainFile)), Environ: environ, Name: "doctor", Trusted: []string{t.binary},
	}})
	if err != nil {
		return err
	}
	return t.inside("nothing")
}

func (t *trial) policy(more [][2]string) (*policy.Policy, error) {
	users := t.config.Base.Policy.Isolation
	rules := &policy.Policy{Isolation: policy.Isolation{Container: users.Container, VM: users.VM}}
	settings := append([][2]string{
		{"backend", t.backend},
		{"container.pull", "never"},
		{"files.read", filepath.Dir(t.path(shownFile))},
		{"network.allow", allowedHost},
		{"network.hosts", allowedHost + "=127.0.0.1"},
		{"network.hosts", deniedHost + "=127.0.0.1"},
	}, more...)
	if runtime.GOOS == "linux" {
		settings = append(settings, [2]string{"image", policy.HostImage})
	} else {
		rules.Isolation.Image = users.Image
	}
	for _, setting := range settings {
		if err := rules.Set(setting[0], setting[1], policy.Origin{Layer: "flag", Source: settingsSource}); err != nil {
			return nil, err
		}
	}
	return policy.Merge(policy.Default(), rules), nil
}

// refusal is a probe's own account of why its action failed. Any other error
// means that the action was never tried.
type refusal string

func (r refusal) Error() string { return string(r) }

func outcome(status int, said []byte) error {
	reason := text.Escape(strings.TrimSpace(string(said)))
	switch status {
	case 0:
		return nil
	case StatusRefused:
		return refusal(reason)
	}
	return fmt.Errorf("the probe ended with status %d: %s", status, reason)
}

// outside runs a probe on the host.
func (t *trial) outside(action ...string) error {
	ctx, cancel := context.WithTimeout(t.ctx, patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, t.binary, append([]string{ProbeCommand}, action...)...)
	cmd.Env = []string{}
	said, err := cmd.CombinedOutput()
	if cmd.ProcessState == nil {
		return err
	}
	return outcome(cmd.ProcessState.ExitCode(), said)
}

// inside runs a probe in the sandbox.
func (t *trial) inside(action ...string) error { return t.insideWith(link.Null, action...) }

func (t *trial) insideWith(input link.Stream, action ...string) error {
	if err := t.ctx.Err(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(t.ctx, patience)
	defer cancel()
	defer context.AfterFunc(ctx, t.box.Close)()

	output, theirs, err := os.Pipe()
	if err != nil {
		return err
	}
	defer output.Close()
	defer theirs.Close()
	cmd := t.box.Command()
	if input == link.Terminal {
		master, err := cmd.OpenTerminal()
		if err != nil {
			return t.box.Explain(err)
		}
		defer master.Close()
		if _, err := master.WriteString(typed); err != nil {
			return err
		}
	}
	err = cmd.Start(&link.Exec{
		Args: append([]string{plan.Binary, ProbeCommand}, action...), Env: t.box.Env(), Dir: t.box.Dir(),
		Streams: [3]link.Stream{input, link.Null, link.Attached},
	}, theirs)
	if err != nil {
		return t.box.Explain(err)
	}
	_ = theirs.Close()
	said, _ := io.ReadAll(io.LimitReader(output, 4096)) // the status decides
	exited, err := cmd.Wait()
	if err != nil {
		return t.box.Explain(err)
	}
	return outcome(int(exited.Status), said)
}
