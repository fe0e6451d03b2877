package main

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/paddock/paddock/internal/registry"
	"github.com/paddock/paddock/internal/supervisor"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/volume"
	"github.com/paddock/paddock/internal/workspace"
)

func newVolumes() *cobra.Command {
	var asJSON, force bool
	list := &cobra.Command{
		Use:   "volumes",
		Short: "List, describe and remove volumes and retained workspaces",
		Long: `List what is kept on disk for sandboxes: the named volumes of [[mounts]], and the
private clones and checkpoints of workspaces, which go by their sandbox's name.
Where the two share a name, write volume/NAME or workspace/NAME.`,
		Example: `  paddock volumes
  paddock volumes describe cache
  paddock volumes rm cache workspace/fix-login`,
		Args: noSuchCommand,
		RunE: func(*cobra.Command, []string) error { return listVolumes(asJSON) },

		SuggestionsMinimumDistance: 2,
	}
	describe := &cobra.Command{
		Use:               "describe NAME",
		Short:             "Show one volume or retained workspace",
		Args:              takes(1, 1, "one name"),
		ValidArgsFunction: completeVolume,
		RunE:              func(_ *cobra.Command, args []string) error { return describeVolume(args[0], asJSON) },
	}
	remove := &cobra.Command{
		Use:               "rm NAME...",
		Short:             "Remove volumes, or retained workspaces with their sandboxes",
		Args:              takes(1, math.MaxInt, "one or more names"),
		ValidArgsFunction: completeVolume,
		RunE:              func(_ *cobra.Command, args []string) error { return removeVolumes(args, force) },
	}
	list.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	describe.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	remove.Flags().BoolVarP(&force, "force", "f", false, "also remove a workspace with work that has not been applied")
	list.AddCommand(describe, remove)
	return list
}

func completeVolume(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	var names []string
	all, _ := findKept()
	for _, k := range all {
		names = append(names, k.Name)
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

// kept is a volume or a retained workspace. examine fills in all but the first two fields.
type kept struct {
	Name  string `json:"name"`
	Kind  string `json:"kind"`
	InUse bool   `json:"in_use"`
	Size  int64  `json:"size"`
	Path  string `json:"path"`
	// Workspace is nil for a volume.
	Workspace *workspace.Info `json:"workspace,omitempty"`
	Error     string          `json:"error,omitempty"`

	volume  volume.Volume
	sandbox registry.Entry
}

func findKept() ([]kept, error) {
	sandboxes, dirs, err := openRegistry()
	if err != nil {
		return nil, err
	}
	volumes, err := volume.List(dirs)
	if err != nil {
		return nil, err
	}
	all := []kept{}
	for _, v := range volumes {
		all = append(all, kept{Name: v.Name, Kind: "volume", volume: v})
	}
	entries, err := sandboxes.List()
	for _, entry := range entries {
		if workspace.Kept(entry.WorkDir()) {
			all = append(all, kept{Name: entry.Name, Kind: "workspace", sandbox: entry})
		}
	}
	return all, err
}

func findOneKept(name string) (kept, error) {
	all, err := findKept()
	if err != nil {
		return kept{}, err
	}
	all = slices.DeleteFunc(all, func(k kept) bool { return name != k.Name && name != k.Kind+"/"+k.Name })
	switch len(all) {
	case 0:
		return kept{}, fmt.Errorf("there is no volume or retained workspace called %s\npaddock volumes lists them", text.Escape(name))
	case 1:
		return all[0], nil
	}
	return kept{}, fmt.Errorf("both a volume and a workspace are called %s\nwrite volume/%[1]s or workspace/%[1]s", name)
}

// examine keeps an error with the item, so that one damaged clone does not spoil the list.
func (k *kept) examine() {
	if k.Kind == "volume" {
		k.Path, k.InUse, k.Size = k.volume.Data(), k.volume.InUse(), volume.Size(k.volume.Data())
		return
	}
	k.Path, k.InUse = k.sandbox.WorkDir(), k.sandbox.Running()
	host, hostErr := newHost()
	record, err := k.sandbox.Record()
	if err = cmp.Or(hostErr, err); err == nil {
		var info workspace.Info
		info, err = supervisor.Stored(host, k.sandbox, record).Describe()
		k.Workspace, k.Size = &info, info.Size
	} else {
		k.Size = volume.Size(k.Path)
	}
	if err != nil {
		k.Error = err.Error()
		say(k.Name + ": " + k.Error)
	}
}

// cells returns what is known of k, under the headings of keptColumns.
func (k *kept) cells() []string {
	use, branch, commit, changed := "no", "", "", ""
	if k.InUse {
		use = "yes"
	}
	if w := k.Workspace; w != nil && k.Error == "" {
		branch, changed = w.Branch, strconv.Itoa(w.Changed)
		if w.Commit != "" {
			commit = w.Commit[:8] + " " + w.Subject
		}
	}
	return []string{k.Name, k.Kind, volumeSize(k.Size), use, cmp.Or(branch, "-"), cmp.Or(changed, "-"), cmp.Or(commit, "-")}
}

func keptColumns() []string {
	return []string{"NAME", "KIND", "SIZE", "IN USE", "BRANCH", "CHANGED", "LAST COMMIT"}
}

func volumeSize(bytes int64) string {
	size, units := float64(bytes)/1024, []string{"KiB", "MiB", "GiB", "TiB"}
	for ; size >= 1024 && len(units) > 1; units = units[1:] {
		size /= 1024
	}
	return fmt.Sprintf("%.1f %s", size, units[0])
}

func listVolumes(asJSON bool) error {
	all, err := findKept()
	if err != nil {
		return err
	}
	rows := [][]string{keptColumns()}
	for i := range all {
		all[i].examine()
		rows = append(rows, all[i].cells())
	}
	if asJSON {
		return showJSON(map[string]any{"version": 1, "volumes": all})
	}
	return showRows(rows)
}

func describeVolume(name string, asJSON bool) error {
	k, err := findOneKept(name)
	if err != nil {
		return err
	}
	if k.examine(); asJSON {
		return showJSON(map[string]any{"version": 1, "volume": k})
	}
	var rows [][]string
	for i, cell := range k.cells() {
		if cell != "-" {
			rows = append(rows, []string{keptColumns()[i], cell})
		}
	}
	if w := k.Workspace; w != nil {
		rows = append(rows, []string{"MODE", string(w.Mode)}, []string{"CHECKOUT", w.Checkout}, []string{"CHECKPOINTS", strconv.Itoa(w.Checkpoints)})
	}
	return showRows(append(rows, []string{"PATH", k.Path}))
}

// removeVolumes goes on after a refusal, as rm does.
func removeVolumes(names []string, force bool) (status error) {
	for _, name := range names {
		if err := removeKept(name, force); err != nil {
			say(err.Error())
			status = exitStatus(supervisor.StatusFailure)
		}
	}
	return status
}

func removeKept(name string, force bool) error {
	k, err := findOneKept(name)
	switch {
	case err != nil:
		return err
	case k.Kind == "volume":
		return k.volume.Remove()
	case k.sandbox.Running():
		return fmt.Errorf("the workspace %s is in use\nstop its sandbox first: paddock stop %[1]s", k.Name)
	}
	host, err := newHost()
	if err != nil {
		return err
	}
	sandboxes, _, err := openRegistry()
	if err != nil {
		return err
	}
	return supervisor.Remove(context.Background(), host, sandboxes, k.sandbox, force)
}
