package main

import (
	"cmp"
	"os"

	"github.com/paddock/paddock/internal/tmux"
	"github.com/paddock/paddock/internal/tools"
	"github.com/paddock/paddock/internal/tools/files"
	"github.com/paddock/paddock/internal/workspace"
)

// toolRole returns the main function of a hidden command that the agent's tools or --tmux run
// inside, or nil. They bypass the command line's parser, which every call would pay for.
func toolRole(args []string) func() error {
	switch {
	case len(args) == 2 && args[1] == tools.FileCommand:
		return func() error { return files.Main(os.Stdin, os.Stdout) }
	case len(args) == 2 && args[1] == workspace.ApplyRole:
		return func() error { return workspace.ApplyInside(os.Stdin, os.Stdout) }
	case len(args) > 2 && args[1] == tools.InterpreterCommand:
		return func() error { return exitStatus(tools.BecomeInterpreter(args[2:])) }
	case len(args) > 1 && args[1] == tmux.Role:
		return func() error {
			status, err := tmux.Main(args[2:])
			return cmp.Or(err, error(exitStatus(status)))
		}
	}
	return nil
}
