package vm

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/hostcmd"
	"github.com/paddock/paddock/internal/hostpath"
	"github.com/paddock/paddock/internal/plan"
	"github.com/paddock/paddock/internal/state"
	"github.com/paddock/paddock/internal/text"
)

// writableIn returns a function that reports whether a sandbox with this plan can change
// what a path on the host leads to. The workspace counts even if this one has only a clone.
func writableIn(p plan.Plan, workspace string) func(string) bool {
	areas := hostpath.Tree[bool]{}
	if dir, err := filepath.EvalSymlinks(workspace); err == nil && filepath.IsAbs(dir) {
		areas[dir] = true
	}
	for _, m := range p.Mounts {
		if m.Kind == plan.Bind && m.Writable {
			areas[m.Source] = true
		}
	}
	return func(path string) bool {
		found, err := new(hostpath.Resolver).Resolve(path)
		return err != nil || areas.Holds(found.Path) ||
			slices.ContainsFunc(found.Links, func(link hostpath.Link) bool { return areas.Holds(link.Path) })
	}
}

// findProgram returns the real path of a program on PATH, or else in one of the other
// directories, that the sandbox cannot change.
func (m *machine) findProgram(name string, otherDirs ...string) (string, error) {
	dirs := append([]string{state.Getenv(m.Environ)("PATH"), "/usr/bin"}, otherDirs...)
	path, err := hostcmd.Runner{Environ: []string{"PATH=" + strings.Join(dirs, ":")}, Writable: m.programs.Writable}.Find(name)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(path)
}

// trust refuses a file that one run could change for the next.
func (m *machine) trust(what, path string) error {
	if m.programs.Writable(path) {
		return fmt.Errorf("the sandbox could change the VM's %s, %s\nkeep it outside the workspace and files.write", what, text.Escape(path))
	}
	return nil
}
