// Paddock runs commands in a sandbox. Re-executed inside one, it is the guest.
//
//go:debug containermaxprocs=0
//go:debug updatemaxprocs=0
package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/paddock/paddock/cmd/paddock/spare"
	"github.com/paddock/paddock/internal/backend/native"
	"github.com/paddock/paddock/internal/cli"
	"github.com/paddock/paddock/internal/guest"
	"github.com/paddock/paddock/internal/keeper"
	"github.com/paddock/paddock/internal/supervisor"
	"github.com/paddock/paddock/internal/vminit"
	"github.com/paddock/paddock/internal/vmjail"
)

// exitStatus ends the program with a status, when all has been said.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

func main() {
	var run func() error
	for _, role := range []func([]string) func() error{guest.Role, toolRole, vminit.Main, vmjail.Main, keeper.Main} {
		if run = role(os.Args); run != nil {
			break
		}
	}
	if run == nil {
		run = newRoot(os.Args[1:]).Execute
	}
	err := run()
	native.Backend{Spare: spare.Guests}.Close()
	var status exitStatus
	if err != nil && !errors.As(err, &status) {
		say(cli.Failure(err))
		status = supervisor.StatusFailure
	}
	os.Exit(int(status))
}

func newRoot(args []string) *cobra.Command {
	root := &cobra.Command{
		Use:   "paddock",
		Short: "A sandbox for coding agents",
		Long: `Paddock runs a command with your project and your toolchains, but without the
rest of your home directory, your keys or the open network. It says what it
refused, and how to allow it.`,
		Example: `  paddock run -p claude -- claude
  paddock run -p node -- npm install
  paddock explain ~/.ssh
  paddock doctor`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
		Args:          noSuchCommand,
		RunE:          func(cmd *cobra.Command, _ []string) error { return cmd.Help() },

		SuggestionsMinimumDistance: 2,
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w\nsee %s --help", err, cmd.CommandPath())
	})
	// Building the others would slow every start.
	if len(args) > 0 {
		if only := map[string]func() *cobra.Command{"run": newRun, "exec": newExec}[args[0]]; only != nil {
			root.AddCommand(only())
			return root
		}
	}
	cobra.EnableCommandSorting = false
	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, command := range commands {
			command.GroupID = title
			root.AddCommand(command)
		}
	}
	group("Run", newRun(), newMCP())
	group("Keep a sandbox", newUp(), newExec(), newCp(), newSet(), newStop(), newRestart(), newLs(), newRm(), newPrune(), newVolumes())
	group("Review its work", newDiff(), newApply(), newCheckpoint(), newUndo())
	group("Watch it", newApprovals(), newLogs(), newJobs())
	group("Shape the policy", newInit(), newTrust(), newProfiles(), newPolicy(), newExplain())
	root.AddCommand(newDoctor(), newProbe(), newSupervise(), newFiles())
	return root
}

var noSuchCommand = cli.NoArguments("to run a program, use paddock run -- COMMAND; ")
