package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/paddock/paddock/internal/api"
	"github.com/paddock/paddock/internal/backend/native"
	"github.com/paddock/paddock/internal/foreground"
	"github.com/paddock/paddock/internal/link"
	"github.com/paddock/paddock/internal/remote"
	"github.com/paddock/paddock/internal/supervisor"
	"github.com/paddock/paddock/internal/terminal"
	"github.com/paddock/paddock/internal/tmux"
)

func checkTmuxTerminal() error {
	if !terminal.Is(os.Stdin) || !terminal.Is(os.Stdout) {
		return errors.New("--tmux needs a terminal for its input and output\nleave it out; paddock up and paddock exec keep a sandbox without one")
	}
	return nil
}

// runDetachable runs a tmux session under a supervisor that outlives this process,
// unless one already does, and attaches to it.
func (o *runOptions) runDetachable(ctx context.Context, host supervisor.Host, request supervisor.Request, args []string) error {
	native.Backend{Spare: host.Spare}.Close()
	_, _ = findSandbox(o.name) // for how an earlier session ended, if there was one
	if len(args) > 0 {
		if _, err := supervisor.Up(ctx, host, request.InTmux(args)); err != nil {
			return err
		}
	} else if !request.Spec.Bare() || request.Checkpoint {
		return fmt.Errorf("there is no command to run, and attaching changes no flags\nname one after the flags, or attach with paddock run --tmux --name %s", o.name)
	}
	entry, err := findSandbox(o.name)
	if err != nil || !entry.Running() {
		return fmt.Errorf("no sandbox called %s is running\nstart one with paddock run --tmux --name %[1]s -- COMMAND", o.name)
	}
	record, err := entry.Record()
	if err != nil {
		return err
	}
	if record.Tmux == nil {
		return fmt.Errorf("the sandbox %s was not started with --tmux\nrun a command in it with paddock exec %[1]s -- COMMAND", o.name)
	}
	box, err := remote.Attach(ctx, entry)
	if err != nil {
		return err
	}
	session := tmux.Session(record.Tmux.Session)
	attach := &link.Exec{Args: session.Command(tmux.Attach)}
	if kind, ok := os.LookupEnv("TERM"); ok {
		attach.Env = []string{"TERM=" + kind} // it may have been started from another terminal
	}
	result, err := foreground.Exec(box, attach, foreground.Signals())
	defer result.PassInterrupt()
	detached := succeeds(box, session.Command(tmux.Check))
	ask := func(path string) api.SandboxReport {
		account, _ := box.Report(ctx, path) // a sandbox that has ended has left its log
		return account
	}
	err = report{ask: ask, args: attach.Args, quiet: o.quiet || detached, attached: true}.end(result.Exited, err)
	box.Close()
	// The name is free again, and the guard has had its last look, when this command returns.
	for deadline := time.Now().Add(30 * time.Second); !detached && entry.Running() && time.Now().Before(deadline); {
		time.Sleep(5 * time.Millisecond)
	}
	sayNotices(entry)
	if entry.Running() {
		say(fmt.Sprintf("detached from %s, which goes on\ncome back with paddock run --tmux --name %[1]s, or end it with paddock stop %[1]s", o.name))
	} else if kept := supervisor.Kept(entry, record.Mode); kept != "" {
		say(kept)
	}
	return err
}

func succeeds(box *remote.Sandbox, args []string) bool {
	command := box.Command()
	if command.Start(&link.Exec{Args: args}) != nil {
		return false
	}
	exited, err := command.Wait()
	return err == nil && exited.Status == 0
}
