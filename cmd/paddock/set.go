package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/paddock/paddock/internal/api"
	"github.com/paddock/paddock/internal/supervisor"
	"github.com/paddock/paddock/internal/text"
)

func newSet() *cobra.Command {
	var unset, reset, asJSON bool
	cmd := &cobra.Command{
		Use:   "set NAME (KEY VALUE | --unset KEY [VALUE] | --reset)",
		Short: "Change a sandbox's policy",
		Long: `Change one value of a sandbox's policy, until it is unset or reset. A list grows
by the value, a table takes NAME=VALUE, and a list of tables one inline TOML table.

network.mode, allow, deny, hosts, rules, publish and host_ports, and secrets, change
at once, and connections that are no longer allowed end. Every other key waits
for paddock restart. An invalid change changes nothing.`,
		Example: `  paddock set dev network.allow registry.npmjs.org
  paddock set dev secrets '{ env = "GH_TOKEN", from = "env:GH_TOKEN", hosts = ["api.github.com"] }'
  paddock set dev --unset secrets GH_TOKEN
  paddock policy show dev`,
		DisableFlagsInUseLine: true,
		ValidArgsFunction:     completeSandbox,
		RunE: func(cmd *cobra.Command, args []string) error {
			var p api.SetParams
			switch {
			case reset && !unset && len(args) == 1:
				p = api.SetParams{Action: api.ActionReset}
			case unset && !reset && len(args) == 2:
				p = api.SetParams{Action: api.ActionUnset, Key: args[1]}
			// An empty value may be a variable that was not set, and must not unset them all.
			case unset && !reset && len(args) == 3 && args[2] != "":
				p = api.SetParams{Action: api.ActionUnset, Key: args[1], Value: args[2]}
			case !unset && !reset && len(args) == 3:
				p = api.SetParams{Action: api.ActionSet, Key: args[1], Value: args[2]}
			default:
				return errors.New("set takes a sandbox's name, and then KEY VALUE, --unset KEY [VALUE] or --reset\nsee paddock set --help")
			}
			return set(cmd.Context(), args[0], p, asJSON)
		},
	}
	cmd.Flags().BoolVar(&unset, "unset", false, "take back a value that was set, or all of a key's")
	cmd.Flags().BoolVar(&reset, "reset", false, "take back everything that was set")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print what changed as JSON")
	return cmd
}

func set(ctx context.Context, name string, p api.SetParams, asJSON bool) error {
	host, hostErr := newHost()
	sandboxes, _, err := openRegistry()
	if err = errors.Join(hostErr, err); err != nil {
		return err
	}
	entry, err := findSandbox(name)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, 3*time.Minute) // a secret's command may take one
	defer cancel()
	result, err := supervisor.Set(ctx, host, sandboxes, entry, p)
	if err != nil {
		return err
	}
	if result.Running {
		result.Notes = append(result.Notes, waitingNotes(name, result.Changes)...)
	}
	if asJSON {
		result.Notes = append([]string{}, result.Notes...)
		return showJSON(struct {
			Version int `json:"version"`
			api.SetResult
		}{1, result})
	}
	err = showChanges(result)
	for _, note := range result.Notes {
		say(note)
	}
	return err
}

func showChanges(result api.SetResult) error {
	var rows [][]string
	for _, change := range result.Changes {
		verb, when := "set", "in force now"
		if change.Removed {
			verb = "unset"
		}
		if !result.Running {
			when = "from the next start"
		} else if change.Waits {
			when = "waits for restart"
		}
		rows = append(rows, []string{fmt.Sprintf("%s %s %s: %s", verb, change.Key, valueText(change.Name, change.Value), when)})
	}
	if len(rows) == 0 {
		rows = append(rows, []string{"nothing was set"})
	}
	if result.Ended > 0 {
		rows = append(rows, []string{fmt.Sprintf("open connections that this ended: %d", result.Ended)})
	}
	return showRows(rows)
}

func valueText(name, value string) string {
	if name != "" {
		return name + "=" + value
	}
	return value
}

// waitingNotes says what is true of a running sandbox until its restart.
func waitingNotes(name string, changes []api.LiveValue) (notes []string) {
	for _, change := range changes {
		if !change.Waits {
			continue
		}
		state := "does NOT hold yet"
		switch {
		case change.Removed:
			state = "is still in force"
		case change.Key == "files.hide":
			state += ": commands can read and change whatever they could before"
		case change.Key == "files.readonly":
			state += ": commands can change whatever they could before"
		case change.Key == "secrets":
			state += ": commands can read its file, which only a start can hide"
		}
		notes = append(notes, fmt.Sprintf("%s %s %s\nrun paddock restart %s, which ends the sandbox's processes",
			change.Key, text.Escape(valueText(change.Name, change.Value)), state, name))
	}
	return notes
}
