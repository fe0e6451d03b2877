package view

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/guard"
	"github.com/paddock/paddock/internal/hostpath"
	"github.com/paddock/paddock/internal/plan"
	"github.com/paddock/paddock/internal/policy"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/volume"
)

// Private is a directory that stands in for the user's files.
type Private struct {
	// Source lies in Paddock's state directory, and is "" for the live checkout.
	// The sandbox's home is kept beside it, in the same parent directory.
	Source string
	// Path is where it is shown: at or above the workspace.
	Path string
}

// beside returns the state directory of a private workspace.
func beside(source string) string { return source + ".state" }

// discardState throws a home away with its workspace, but not what was quarantined.
// What resists goes with the sandbox's directory.
func discardState(dir string) {
	if _, err := os.Lstat(dir + "/quarantine"); err == nil {
		dir += "/home"
	}
	_ = volume.RemoveTree(dir)
}

// holds reports whether a resolved path is the private workspace's inside.
func (p Private) holds(path string) bool { return hostpath.Within(path, p.Path) }

// onHost returns where a resolved path that p holds is kept.
func (p Private) onHost(path string) string { return p.Source + path[len(p.Path):] }

func wantsPrivate(p *policy.Policy) bool {
	return p.Workspace.Mode.Value != "" && p.Workspace.Mode.Value != "direct"
}

// addPrivate takes the place of binding the workspace.
func (b *builder) addPrivate(workspace hostpath.Resolved) error {
	const again = "remove the sandbox with paddock rm, and start it again"
	if b.Private.Source == "" {
		mode := b.Policy.Workspace.Mode
		return fmt.Errorf("workspace.mode is %s (%s), but this sandbox has no private workspace\nstart a new one, or use --workspace direct",
			text.Escape(mode.Value), text.Escape(mode.Origin.String()))
	}
	source, err := b.paths.Resolve(b.Private.Source)
	if err != nil || !source.Mode.IsDir() || b.scratch == "" && !b.isOwn(source.Path) {
		return fmt.Errorf("the private workspace %s is not a directory in Paddock's state\n%s", text.Escape(b.Private.Source), again)
	}
	top, err := b.paths.Resolve(b.Private.Path)
	if err != nil || !filepath.IsAbs(b.Private.Path) || !hostpath.Within(workspace.Path, top.Path) {
		return fmt.Errorf("the private copy of %s does not hold the workspace %s\n%s", text.Escape(b.Private.Path), text.Escape(workspace.Path), again)
	}
	if err := b.checkWorkspace(top.Path); err != nil {
		return err
	}
	b.Private = Private{Source: source.Path, Path: top.Path}
	b.addLinks(workspace.Links)
	// What is written here reaches the checkout by apply, so links in either are distrusted.
	b.writable[top.Path], b.writable[source.Path] = true, true
	if b.Policy.Workspace.Mode.Value == "none" {
		if b.Child == nil { // a child's is its parent's
			b.closers = append(b.closers, func() { discardState(beside(source.Path)) })
		}
	} else if err := os.MkdirAll(b.keptDirs().Workspace(top.Path), 0o700); err != nil { // for wasWorkspace
		return stateError(err)
	}
	b.mounts[top.Path] = plan.Mount{Kind: plan.Bind, Path: top.Path, Source: source.Path, Writable: true}
	if err := b.Private.makeDir(workspace.Path); err != nil {
		return fmt.Errorf("cannot use %s in the private workspace: %s\nstart from %s instead, and repair it there",
			text.Escape(workspace.Path), cause(err), text.Shell(top.Path))
	}
	return nil
}

// makeDir makes a directory and those above it, and fails at a link on the way.
func (p Private) makeDir(path string) error {
	root, err := os.OpenRoot(p.Source) // so that a link which appears meanwhile cannot lead out
	if err != nil {
		return err
	}
	defer root.Close()
	dir := "."
	for name := range strings.SplitSeq(path[len(p.Path):], "/") {
		dir = filepath.Join(dir, name)
		if err := root.Mkdir(dir, 0o755); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
		if info, err := root.Lstat(dir); err != nil {
			return err
		} else if !info.IsDir() {
			return fmt.Errorf("%s is not a directory", dir)
		}
	}
	return nil
}

// showPrivate keeps the real checkout out of the view, and carries the user's
// restrictions over to the copy.
func (b *builder) showPrivate() error {
	if b.Private.Source == "" {
		return nil
	}
	// The guard is never told of the copy's built-in paths, and nothing else may act on them.
	b.unprotect = append(b.unprotect, guard.Rule{Path: b.Private.Path})
	// Moved from under its mount, the real checkout would be in the open for the next run.
	for dir := hostpath.Parent(b.Private.Path); dir != "/" && b.writable.Holds(hostpath.Parent(dir)); dir = hostpath.Parent(dir) {
		b.fixed = append(b.fixed, plan.Cover{Kind: plan.Pin, Path: dir})
	}
	if err := b.hideGitDirs(); err != nil {
		return err
	}
	return b.restrictPrivate()
}

// hideGitDirs sees to a git directory outside the checkout, as a worktree or a
// submodule has, when a rule happens to show it.
func (b *builder) hideGitDirs() error {
	if b.repo == nil {
		return nil
	}
	for _, dir := range slices.Compact([]string{b.repo.CommonDir, b.repo.GitDir}) {
		named := false
		for _, path := range slices.Sorted(maps.Keys(b.granted)) {
			if hostpath.Within(path, dir) && b.writable[path] {
				return fmt.Errorf("cannot write %s (%s): it is in the real git directory, which a private workspace keeps from changing\n"+
					"remove the rule, or use --workspace direct", text.Escape(path), text.Escape(b.granted[path].String()))
			}
			named = named || hostpath.Within(path, dir) || hostpath.Within(dir, path) && hostpath.Within(path, b.repo.CommonDir)
		}
		r := guard.Rule{Path: dir, Origin: b.Policy.Workspace.Mode.Origin}
		switch {
		case !b.fromHost(dir):
		case named:
			b.readonly = append(b.readonly, r)
		default:
			b.hide = append(b.hide, r)
		}
	}
	return nil
}

// aroundPrivate rewrites rules for the guard, which must not follow them through
// the real checkout.
func (b *builder) aroundPrivate(rules []guard.Rule) []guard.Rule {
	if b.Private.Source == "" {
		return rules
	}
	var kept []guard.Rule
	for _, r := range rules {
		found, err := b.paths.Resolve(r.Path)
		if err == nil && b.Private.holds(found.Path) {
			continue
		}
		if slices.ContainsFunc(found.Links, func(link hostpath.Link) bool { return b.Private.holds(link.Path) }) {
			r.Path = found.Path
		}
		kept = append(kept, r)
	}
	return kept
}

// guardAroundPrivate turns the guard away from the real checkout, but not from
// what the checkout relies on in other writable places.
func (b *builder) guardAroundPrivate(config *guard.Config) error {
	config.Workspace, config.Repo, config.Private = b.stateDir, nil, guard.Private(b.Private)
	// A rule such as ".git/config" has nothing left to lift.
	config.Unprotect = b.aroundPrivate(config.Unprotect)
	if b.fromHost(hostpath.Parent(b.Private.Path)) {
		config.Anchor = b.Private.Path
	}
	if len(config.Writable) == 0 {
		return nil
	}
	obeyed, err := guard.Obeyed(b.workspace, b.hostHome, b.repo)
	if err != nil {
		return err
	}
	config.Trusted = slices.Clone(config.Trusted)
	for _, path := range obeyed {
		config.Trusted = append(config.Trusted, path)
		entries, _ := b.paths.List(path) // most are not directories
		for _, entry := range entries {
			if entry.Type() == fs.ModeSymlink {
				config.Trusted = append(config.Trusted, path+"/"+entry.Name())
			}
		}
	}
	b.Trusted = config.Trusted
	return nil
}
