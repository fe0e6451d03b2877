package workspace

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/paddock/paddock/internal/hostpath"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/workspace/livetree"
)

// File is one changed path, relative to the top of the repository.
type File struct {
	Path string `json:"path"`
	// Status is added, deleted, modified or renamed.
	Status string `json:"status"`
	// From is the old path of a renamed file.
	From    string `json:"from,omitempty"`
	OldMode string `json:"old_mode,omitempty"`
	NewMode string `json:"new_mode,omitempty"`
}

// Stat is a changed path with the count of its changed lines.
type Stat struct {
	File
	Binary  bool `json:"binary"`
	Added   int  `json:"added"`
	Removed int  `json:"removed"`
}

func files(changes []change) []File {
	list := []File{}
	for _, c := range changes {
		f := File{Path: c.Path, Status: "modified", OldMode: string(c.Old.Mode), NewMode: string(c.New.Mode)}
		if c.Old.Mode == livetree.Absent {
			f.Status = "added"
		} else if c.New.Mode == livetree.Absent {
			f.Status = "deleted"
		}
		list = append(list, f)
	}
	return list
}

// Diff writes a patch of what has changed at or beneath paths, or anywhere. The
// paths are absolute, or relative to the checkout. The patch is not safe to show
// on a terminal.
func (w *Workspace) Diff(out io.Writer, paths []string, binary bool) error {
	return w.compare(paths, func(git store, from, to string, _ []change) error {
		args := []string{"diff-tree", "-r", "-M", "--patch"}
		if binary {
			args = append(args, "--binary")
		}
		return git.Stream(out, append(args, from, to)...)
	})
}

// Stats lists the files that Diff would show.
func (w *Workspace) Stats(paths []string) ([]Stat, error) {
	stats := []Stat{}
	err := w.compare(paths, func(git store, from, to string, changes []change) error {
		byPath := map[string]File{}
		for _, f := range files(changes) {
			byPath[f.Path] = f
		}
		fields, err := git.List("diff-tree", "-r", "-M", "-z", "--numstat", from, to)
		for ; len(fields) > 0; fields = fields[1:] {
			added, rest, _ := strings.Cut(fields[0], "\t")
			removed, name, _ := strings.Cut(rest, "\t")
			s := Stat{File: byPath[name], Binary: added == "-"}
			if name == "" && len(fields) >= 3 {
				s.File = byPath[fields[2]]
				s.Status, s.From, s.OldMode = "renamed", fields[1], byPath[fields[1]].OldMode
				fields = fields[2:]
			}
			s.Added, _ = strconv.Atoi(added)
			s.Removed, _ = strconv.Atoi(removed)
			stats = append(stats, s)
		}
		return err
	})
	return stats, err
}

func (w *Workspace) compare(paths []string, show func(git store, from, to string, changes []change) error) error {
	return w.use("compare the files", func(o *operation) error {
		from, err := o.origin()
		if err != nil {
			return err
		}
		git, now, changes, err := o.changesSince(o.Base)
		if err == nil && from != o.Base {
			changes, err = o.visibleChanges(git, from, now.tree)
		}
		if err != nil {
			return err
		}
		if changes, _, err = o.choose(changes, paths); err != nil || len(changes) == 0 {
			return err
		}
		to, err := git.edit(from, changes)
		if err != nil {
			return err
		}
		return show(git, from, to, changes)
	})
}

// choose returns the changes at or beneath paths, or all, and the paths that have none.
func (o *operation) choose(changes []change, paths []string) (chosen []change, unchanged []string, err error) {
	if len(paths) == 0 {
		return changes, nil, nil
	}
	var names []string
	for _, given := range paths {
		name, ok := o.named(o.absolute(given))
		if !ok {
			return nil, nil, fmt.Errorf("%s is outside the workspace\nname a path in %s", text.Escape(given), text.Escape(o.top))
		}
		if names = append(names, name); !slices.ContainsFunc(changes, func(c change) bool { return within(c.Path, name) }) {
			unchanged = append(unchanged, name)
		}
	}
	for _, c := range changes {
		if withinAny(c.Path, names) {
			chosen = append(chosen, c)
		}
	}
	return chosen, unchanged, nil
}

// Holds reports whether a real path lies in the tree that the workspace is of.
func (w *Workspace) Holds(path string) bool {
	return hostpath.Within(path, w.Root()) || w.config.To != "" && hostpath.Within(path, w.config.To)
}
