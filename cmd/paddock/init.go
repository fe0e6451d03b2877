package main

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/paddock/paddock/internal/layers"
	"github.com/paddock/paddock/internal/scaffold"
	"github.com/paddock/paddock/internal/view"
)

func newInit() *cobra.Command {
	var force, printOnly bool
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Write a paddock.toml for this project",
		Long: `Write a short paddock.toml with the profiles for the languages in this directory,
and trust it. The ports of a compose file are proposed in comments.`,
		Example:           "  paddock init\n  paddock init --print",
		Args:              takes(0, 0, "no argument"),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(*cobra.Command, []string) (err error) {
			toml, notes := scaffold.Policy(".")
			if printOnly {
				_, err = fmt.Print(toml)
			} else {
				err = writeProject(toml, force)
			}
			if err != nil {
				return err
			}
			for _, note := range notes {
				say(note)
			}
			return nil
		},
	}
	cmd.Flags().BoolVar(&force, "force", false, "replace an existing paddock.toml")
	cmd.Flags().BoolVar(&printOnly, "print", false, "print the policy, and write nothing")
	return cmd
}

func writeProject(toml string, force bool) error {
	_, dirs, err := view.Locate(os.Environ())
	if err != nil {
		return err
	}
	dir, err := os.Getwd()
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		return fmt.Errorf("cannot find the current directory: %w\nchange to a directory that exists", err)
	}
	// What is trusted is this text, whatever the file holds by then.
	project, err := layers.ParseProject(filepath.Join(dir, layers.ProjectFile), []byte(toml))
	if err != nil {
		return err
	}
	if err := createFile(layers.ProjectFile, toml, force); err != nil {
		return err
	}
	if err := layers.Trust(dirs, project); err != nil {
		return err
	}
	say("wrote paddock.toml, and trusted it\nsee its effect with: paddock policy show")
	return nil
}
