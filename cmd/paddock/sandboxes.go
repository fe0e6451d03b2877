package main

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/paddock/paddock/cmd/paddock/spare"
	"github.com/paddock/paddock/internal/cli"
	"github.com/paddock/paddock/internal/registry"
	"github.com/paddock/paddock/internal/state"
	"github.com/paddock/paddock/internal/supervisor"
	"github.com/paddock/paddock/internal/view"
	"github.com/paddock/paddock/internal/workspace"
)

// executable returns the real path of this program, which is also the guest.
func executable() (string, error) {
	path, err := os.Executable()
	if err == nil {
		path, err = filepath.EvalSymlinks(path)
	}
	if err != nil {
		return "", fmt.Errorf("cannot find paddock's own binary: %w\ncheck that /proc is mounted, and run it again", err)
	}
	return path, nil
}

func newHost() (supervisor.Host, error) {
	binary, err := executable()
	return supervisor.Host{Guest: binary, Spare: spare.Guests, Environ: os.Environ(), Notify: say, Progress: say}, err
}

// findSandbox also passes on what the sandbox has had to say since the last command.
func findSandbox(name string) (registry.Entry, error) {
	sandboxes, _, err := openRegistry()
	if err != nil {
		return registry.Entry{}, err
	}
	entry, err := sandboxes.Find(name)
	if err == nil {
		sayNotices(entry)
	}
	return entry, err
}

func sayNotices(entry registry.Entry) {
	for _, notice := range entry.TakeNotices() {
		say(notice)
	}
}

func openWorkspace(name string) (*workspace.Workspace, error) {
	entry, err := findSandbox(name)
	if err != nil {
		return nil, err
	}
	host, err := newHost()
	if err != nil {
		return nil, err
	}
	return supervisor.Workspace(host, entry, "")
}

// startFlags are those of the commands that start a sandbox.
type startFlags struct {
	cli.PolicyFlags
	allowHome, checkpoint bool
}

func (f *startFlags) register(cmd *cobra.Command) {
	f.Register(cmd)
	cmd.Flags().BoolVar(&f.checkpoint, "checkpoint", false, "take a checkpoint first, for paddock diff and undo")
	cmd.Flags().BoolVar(&f.allowHome, "allow-home-workspace", false, "accept home, or a system directory, as the workspace")
}

func (f *startFlags) request(name string) (supervisor.Request, error) {
	spec, err := f.Spec()
	spec.AllowHome = f.allowHome
	return supervisor.Request{Name: name, Spec: spec, Checkpoint: f.checkpoint}, err
}

func openRegistry() (registry.Registry, state.Dirs, error) {
	_, dirs, err := view.Locate(os.Environ())
	return registry.Open(dirs), dirs, err
}

// onlyLog reports an ended run that has left nothing but its log.
func onlyLog(entry registry.Entry, record registry.Record, now supervisor.State) bool {
	return !record.Lasting && now == supervisor.Stopped && !workspace.Kept(entry.WorkDir())
}

// completeSandbox completes the first argument with the names that paddock ls lists.
func completeSandbox(_ *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	return completeName(args, false)
}

// completeLog also offers the runs that have ended.
func completeLog(_ *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	return completeName(args, true)
}

func completeName(args []string, all bool) ([]string, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveDefault
	}
	var names []string
	if sandboxes, _, err := openRegistry(); err == nil {
		entries, _ := sandboxes.List()
		for _, entry := range entries {
			if record, _ := entry.Record(); all || !onlyLog(entry, record, supervisor.StateOf(entry)) {
				names = append(names, entry.Name)
			}
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}
