package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/paddock/paddock/internal/api"
	"github.com/paddock/paddock/internal/approval"
	"github.com/paddock/paddock/internal/control"
	"github.com/paddock/paddock/internal/registry"
)

// callTimeout bounds a call to a sandbox, whose supervisor may be suspended.
const callTimeout = 2 * time.Second

func newApprovals() *cobra.Command {
	var asJSON, watch bool
	cmd := &cobra.Command{
		Use:   "approvals",
		Short: "List, watch and answer the questions of running sandboxes",
		Long: `List the hosts that running sandboxes are waiting for, and those that they were
denied and that you can still allow.

While "paddock approvals --watch" runs, a sandbox with no terminal of its own holds
its connection for your answer, where it would otherwise deny at once.`,
		Example: `  paddock approvals --watch
  paddock approvals allow 3f9a1c
  paddock approvals allow registry.npmjs.org --always
  paddock approvals deny 3f9a1c`,
		Args: noSuchCommand,
		RunE: func(*cobra.Command, []string) error {
			if watch {
				return watchQuestions(asJSON)
			}
			return listQuestions(asJSON)
		},
		SuggestionsMinimumDistance: 2,
	}
	cmd.Flags().BoolVarP(&watch, "watch", "w", false, "show questions as they come, and take answers if this is a terminal")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON; with --watch, one line for each question")

	var once, always bool
	allow := answerCommand("allow", "Allow a host for its sandbox", func() approval.Answer {
		switch {
		case once:
			return approval.Once
		case always:
			return approval.Always
		}
		return approval.Sandbox
	})
	allow.Flags().BoolVar(&once, "once", false, "allow only the connections that wait, or else the next one")
	allow.Flags().BoolVar(&always, "always", false, "also save it to your own policy for the project")
	allow.MarkFlagsMutuallyExclusive("once", "always")
	cmd.AddCommand(allow, answerCommand("deny", "Deny a host, and stop its sandbox asking", func() approval.Answer { return approval.Deny }))
	return cmd
}

func answerCommand(name, short string, answer func() approval.Answer) *cobra.Command {
	return &cobra.Command{
		Use:   name + " ID-OR-HOST",
		Short: short,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) != 1 {
				return fmt.Errorf("%s takes one question's ID, or its host\npaddock approvals lists them", cmd.CommandPath())
			}
			return nil
		},
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(_ *cobra.Command, args []string) error { return answerNamed(args[0], answer()) },
	}
}

// questions gathers those of every running sandbox, oldest first.
func questions(sandboxes registry.Registry) ([]approval.Question, error) {
	entries, err := sandboxes.List()
	ctx, cancel := context.WithTimeout(context.Background(), callTimeout)
	defer cancel()
	lists := make([][]approval.Question, len(entries))
	var asking sync.WaitGroup
	for i, entry := range entries {
		if entry.Running() {
			// One that is starting, ending or suspended has none to answer.
			asking.Go(func() { _ = control.Call(ctx, entry.Dir, api.Questions, nil, &lists[i]) })
		}
	}
	asking.Wait()
	all := append([]approval.Question{}, slices.Concat(lists...)...)
	slices.SortFunc(all, func(a, b approval.Question) int { return a.Asked.Compare(b.Asked) })
	return all, err
}

func listQuestions(asJSON bool) error {
	sandboxes, _, err := openRegistry()
	if err != nil {
		return err
	}
	all, err := questions(sandboxes)
	if err != nil {
		return err
	}
	if asJSON {
		return json.NewEncoder(os.Stdout).Encode(map[string]any{"version": 1, "questions": all})
	}
	rows := [][]string{{"ID", "STATE", "HOST", "REQUESTS", "SANDBOX", "WORKSPACE"}}
	for _, q := range all {
		rows = append(rows, []string{q.ID, string(q.State), q.Target(), strconv.Itoa(q.Requests), q.Sandbox, q.Workspace})
	}
	return showRows(rows)
}

func answerNamed(name string, answer approval.Answer) error {
	sandboxes, _, err := openRegistry()
	if err != nil {
		return err
	}
	all, err := questions(sandboxes)
	if err != nil {
		return err
	}
	// A sandbox chooses its hosts, and could pick one that looks like another's ID.
	matching := slices.DeleteFunc(all, func(q approval.Question) bool { return q.ID != name && q.Host != name && q.Target() != name })
	switch len(matching) {
	case 0:
		return fmt.Errorf("no running sandbox has asked about %q\npaddock approvals lists the questions; for a later run, use --allow", name)
	case 1:
		return answerQuestion(sandboxes, matching[0], answer)
	}
	return fmt.Errorf("%d questions match %q\ngive an ID from paddock approvals", len(matching), name)
}

func answerQuestion(sandboxes registry.Registry, q approval.Question, answer approval.Answer) error {
	entry, err := sandboxes.Find(q.Sandbox)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), 5*callTimeout)
	defer cancel()
	err = control.Call(ctx, entry.Dir, api.Answer, api.AnswerParams{ID: q.ID, Answer: answer, By: "paddock approvals"}, nil)
	if errors.Is(err, control.ErrNotServing) {
		return fmt.Errorf("the sandbox %s has ended\nfor a later run, use --allow %s", q.Sandbox, q.Rule())
	}
	if err == nil {
		_, err = fmt.Printf("%s: %s, for %s\n", q.Rule(), answer.Meaning(), q.Sandbox)
	}
	return err
}
