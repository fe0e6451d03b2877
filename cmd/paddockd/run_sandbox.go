package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"syscall"
	"time"

	"github.com/paddock/paddock/internal/api"
	"github.com/paddock/paddock/internal/backend"
	"github.com/paddock/paddock/internal/cli"
	"github.com/paddock/paddock/internal/foreground"
	"github.com/paddock/paddock/internal/registry"
	"github.com/paddock/paddock/internal/sandbox"
	"github.com/paddock/paddock/internal/server"
	"github.com/paddock/paddock/internal/server/box"
	"github.com/paddock/paddock/internal/server/config"
	"github.com/paddock/paddock/internal/server/datadir"
	"github.com/paddock/paddock/internal/server/task"
	"github.com/paddock/paddock/internal/supervisor"
)

const (
	statusUnfinished, statusMisfit = 1, 2
	// lastEvents is how long an interrupted agent may take to stop, before its sandbox is ended under it.
	lastEvents = 5 * time.Second
)

// run gives the task a sandbox. Whatever happens then, it tells what was denied and clears up.
func (o *runOptions) run(t task.Task) error {
	signals := foreground.Signals()
	c, _, err := o.where.load()
	if err != nil {
		return ending(err)
	}
	host, request, err := o.request(c)
	if err != nil {
		return ending(err)
	}
	s, err := start(host, request, signals)
	if err != nil {
		return ending(err)
	}
	// A job that is stopped for using the terminal would leave the sandbox running unwatched.
	signal.Ignore(syscall.SIGTTIN, syscall.SIGTTOU)
	// The sandbox's own directory is out of every sandbox's sight, and paddock prune clears it after a crash.
	scratch := filepath.Join(s.Entry().Dir, "task")
	answer, err := serveTask(t, c, scratch, s, signals)
	s.Close()
	report := s.Report(api.ReportParams{})
	left := os.RemoveAll(scratch)
	kept := s.Kept()
	if left == nil && kept == "" && o.name == "" {
		left = supervisor.Remove(context.Background(), host, s.Registry(), s.Entry(), false)
	}
	s.Registry().TrimSometimes()
	signal.Reset(syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGTSTP) // only printing is left, which may block

	for _, d := range report.Denials {
		say(cli.Denial("denied", d))
	}
	if kept != "" {
		say(kept)
	} else if left != nil {
		say(fmt.Sprintf("cannot remove the sandbox's records: %v\nrun paddock rm %s", left, request.Name))
	}
	if answer != nil && err == nil {
		err = task.WriteJSON(os.Stdout, answer)
	}
	return o.conclude(ending(err), report.Denials)
}

// conclude ends the lines of JSON with one that says what the API's events do not.
func (o *runOptions) conclude(end exit, denied []api.Denial) error {
	if o.json && end.status < 128 {
		last := map[string]any{"type": "run.ended", "exit_status": end.status, "denied": denied}
		if end.cause != nil {
			last["error"] = end.cause.Error()
		}
		data, _ := json.Marshal(last) // strings and numbers always can be
		if err := task.WriteJSON(o.events(), data); err != nil && end.status == 0 {
			return ending(err)
		}
	}
	return end
}

func (o *runOptions) request(c *config.Config) (host supervisor.Host, request supervisor.Request, err error) {
	if runtime.GOOS != "linux" {
		return host, request, errors.New("paddockd runs only on Linux\nrun it in a Linux VM")
	}
	host = supervisor.Host{Environ: os.Environ(), Notify: say, Progress: say}
	request = supervisor.Request{Name: cmp.Or(o.name, registry.NewName()), Checkpoint: o.checkpoint}
	if err := registry.CheckName(request.Name); err != nil {
		return host, request, fmt.Errorf("--name: %w", err)
	}
	if request.Spec, err = o.policy.Spec(); err != nil {
		return host, request, err
	}
	request.Spec.AllowHome = o.allowHome
	// The data directory has real keys, and the other two decide where they go the next time.
	protect := func(key, source, path string) {
		if whole, err := filepath.Abs(path); err == nil && path != "" {
			request.Spec.Settings = append(request.Spec.Settings, registry.Setting{Source: source, Key: key, Value: whole})
		}
	}
	self, _ := os.Executable()                                           // if it has gone, there is nothing to protect
	if usual, _ := datadir.Locate(""); string(c.Data) != string(usual) { // which no sandbox sees
		if _, err := os.Stat(string(c.Data)); err != nil {
			return host, request, fmt.Errorf("cannot use the data directory: %w\nname the one that paddockd auth set was given", err)
		}
		protect("files.hide", "paddockd's data", string(c.Data))
	}
	for _, key := range []config.Path{c.Vault.KeyFile, c.TLS.KeyFile} {
		if _, err := os.Stat(string(key)); err == nil { // a task needs neither
			protect("files.hide", "paddockd's key", string(key))
		}
	}
	protect("files.readonly", "--config", o.where.config)
	protect("files.readonly", "paddockd itself", self)
	host.Guest, err = backend.FindGuest("")
	return host, request, err
}

// serveTask runs the server that every session has, with this process for its one client.
func serveTask(t task.Task, c *config.Config, scratch string, s *supervisor.Supervisor, signals <-chan os.Signal) (json.RawMessage, error) {
	if err := os.RemoveAll(scratch); err != nil { // an earlier run of the same name may have crashed
		return nil, err
	}
	log := slog.New(slog.NewTextHandler(sayer{}, &slog.HandlerOptions{Level: slog.LevelError}))
	local, err := server.OpenLocal(*c, datadir.Dir(scratch), &box.Local{Sandbox: s.Sandbox, Tools: s.Tools()}, version(), log)
	if err != nil {
		return nil, err
	}
	defer local.Close()
	serving, stop := context.WithCancel(context.Background())
	defer stop()
	key, err := local.FirstKey(serving)
	if err != nil {
		return nil, err
	}
	go local.Serve(serving) //nolint:errcheck // its listener fails only when it is closed
	return watch(s, signals, func(ctx context.Context) (json.RawMessage, error) {
		session, err := t.Begin(ctx, task.NewClient(local.Dial, key))
		if err != nil {
			return nil, err
		}
		return session.Follow(ctx)
	})
}

// ending chooses the status for an error, or for none.
func ending(err error) exit {
	end, chosen := errors.AsType[exit](err)
	switch {
	case chosen || err == nil:
		return end
	case errors.Is(err, syscall.EPIPE):
		return exit{status: 128 + int(syscall.SIGPIPE)}
	case errors.Is(err, task.ErrUnfinished):
		return exit{statusUnfinished, err}
	case errors.Is(err, task.ErrMisfit):
		return exit{statusMisfit, err}
	case errors.Is(err, sandbox.ErrTimeLimit):
		return exit{supervisor.StatusTimeLimit, err}
	case errors.Is(err, backend.ErrOutOfMemory):
		return exit{supervisor.StatusOutOfMemory, err}
	}
	return exit{supervisor.StatusFailure, err}
}
