package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/paddock/paddock/internal/api"
	"github.com/paddock/paddock/internal/foreground"
	"github.com/paddock/paddock/internal/link"
	"github.com/paddock/paddock/internal/remote"
)

type execOptions struct {
	dir   string
	env   []string
	quiet bool
}

func newExec() *cobra.Command {
	var options execOptions
	cmd := &cobra.Command{
		Use:   "exec NAME [flags] -- COMMAND [ARGUMENT...]",
		Short: "Run a command in a running sandbox",
		Long: `Run a command in a running sandbox, in its workspace. It has a terminal if this
command does. Streams and the exit status pass through as for paddock run.

What the command leaves in the background goes on, and its output is dropped.`,
		Example: `  paddock exec dev -- npm test
  paddock exec dev -- sh -c 'npm run dev > dev.log 2>&1 &'
  paddock exec dev -- bash`,
		DisableFlagsInUseLine: true,
		ValidArgsFunction:     completeSandbox,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) < 2 || cmd.ArgsLenAtDash() == 0 || cmd.ArgsLenAtDash() > 1 {
				return errors.New("exec takes a sandbox's name and a command\nwrite paddock exec NAME -- COMMAND")
			}
			return options.run(cmd.Context(), args[0], args[1:])
		},
	}
	flags := cmd.Flags()
	flags.StringVarP(&options.dir, "dir", "C", "", "start in `DIR`, inside the sandbox and relative to its workspace")
	flags.StringArrayVar(&options.env, "env", nil, "pass the variable `NAME`, or set it with NAME=VALUE")
	flags.BoolVarP(&options.quiet, "quiet", "q", false, "print no hints after a command fails")
	return cmd
}

func (o execOptions) run(ctx context.Context, name string, args []string) error {
	m := &link.Exec{Args: args, Dir: o.dir}
	// The sandbox may have been started from another terminal, or from none.
	for _, variable := range append([]string{"TERM", "COLORTERM"}, o.env...) {
		if variable == "" || variable[0] == '=' {
			return fmt.Errorf("--env %q names no variable\nwrite NAME or NAME=VALUE", variable)
		}
		if strings.Contains(variable, "=") {
			m.Env = append(m.Env, variable)
		} else if value, ok := os.LookupEnv(variable); ok {
			m.Env = append(m.Env, variable+"="+value)
		}
	}
	entry, err := findSandbox(name)
	if err != nil {
		return err
	}
	box, err := remote.Attach(ctx, entry)
	if err != nil {
		return err
	}
	defer box.Close()
	result, err := foreground.Exec(box, m, foreground.Signals())
	defer result.PassInterrupt()
	sayNotices(entry)
	ask := func(path string) api.SandboxReport {
		account, _ := box.Report(ctx, path) // a sandbox that has ended has left its log
		return forLasting(account, name)
	}
	return report{ask: ask, args: args, quiet: o.quiet, attached: true}.end(result.Exited, err)
}

// forLasting words each fix for a sandbox that is already running.
func forLasting(account api.SandboxReport, name string) api.SandboxReport {
	for i, d := range account.Denials {
		if rule, ok := strings.CutPrefix(d.Fix, "allow it with --allow "); ok && !strings.Contains(rule, " ") {
			account.Denials[i].Fix = fmt.Sprintf("allow it with paddock set %s network.allow %s", name, rule)
		}
	}
	return account
}
