package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/paddock/paddock/internal/policy"
	"github.com/paddock/paddock/internal/srt"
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
	var flags policyFlags
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "show [flags]",
		Short: "Show each value of the policy, and where it was set",
		Long: `Show the policy that paddock run would use here with the same flags: each value,
with its layer, file and line. A secret is shown by its source, which is not read.`,
		Example:           "  paddock policy show\n  paddock policy show -p claude --json",
		Args:              takes(0, 0, "no argument"),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(*cobra.Command, []string) error { return showPolicy(&flags, asJSON) },
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the policy as JSON")
	flags.register(cmd)
	return cmd
}

func showPolicy(flags *policyFlags, asJSON bool) error {
	loaded, err := flags.load()
	if err != nil {
		return err
	}
	entries := loaded.Policy.Entries()
	if asJSON {
		return showJSON(map[string]any{"version": 1, "values": entriesJSON(entries), "ignored": entriesJSON(loaded.Ignored)})
	}
	rows := [][]string{{"KEY", "VALUE", "LAYER", "SET AT"}}
	for _, e := range entries {
		where := e.Origin.String()
		if e.Origin.Source == "" {
			where = ""
		}
		if e.Name != "" {
			e.Value = e.Name + "=" + e.Value
		}
		rows = append(rows, []string{e.Key, e.Value, e.Origin.Layer, where})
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
