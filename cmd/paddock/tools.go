package main

import (
	"os"

	"github.com/paddock/paddock/internal/tools"
	"github.com/paddock/paddock/internal/tools/files"
)

// toolRole returns the main function of a hidden command that the agent's tools run
// inside, or nil. They bypass the command line's parser, which every call would pay for.
func toolRole(args []string) func() error {
	switch {
	case len(args) == 2 && args[1] == tools.FileCommand:
		return func() error { return files.Main(os.Stdin, os.Stdout) }
	case len(args) > 2 && args[1] == tools.InterpreterCommand:
		return func() error { return exitStatus(tools.BecomeInterpreter(args[2:])) }
	}
	return nil
}
