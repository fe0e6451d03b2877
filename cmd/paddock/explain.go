package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/paddock/paddock/internal/api"
	"github.com/paddock/paddock/internal/cli"
	"github.com/paddock/paddock/internal/explain"
	"github.com/paddock/paddock/internal/gitrepo"
	"github.com/paddock/paddock/internal/view"
)

type explainOptions struct {
	cli.PolicyFlags
	json, path, host, allowHome bool
	method, name                string
}

func newExplain() *cobra.Command {
	var options explainOptions
	cmd := &cobra.Command{
		Use:   "explain PATH-OR-HOST [flags]",
		Short: "Say which rule decides on a path or a host, and how to allow it",
		Long: `Say what paddock run, here and with the same flags, would let a command do with
a path or a host, which rule decides that, and the smallest change that allows it.

It starts no sandbox, reads no secret and makes no DNS query. A host's port
defaults to 443. It exits 0 whatever the answer is.`,
		Example: `  paddock explain ~/.aws/credentials
  paddock explain registry.npmjs.org -p node
  paddock explain https://api.github.com/repos/acme/app --method DELETE`,
		Args: takes(1, 1, "one path, host or URL"),
		RunE: func(cmd *cobra.Command, args []string) error { return options.run(cmd.Context(), args[0]) },
	}
	flags := cmd.Flags()
	flags.BoolVar(&options.path, "path", false, "take the argument for a path")
	flags.BoolVar(&options.host, "host", false, "take the argument for a host")
	flags.StringVar(&options.method, "method", "", "judge a request with this `METHOD` (default GET for a URL)")
	flags.StringVar(&options.name, "name", "", "judge by the policy of the sandbox `NAME`, in its workspace")
	flags.BoolVar(&options.json, "json", false, "print the answer as JSON")
	options.Register(cmd)
	flags.BoolVar(&options.allowHome, "allow-home-workspace", false, "accept home, or a system directory, as the workspace")
	return cmd
}

func (o *explainOptions) run(ctx context.Context, subject string) error {
	if o.path && (o.host || o.method != "") {
		return errors.New("--path goes with neither --host nor --method\nleave one of them out")
	}
	loaded, err := policyFor(ctx, o.name, &o.PolicyFlags)
	if err != nil {
		return err
	}
	for i := range loaded.Policy.Secrets {
		// A running sandbox lists only the secrets that have a value.
		loaded.Policy.Secrets[i].Value.Optional = loaded.Policy.Secrets[i].Value.Optional && !loaded.Running
	}
	report, err := o.report(loaded, subject)
	if err != nil {
		return err
	}
	if len(loaded.Waiting) > 0 {
		report.Notes = append(report.Notes, "this leaves out the changes that wait for a restart: see paddock policy show "+o.name)
	}
	if o.json {
		return showJSON(report)
	}
	return showRows(explanationRows(report))
}

func (o *explainOptions) report(loaded api.SandboxPolicy, subject string) (report explain.Report, err error) {
	if o.host || o.method != "" || !o.path && looksLikeHost(subject) {
		target, err := explain.ParseTarget(subject, o.method)
		if err != nil {
			return report, err
		}
		report = explain.Host(loaded.Policy, os.Getenv, target)
		if !o.host && o.method == "" && !strings.Contains(subject, ":") && !report.Answers[0].Allowed {
			report.Notes = append(report.Notes, "if you meant a file that does not exist yet, add --path")
		}
		return report, nil
	}
	binary, err := executable()
	if err != nil {
		return report, err
	}
	if subject == "~" || strings.HasPrefix(subject, "~/") {
		subject = loaded.Home + subject[1:]
	}
	path := gitrepo.Join(loaded.Workspace, subject)
	if !strings.Contains(path, "..") { // which may follow a symbolic link
		path = filepath.Clean(path)
	}
	return explain.Path(view.Config{
		Policy: loaded.Policy, Workspace: loaded.Workspace, Environ: os.Environ(),
		AllowHome: o.allowHome || loaded.AllowHome, Trusted: append(loaded.Sources, binary), Notify: say,
	}, path)
}

func looksLikeHost(s string) bool {
	if strings.Contains(s, "://") {
		return true
	}
	if _, err := os.Lstat(s); err == nil || strings.Contains(s, "/") {
		return false
	}
	_, err := explain.ParseTarget(s, "")
	return err == nil && (s == "localhost" || strings.ContainsAny(s, ".:"))
}

func explanationRows(report explain.Report) [][]string {
	rows := [][]string{{report.Subject}}
	for _, answer := range report.Answers {
		verdict := "denied"
		if answer.Allowed {
			verdict = "allowed"
		} else if answer.Asks {
			verdict = "asks"
		}
		rows = append(rows, []string{"  " + answer.Action, verdict + ": " + answer.Reason})
		if answer.Rule != "" {
			rows = append(rows, []string{"", fmt.Sprintf("%s (from %s)", answer.Rule, answer.Origin)})
		}
		if answer.Fix != "" {
			rows = append(rows, []string{"", answer.Fix})
		}
	}
	for _, note := range report.Notes {
		rows = append(rows, []string{"  note", note})
	}
	return rows
}
