package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/paddock/paddock/internal/server/model"
	"github.com/paddock/paddock/internal/server/review"
	"github.com/paddock/paddock/internal/terminal"
)

func newReview() *cobra.Command {
	var where place
	var modelID string
	cmd := &cobra.Command{
		Use:   "review",
		Short: "Have a model answer a sandbox's question, as its approvals command",
		Long: `Have a model answer a sandbox's question, as its approvals command. No server is needed.

It reads the question from standard input, and prints allow, deny or defer with a reason, as JSON.
PADDOCK_TASK says what you have asked for, where the sandbox's command line does not.`,
		Example: `  [approvals]
  command = "paddockd review --model claude-haiku-4-5"
  timeout = "7m"`,
		Args: exactly(0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			c, dir, err := where.load()
			if err != nil {
				return err
			}
			if c.Review.Model = cmp.Or(modelID, c.Review.Model); c.Review.Model == "" {
				return errors.New("no model is named: add --model, or set model under [review] in the --config file")
			} else if terminal.Is(os.Stdin) {
				return errors.New("this command is for a policy's [approvals] command\nsee paddockd review --help")
			}
			question, err := review.ReadInquiry(os.Stdin)
			if err != nil {
				return err
			}
			for _, path := range []string{where.config, string(dir)} {
				if path != "" && question.Workspace != "" && passesThrough(path, question.Workspace) {
					return fmt.Errorf("%s is in the workspace, where the sandbox could change it; move it out", path)
				}
			}
			if task := os.Getenv("PADDOCK_TASK"); task != "" {
				// First, since it is older than any prompt, and the last is the one that must be shown.
				question.UserAsked = append([]string{task}, question.UserAsked...)
			}
			models, err := model.New(c.Models, string(dir), os.Getenv)
			if err != nil {
				return err
			}
			reviewer, err := review.New(c.Review, models)
			if err != nil {
				return err
			}
			_, err = os.Stdout.Write(reviewer.Answer(cmd.Context(), question))
			return err
		},
	}
	where.addFlags(cmd)
	cmd.Flags().StringVar(&modelID, "model", "", "the `MODEL` that judges (default the configuration's review.model)")
	return cmd
}

// passesThrough reports whether a path, or a link on the way to it, is in a directory.
func passesThrough(path, dir string) bool {
	dir, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return false
	}
	for path, _ = filepath.Abs(path); path != filepath.Dir(path); path = filepath.Dir(path) {
		if target, err := filepath.EvalSymlinks(path); err == nil {
			if rest, err := filepath.Rel(dir, target); err == nil && filepath.IsLocal(rest) {
				return true
			}
		}
	}
	return false
}
