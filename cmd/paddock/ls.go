package main

import (
	"context"
	"errors"
	"io/fs"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/paddock/paddock/internal/api"
	"github.com/paddock/paddock/internal/control"
	"github.com/paddock/paddock/internal/registry"
	"github.com/paddock/paddock/internal/remote"
	"github.com/paddock/paddock/internal/supervisor"
)

// listed is one line of paddock ls.
type listed struct {
	Name      string           `json:"name"`
	State     supervisor.State `json:"state"`
	Lasting   bool             `json:"lasting"`
	Workspace string           `json:"workspace"`
	Mode      string           `json:"mode"`
	Started   time.Time        `json:"started,omitzero"`
	// PID and Published are known only of a sandbox that answers.
	PID       int      `json:"pid,omitempty"`
	Published []string `json:"published"`
	Socket    string   `json:"socket,omitempty"`
}

func newLs() *cobra.Command {
	var all, asJSON bool
	cmd := &cobra.Command{
		Use:   "ls",
		Short: "List the sandboxes",
		Long: `List the sandboxes that run, that can be resumed, or that keep a workspace or a
checkpoint. One whose supervisor was killed, or whose machine went down, is "crashed".`,
		Args:              takes(0, 0, "no argument"),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(cmd *cobra.Command, _ []string) error { return listSandboxes(cmd.Context(), all, asJSON) },
	}
	cmd.Flags().BoolVarP(&all, "all", "a", false, "also list ended runs, which keep only a log")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the list as JSON")
	return cmd
}

func listSandboxes(ctx context.Context, all, asJSON bool) error {
	sandboxes, _, err := openRegistry()
	if err != nil {
		return err
	}
	entries, err := sandboxes.List()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	lines := []*listed{}
	var asking sync.WaitGroup
	for _, entry := range entries {
		record, err := entry.Record()
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			say(err.Error())
		}
		line := &listed{
			Name: entry.Name, State: supervisor.StateOf(entry), Lasting: record.Lasting,
			Workspace: record.Workspace, Mode: record.Mode, Started: record.Started, Published: []string{},
		}
		if all || !onlyLog(entry, record, line.State) {
			lines = append(lines, line)
		}
		if line.State == supervisor.Running {
			asking.Go(func() { line.ask(ctx, entry) })
		}
	}
	asking.Wait()
	if asJSON {
		return showJSON(map[string]any{"version": 1, "sandboxes": lines})
	}
	rows := [][]string{{"NAME", "STATE", "MODE", "STARTED", "PORTS", "WORKSPACE"}}
	for _, line := range lines {
		started := ""
		if !line.Started.IsZero() {
			started = line.Started.Local().Format(time.DateTime)
		}
		rows = append(rows, []string{line.Name, string(line.State), line.Mode, started, strings.Join(line.Published, ","), line.Workspace})
	}
	return showRows(rows)
}

func (l *listed) ask(ctx context.Context, entry registry.Entry) {
	var status api.SandboxStatus
	if remote.Call(ctx, entry, api.Status, nil, &status) == nil {
		l.PID, l.Published, l.Socket = status.PID, status.Published, control.SocketPath(entry.Dir)
	}
}
