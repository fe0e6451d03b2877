package main

import (
	"errors"
	"math"

	"github.com/spf13/cobra"

	"github.com/paddock/paddock/internal/registry"
	"github.com/paddock/paddock/internal/remote"
	"github.com/paddock/paddock/internal/supervisor"
)

// eachSandbox goes on past a name that fails, so that one typo spoils no other.
func eachSandbox(names []string, do func(registry.Entry) error) error {
	var failed error
	for _, name := range names {
		entry, err := findSandbox(name)
		if err == nil {
			err = do(entry)
		}
		if err != nil {
			say(err.Error())
			failed = exitStatus(supervisor.StatusFailure)
		}
	}
	return failed
}

func newStop() *cobra.Command {
	return &cobra.Command{
		Use:   "stop NAME...",
		Short: "Stop a sandbox, and keep its workspace",
		Long: `Stop a sandbox. Its processes get SIGTERM, and two seconds to end. Its workspace,
home, checkpoints and log stay, and paddock up NAME resumes it.`,
		Args:              takes(1, math.MaxInt, "the names of sandboxes"),
		ValidArgsFunction: completeSandbox,
		RunE: func(cmd *cobra.Command, args []string) error {
			return eachSandbox(args, func(entry registry.Entry) error {
				defer sayNotices(entry)
				return remote.Stop(cmd.Context(), entry)
			})
		},
	}
}

func newRm() *cobra.Command {
	var force bool
	cmd := &cobra.Command{
		Use:   "rm NAME...",
		Short: "Stop a sandbox, and remove all that it keeps",
		Long: `Stop a sandbox, and remove its private workspace, its checkpoints and its log. A
private workspace with work that has not been applied needs --force. Your own
checkout is never removed.`,
		Args:              takes(1, math.MaxInt, "the names of sandboxes"),
		ValidArgsFunction: completeSandbox,
		RunE: func(cmd *cobra.Command, args []string) error {
			host, hostErr := newHost()
			sandboxes, _, err := openRegistry()
			if err = errors.Join(hostErr, err); err != nil {
				return err
			}
			return eachSandbox(args, func(entry registry.Entry) error {
				return supervisor.Remove(cmd.Context(), host, sandboxes, entry, force)
			})
		},
	}
	cmd.Flags().BoolVarP(&force, "force", "f", false, "also remove work that has not been applied")
	return cmd
}
