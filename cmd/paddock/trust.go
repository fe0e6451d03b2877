package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/paddock/paddock/internal/layers"
)

// trustJSON is one project file in --json output.
type trustJSON struct {
	Path    string      `json:"path"`
	Trusted bool        `json:"trusted"`
	SHA256  string      `json:"sha256,omitempty"`
	Widens  []entryJSON `json:"widens,omitempty"`
}

func newTrust() *cobra.Command {
	var revoke, asJSON bool
	cmd := &cobra.Command{
		Use:   "trust",
		Short: "Let this project's paddock.toml widen the policy",
		Long: `Show what this project's paddock.toml widens, and let it do so. Until then it can
only narrow the policy. Any change to the file makes it untrusted again.

In a subdirectory, this covers each paddock.toml up to the repository's top.`,
		Example:           "  paddock trust\n  paddock trust --revoke",
		Args:              takes(0, 0, "no argument"),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(*cobra.Command, []string) error {
			act := grantTrust
			if revoke {
				act = revokeTrust
			}
			files, err := act()
			if err != nil {
				return err
			}
			if asJSON {
				return showJSON(map[string]any{"version": 1, "files": files})
			}
			return showRows(trustRows(files))
		},
	}
	cmd.Flags().BoolVar(&revoke, "revoke", false, "end the trust")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the result as JSON")
	return cmd
}

func grantTrust() (files []trustJSON, err error) {
	if os.Getenv("PADDOCK_SANDBOX") != "" {
		return nil, errors.New("trust that is given inside a sandbox has no effect\nask the user to run paddock trust on the host")
	}
	loaded, err := layers.Load(layers.Request{Workspace: ".", Environ: os.Environ()})
	if err != nil {
		return nil, err
	}
	if len(loaded.Projects) == 0 {
		return nil, errors.New("there is no paddock.toml here\nwrite one with paddock init")
	}
	for _, project := range loaded.Projects {
		if err := layers.Trust(loaded.Dirs, project); err != nil {
			return nil, err
		}
		files = append(files, trustJSON{project.Path, true, project.Hash, entriesJSON(project.Widens())})
	}
	return files, nil
}

func revokeTrust() ([]trustJSON, error) {
	paths, err := layers.Revoke(".", os.Environ())
	files := []trustJSON{}
	for _, path := range paths {
		files = append(files, trustJSON{Path: path})
	}
	return files, err
}

func trustRows(files []trustJSON) (rows [][]string) {
	if len(files) == 0 {
		return [][]string{{"no paddock.toml was trusted here"}}
	}
	for _, file := range files {
		switch {
		case !file.Trusted:
			rows = append(rows, []string{"no longer trusted: " + file.Path})
		case len(file.Widens) == 0:
			rows = append(rows, []string{"trusted " + file.Path + ", which widens nothing"})
		default:
			rows = append(rows, []string{"trusted " + file.Path + ", which widens the policy with:"})
			for _, e := range file.Widens {
				if e.Name != "" {
					e.Value = e.Name + "=" + e.Value
				}
				rows = append(rows, []string{fmt.Sprintf("  line %d", e.Line), e.Key, e.Value})
			}
			rows = append(rows, []string{"undo this with: paddock trust --revoke"})
		}
	}
	return rows
}
