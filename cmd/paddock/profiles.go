package main

import (
	"cmp"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/paddock/paddock/internal/cli"
	"github.com/paddock/paddock/internal/layers"
	"github.com/paddock/paddock/internal/state"
	"github.com/paddock/paddock/internal/view"
)

// profileJSON is one profile in --json output.
type profileJSON struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	Builtin     bool   `json:"builtin"`
	File        string `json:"file,omitempty"`
	TOML        string `json:"toml,omitempty"`
}

func newProfiles() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "profiles [NAME]",
		Short: "List the profiles, or print one",
		Long: `List the profiles that -p and extends can name, or print one's TOML.

Your own are the files ~/.config/paddock/profiles/NAME.toml. One with the name of
a built-in profile takes its place, and may extend it.`,
		Example:           "  paddock profiles\n  paddock profiles python",
		Args:              takes(0, 1, "at most one name"),
		ValidArgsFunction: cli.CompleteProfiles,
		RunE: func(_ *cobra.Command, args []string) error {
			_, dirs, err := view.Locate(os.Environ())
			if err != nil {
				return err
			}
			if len(args) == 1 {
				return showProfile(dirs, args[0], asJSON)
			}
			return listProfiles(dirs, asJSON)
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func listProfiles(dirs state.Dirs, asJSON bool) error {
	profiles, err := layers.Profiles(dirs)
	if err != nil {
		return err
	}
	var all []profileJSON
	rows := [][]string{{"NAME", "FROM", "DESCRIPTION"}}
	for _, p := range profiles {
		all = append(all, profileJSON{Name: p.Name, Description: p.Description, Builtin: p.File == "", File: p.File})
		rows = append(rows, []string{p.Name, cmp.Or(p.File, "built-in"), p.Description})
	}
	if asJSON {
		return showJSON(map[string]any{"version": 1, "profiles": all})
	}
	return showRows(rows)
}

func showProfile(dirs state.Dirs, name string, asJSON bool) error {
	p, err := layers.FindProfile(dirs, name)
	if err != nil {
		return err
	}
	if asJSON {
		return showJSON(map[string]any{"version": 1, "profiles": []profileJSON{{p.Name, p.Description, p.File == "", p.File, p.TOML}}})
	}
	var rows [][]string
	for line := range strings.Lines(p.TOML) {
		rows = append(rows, []string{strings.ReplaceAll(strings.TrimSuffix(line, "\n"), "\t", "  ")})
	}
	return showRows(rows)
}
