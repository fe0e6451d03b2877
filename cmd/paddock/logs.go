package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/paddock/paddock/internal/audit"
	"github.com/paddock/paddock/internal/backend/vm"
	"github.com/paddock/paddock/internal/registry"
)

func newLogs() *cobra.Command {
	var follow, asJSON, console bool
	cmd := &cobra.Command{
		Use:   "logs [NAME]",
		Short: "Show what a sandbox ran, reached and was denied",
		Long: `Show a sandbox's audit log: each command, each decision with the rule that made
it, and each use of a secret. Without a name, list the sandboxes that have a log.`,
		Example: `  paddock run --name build -- make
  paddock logs build
  paddock logs build -f --json`,
		Args:              takes(0, 1, "at most one sandbox's name"),
		ValidArgsFunction: completeLog,
		RunE: func(_ *cobra.Command, args []string) error {
			sandboxes, _, err := openRegistry()
			switch {
			case err != nil:
				return err
			case console && (len(args) == 0 || follow):
				return errors.New("--console needs a sandbox's name, and cannot follow\npaddock logs lists them")
			case console:
				return showConsole(sandboxes, args[0], asJSON)
			case len(args) == 1:
				return showLog(sandboxes, args[0], follow, asJSON)
			case follow:
				return errors.New("--follow needs a sandbox's name\npaddock logs lists them")
			}
			return listLogs(sandboxes, asJSON)
		},
	}
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "go on until the sandbox ends")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON, one line for each event")
	cmd.Flags().BoolVar(&console, "console", false, "show the end of a VM's console instead")
	return cmd
}

func showConsole(sandboxes registry.Registry, name string, asJSON bool) error {
	entry, err := sandboxes.Find(name)
	if err != nil {
		return err
	}
	lines, err := vm.Console(entry.Dir)
	switch {
	case errors.Is(err, os.ErrNotExist):
		return fmt.Errorf("%s has not run in a VM, so it has no console\nsee paddock logs %[1]s", entry.Name)
	case err != nil:
		return fmt.Errorf("cannot read the console: %w\ncheck the file's permissions", err)
	case asJSON:
		return json.NewEncoder(os.Stdout).Encode(map[string]any{"version": 1, "console": append([]string{}, lines...)})
	}
	for _, line := range lines {
		if _, err := fmt.Println(line); err != nil {
			return err
		}
	}
	return nil
}

func showLog(sandboxes registry.Registry, name string, follow, asJSON bool) error {
	entry, err := sandboxes.Find(name)
	if err != nil {
		return err
	}
	encoder := json.NewEncoder(os.Stdout)
	return audit.Read(entry.Dir, func() bool { return follow && entry.Running() }, func(event audit.Event) error {
		if asJSON {
			return encoder.Encode(event)
		}
		_, err := fmt.Println(event)
		return err
	})
}

// logSummary is the beginning of one sandbox's log.
type logSummary struct {
	Name      string    `json:"name"`
	Running   bool      `json:"running"`
	Started   time.Time `json:"started"`
	Workspace string    `json:"workspace"`
	Command   []string  `json:"command"`
}

func listLogs(sandboxes registry.Registry, asJSON bool) error {
	entries, err := sandboxes.List()
	if err != nil {
		return err
	}
	logs := []logSummary{}
	enough := errors.New("enough")
	for _, entry := range entries {
		log := logSummary{Name: entry.Name, Running: entry.Running(), Command: []string{}}
		err := audit.Read(entry.Dir, func() bool { return false }, func(event audit.Event) error {
			switch event.Kind {
			case audit.Start:
				log.Started, log.Workspace = event.Time, event.Target
			case audit.Command:
				log.Command = event.Args
				return enough
			}
			return nil
		})
		if err != nil && !errors.Is(err, enough) {
			return err
		}
		if !log.Started.IsZero() {
			logs = append(logs, log)
		}
	}
	slices.SortFunc(logs, func(a, b logSummary) int { return a.Started.Compare(b.Started) })
	if asJSON {
		return json.NewEncoder(os.Stdout).Encode(map[string]any{"version": 1, "logs": logs})
	}
	rows := [][]string{{"NAME", "STATE", "STARTED", "WORKSPACE", "COMMAND"}}
	for _, log := range logs {
		state, command := "ended", []rune(strings.Join(log.Command, " "))
		if log.Running {
			state = "running"
		}
		rows = append(rows, []string{log.Name, state, log.Started.Local().Format(time.DateTime), log.Workspace, string(command[:min(len(command), 50)])})
	}
	return showRows(rows)
}
