package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/spf13/cobra"

	"github.com/paddock/paddock/internal/control"
	"github.com/paddock/paddock/internal/registry"
	"github.com/paddock/paddock/internal/remote"
	"github.com/paddock/paddock/internal/supervisor"
	"github.com/paddock/paddock/internal/text"
)

func newUp() *cobra.Command {
	var flags startFlags
	var asJSON, held bool
	cmd := &cobra.Command{
		Use:   "up NAME [flags]",
		Short: "Start a sandbox that outlives one command",
		Long: `Start a sandbox on the current directory, and leave it running. Processes, /tmp
and localhost servers survive from one paddock exec to the next.

With no flags, a stopped sandbox resumes as it was, from any directory. With
flags, they replace the ones that it had, and its workspace stays.`,
		Example: `  paddock up dev -p node --publish 3000
  paddock exec dev -- npm install

  # A private clone, to review and apply afterwards
  paddock up fix-login --workspace git -p claude`,
		Args:              takes(1, 1, "one name for the sandbox"),
		ValidArgsFunction: completeSandbox,
		RunE: func(cmd *cobra.Command, args []string) error {
			request, err := flags.request(args[0])
			if err != nil {
				return err
			}
			request.Held = held
			return up(cmd.Context(), request, asJSON)
		},
	}
	flags.register(cmd)
	flags.RegisterKey(cmd, "idle", "limits.idle", "stop the sandbox when nothing has used it for `DURATION`")
	cmd.Flags().BoolVar(&held, "held", false, "stop it unless a program calls the control API's hold within 15 seconds")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the sandbox's workspace and control socket as JSON")
	return cmd
}

func up(ctx context.Context, request supervisor.Request, asJSON bool) error {
	host, err := newHost()
	if err != nil {
		return err
	}
	sandboxes, _, err := openRegistry()
	if err != nil {
		return err
	}
	_, _ = supervisor.Prune(host, sandboxes, supervisor.Remains) // paddock prune reports what fails
	request.Lasting = true
	started, err := supervisor.Up(ctx, host, request)
	if err != nil {
		return err
	}
	entry, err := findSandbox(request.Name)
	if err != nil {
		return err
	}
	record, err := entry.Record()
	if err != nil {
		return err
	}
	state := "is already up"
	if started {
		state = "is up"
	} else if request.Checkpoint {
		return fmt.Errorf("%s is already up, so no checkpoint was taken\ntake one with paddock checkpoint %[1]s", entry.Name)
	}
	if asJSON {
		return showJSON(map[string]any{
			"version": 1, "name": entry.Name, "started": started, "workspace": record.Workspace, "mode": record.Mode, "socket": control.SocketPath(entry.Dir),
		})
	}
	_, err = fmt.Printf("%s %s in %s\n", entry.Name, state, text.Escape(record.Workspace))
	return err
}

func newRestart() *cobra.Command {
	return &cobra.Command{
		Use:   "restart NAME",
		Short: "Stop a sandbox, and start it with its policy as it is now",
		Long: `Stop a sandbox and start it again. Its workspace and home stay; its processes and
/tmp do not. Policy files and secrets are read again, in this command's environment.`,
		Args:              takes(1, 1, "one sandbox's name"),
		ValidArgsFunction: completeSandbox,
		RunE:              func(cmd *cobra.Command, args []string) error { return restart(cmd.Context(), args[0]) },
	}
}

func restart(ctx context.Context, name string) error {
	entry, err := findSandbox(name)
	if err != nil {
		return err
	}
	record, err := entry.Record()
	if errors.Is(err, fs.ErrNotExist) || err == nil && !record.Lasting {
		return fmt.Errorf("%s was not made by paddock up\nstart it with paddock up %[1]s", name)
	}
	if err != nil {
		return err
	}
	host, err := newHost()
	if err != nil {
		return err
	}
	// A policy that no longer loads must not cost the user a running sandbox.
	host.Notify = nil
	if err := supervisor.CheckPresent(host, entry, record); err != nil {
		return err
	}
	if err := supervisor.CheckRestart(host, entry, record); err != nil {
		return err
	}
	if err := remote.Stop(ctx, entry); err != nil {
		return err
	}
	return up(ctx, supervisor.Request{Name: name, Spec: registry.Spec{Workspace: record.Workspace}}, false)
}

func newSupervise() *cobra.Command {
	return &cobra.Command{
		Use:    supervisor.Role,
		Hidden: true,
		RunE: func(*cobra.Command, []string) error {
			binary, err := executable()
			if err != nil {
				return err
			}
			return supervisor.Detached(binary)
		},
	}
}
