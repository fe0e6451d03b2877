package main

import (
	"bufio"
	"errors"
	"fmt"
	"math"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/paddock/paddock/internal/supervisor"
	"github.com/paddock/paddock/internal/terminal"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/workspace"
)

func newApply() *cobra.Command {
	var branch, from, to string
	var all, yes, asJSON bool
	cmd := &cobra.Command{
		Use:   "apply NAME [PATH...]",
		Short: "Bring a sandbox's changes into your checkout",
		Long: `Merge the changes of a git workspace, committed or not, with your own. If any path
conflicts, nothing is changed. Your index and branches are left alone.

It asks before it writes executables, hooks, your tools' settings, or links that
lead out. It does not ask about source code or a Makefile: read the diff first.

With --branch, it brings the commits instead, and writes no file.`,
		Example:           "  paddock apply fix\n  paddock apply fix src/parser\n  paddock apply fix --branch agent/fix",
		Args:              takes(1, math.MaxInt, "a sandbox's name, and any number of paths"),
		ValidArgsFunction: completeSandbox,
		RunE: func(cmd *cobra.Command, args []string) error {
			name, toBranch := args[0], cmd.Flags().Changed("branch")
			if toBranch && len(args) > 1 {
				return errors.New("--branch brings whole commits, so it takes no paths\nleave out one or the other")
			}
			if from != "" && !toBranch {
				return errors.New("--from chooses the commits for a branch\nname that with --branch")
			}
			w, err := openToApply(name, to)
			if err != nil {
				return err
			}
			if toBranch {
				return applyBranch(w, name, branch, from, asJSON)
			}
			if all {
				w = w.FromStart()
			}
			applied, err := w.Apply(fromHere(w, args[1:]), confirmRisks(yes))
			if err != nil {
				return err
			}
			if asJSON {
				return showJSON(map[string]any{"version": 1, "files": applied.Files, "remaining": applied.Remaining, "submodules": applied.Submodules})
			}
			if moved := applied.Submodules; len(moved) > 0 {
				say(fmt.Sprintf("the sandbox changed the commit of %s, and only files were applied:%s\nbring the commits too: paddock apply %s --branch %[3]s/work",
					countOf(len(moved), "submodule"), firstPaths(moved), text.Shell(name)))
			}
			summary := "nothing to apply"
			if len(applied.Files) > 0 {
				summary = "applied " + countOf(len(applied.Files), "file")
			} else if !all && applied.Remaining == 0 {
				summary += "; to repeat what was applied before, add --all"
			}
			if applied.Remaining > 0 {
				summary += fmt.Sprintf(", and left %d for later", applied.Remaining)
			}
			return showFiles(applied.Files, summary)
		},
	}
	cmd.Flags().StringVar(&branch, "branch", "", "make or fast-forward this `branch` with the sandbox's commits")
	cmd.Flags().StringVar(&from, "from", "", "with --branch, bring this `revision` of the sandbox in place of HEAD")
	cmd.Flags().StringVar(&to, "to", "", "apply to the checkout whose top is `DIR`, as after a move")
	cmd.Flags().BoolVar(&all, "all", false, "also bring the changes that were applied before")
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "write what your machine may run without asking")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the result as JSON")
	return cmd
}

func openToApply(name, to string) (*workspace.Workspace, error) {
	entry, err := findSandbox(name)
	if err != nil {
		return nil, err
	}
	host, err := newHost()
	if err != nil {
		return nil, err
	}
	// A record that cannot be read is reported below.
	if record, err := entry.Record(); err == nil && to == "" {
		if err := supervisor.CheckPresent(host, entry, record); err != nil {
			return nil, err
		}
	}
	return supervisor.Workspace(host, entry, to)
}

func applyBranch(w *workspace.Workspace, name, branch, from string, asJSON bool) error {
	result, err := w.ApplyBranch(branch, from)
	if err != nil {
		return err
	}
	if asJSON {
		return showJSON(struct {
			Version int `json:"version"`
			workspace.Branched
		}{1, result})
	}
	if n := len(result.Uncommitted); n > 0 {
		say(fmt.Sprintf("the branch lacks the uncommitted changes to %s, such as:%s\ncommit them inside and apply again, or take the files: paddock apply %s",
			countOf(n, "file"), firstPaths(result.Uncommitted), text.Shell(name)))
	}
	if result.Submodules {
		say("some work inside submodules or nested repositories was not brought over\npush it from inside, or take the files: paddock apply " + text.Shell(name))
	}
	rows := [][]string{{fmt.Sprintf("%s is at %.12s, with %s", branch, result.Commit, countOf(result.Commits, "new commit"))}}
	for _, made := range result.SubmoduleBranches {
		rows = append(rows, []string{fmt.Sprintf("the submodule %s has its commits on %s", made.Path, made.Branch)})
	}
	return showRows(rows)
}

func firstPaths(paths []string) string {
	var list strings.Builder
	for _, path := range paths[:min(len(paths), 20)] {
		list.WriteString("\n  " + text.Escape(path))
	}
	return list.String()
}

func showFiles(files []workspace.File, summary string) error {
	var rows [][]string
	for _, f := range files {
		rows = append(rows, []string{f.Status, f.Path})
	}
	return showRows(append(rows, []string{summary}))
}

// confirmRisks asks on the terminal. Without one it returns nil, which refuses.
func confirmRisks(yes bool) workspace.Confirm {
	if yes {
		return func([]workspace.Risk) error { return nil }
	}
	if !terminal.Is(os.Stdin) || !terminal.Is(os.Stderr) {
		return nil
	}
	return func(risks []workspace.Risk) error {
		say("your machine may run these:" + workspace.ListRisks(risks))
		fmt.Fprint(os.Stderr, prefix+"write them? [y/N] ")
		answer, _ := bufio.NewReader(os.Stdin).ReadString('\n')
		if answer = strings.ToLower(strings.TrimSpace(answer)); answer != "y" && answer != "yes" {
			return errors.New("nothing was changed\nread them with paddock diff")
		}
		return nil
	}
}
