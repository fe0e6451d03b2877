package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/paddock/paddock/internal/api"
	"github.com/paddock/paddock/internal/cli"
	"github.com/paddock/paddock/internal/policy"
	"github.com/paddock/paddock/internal/srt"
	"github.com/paddock/paddock/internal/supervisor"
)

func newPolicy() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "policy",
		Short:   "Show the policy, or import one",
		Example: "  paddock policy show -p node\n  paddock policy import ~/.srt-settings.json",
		Args:    takes(0, 0, "the command show or import"),
		RunE:    func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(newPolicyShow(), newPolicyImport())
	return cmd
}

func newPolicyShow() *cobra.Command {
	var flags cli.PolicyFlags
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "show [NAME] [flags]",
		Short: "Show each value of the policy, and where it was set",
		Long: `Show the policy that paddock run would use here with the same flags: each value,
with its layer, file and line. A secret is shown by its source, which is not read.

With a name, show that sandbox's: what is in force if it runs, and what waits for a restart.`,
		Example:           "  paddock policy show\n  paddock policy show -p claude --json\n  paddock policy show dev",
		Args:              takes(0, 1, "at most one sandbox's name"),
		ValidArgsFunction: completeSandbox,
		RunE: func(cmd *cobra.Command, args []string) error {
			return showPolicy(cmd.Context(), strings.Join(args, ""), &flags, asJSON)
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the policy as JSON")
	flags.Register(cmd)
	return cmd
}

// policyFor returns a sandbox's policy, or without a name that of a run here.
func policyFor(ctx context.Context, name string, flags *cli.PolicyFlags) (api.SandboxPolicy, error) {
	if name == "" {
		loaded, err := flags.Load(say)
		if err != nil {
			return api.SandboxPolicy{}, err
		}
		return api.SandboxPolicy{
			Policy: loaded.Policy, Ignored: loaded.Ignored, Sources: loaded.Sources, Workspace: loaded.Workspace, Home: loaded.Home,
		}, nil
	}
	if flags.Any() {
		return api.SandboxPolicy{}, errors.New("a sandbox has its own policy, which flags do not add to\nleave out the flags or the name")
	}
	entry, err := findSandbox(name)
	if err != nil {
		return api.SandboxPolicy{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	return supervisor.PolicyOf(ctx, supervisor.Host{Environ: os.Environ(), Notify: say}, entry)
}

func showPolicy(ctx context.Context, name string, flags *cli.PolicyFlags, asJSON bool) error {
	shown, err := policyFor(ctx, name, flags)
	if err != nil {
		return err
	}
	entries := shown.Policy.Entries()
	if asJSON {
		all := map[string]any{"version": 1, "values": entriesJSON(entries), "ignored": entriesJSON(shown.Ignored)}
		if name != "" {
			all["running"], all["waiting"] = shown.Running, shown.Waiting
		}
		return showJSON(all)
	}
	rows := [][]string{{"KEY", "VALUE", "LAYER", "SET AT"}}
	for _, e := range entries {
		where := e.Origin.String()
		if e.Origin.Source == "" {
			where = ""
		}
		if e.Origin.Layer == "live" && slices.Contains(shown.Waiting, api.LiveValue{Key: e.Key, Name: e.Name, Value: e.Value, Removed: true, Waits: true}) {
			where += ": in force until restart"
		}
		rows = append(rows, []string{e.Key, valueText(e.Name, e.Value), e.Origin.Layer, where})
	}
	for _, change := range shown.Waiting {
		if !change.Removed {
			rows = append(rows, []string{change.Key, valueText(change.Name, change.Value), "live", "paddock set: NOT in force, waits for restart"})
		}
	}
	return showRows(rows)
}

func newPolicyImport() *cobra.Command {
	var output string
	var force bool
	cmd := &cobra.Command{
		Use:   "import FILE",
		Short: "Convert the settings of srt, fence or asb",
		Long: `Convert a JSON settings file of srt, fence or asb to a policy, and print it.
Whatever has no equivalent is named on standard error, and in comments.`,
		Example: "  paddock policy import ~/.srt-settings.json -o paddock.toml",
		Args:    takes(1, 1, "one settings file"),
		RunE:    func(_ *cobra.Command, args []string) error { return importPolicy(args[0], output, force) },
	}
	cmd.Flags().StringVarP(&output, "output", "o", "", "write the policy to `FILE`")
	cmd.Flags().BoolVar(&force, "force", false, "with --output, replace the file")
	return cmd
}

func importPolicy(file, output string, force bool) error {
	data, err := policy.ReadFile(file)
	if err != nil {
		return err
	}
	toml, notes, err := srt.Convert(data, file)
	if err != nil {
		return err
	}
	for _, note := range notes {
		say(note)
	}
	if output != "" {
		return createFile(output, toml, force)
	}
	_, err = fmt.Print(toml)
	return err
}
