package view

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/hostpath"
	"github.com/paddock/paddock/internal/plan"
	"github.com/paddock/paddock/internal/policy"
)

// addHomeFiles carries out home.show. copyHomeFiles does the rest of [home], once
// it is known what is hidden.
func (b *builder) addHomeFiles() error {
	if !b.privateHome || b.hostHome == "" {
		return nil
	}
	shown, err := b.shownPaths()
	if err != nil {
		return err
	}
	for _, setting := range shown {
		found, err := b.homeSource(rule{"home.show", setting})
		if err != nil {
			return err
		}
		if !b.showHomePath(found) {
			continue
		}
		// The host's own links on the way are not repeated: with ~/.claude a link
		// into a dotfiles repository, the agent still needs a directory to write in.
		if inside := b.hostHome + setting.Value[1:]; inside != found.Path {
			b.addLinks([]hostpath.Link{{Path: inside, Target: found.Path}})
		}
		// An entry of DIR/* is someone else's package, whose links could lead anywhere.
		if found.Mode.IsDir() && slices.Contains(b.Policy.Home.Show, setting) {
			b.showLinkTargets(found.Path)
		}
	}
	for _, setting := range b.Policy.Home.Show {
		b.unlinkAbove(setting.Value)
	}
	for _, setting := range b.Policy.Home.Copy {
		b.showNamedPaths(setting.Value)
		b.unlinkAbove(setting.Value.Path)
	}
	return nil
}

// shownPaths expands each "DIR/*" as a shell would, which leaves DIR itself private.
func (b *builder) shownPaths() ([]policy.Setting[string], error) {
	var all []policy.Setting[string]
	for _, setting := range b.Policy.Home.Show {
		name, each := strings.CutSuffix(setting.Value, "/*")
		if !each {
			all = append(all, setting)
			continue
		}
		dir, err := b.homeSource(rule{"home.show", policy.Setting[string]{Value: name, Origin: setting.Origin}})
		if err != nil {
			return nil, err
		}
		if !dir.Mode.IsDir() {
			continue
		}
		entries, _ := b.paths.List(dir.Path) // what cannot be listed stays out
		for _, entry := range entries {
			if !strings.HasPrefix(entry.Name(), ".") {
				all = append(all, policy.Setting[string]{Value: name + "/" + entry.Name(), Origin: setting.Origin})
			}
		}
	}
	return all, nil
}

// homeSource resolves the host's side of a path in [home], which may be missing.
// The result is empty for one that must not be used.
func (b *builder) homeSource(r rule) (hostpath.Resolved, error) {
	found, err := b.paths.Resolve(b.onHost(r.Value))
	if err != nil {
		return found, r.refuse(cause(err), "make it readable, or leave the profile out")
	}
	if err := b.refusePlanted(r, found); err != nil {
		b.Notify(err.Error())
		return hostpath.Resolved{}, nil
	}
	if reserved(found.Path) || b.isOwn(found.Path) {
		return hostpath.Resolved{}, nil
	}
	return found, nil
}

// onHost applies the nearest entry of home.from whose variables are set.
func (b *builder) onHost(name string) string {
	for dir := name; dir != "~"; dir = filepath.Dir(dir) {
		from, ok := b.Policy.Home.From[dir]
		place := os.Expand(from.Value, func(variable string) string {
			ok = ok && b.getenv(variable) != ""
			return b.getenv(variable)
		})
		if rest, inHome := strings.CutPrefix(place, "~/"); inHome {
			place = b.hostHome + "/" + rest
		}
		if ok && filepath.IsAbs(place) {
			return place + name[len(dir):]
		}
	}
	return b.hostHome + name[1:]
}

// showHomePath shows a file or directory, unless it holds far more than was meant.
func (b *builder) showHomePath(found hostpath.Resolved) bool {
	if !found.Exists || !found.Mode.IsDir() && !found.Mode.IsRegular() {
		return false
	}
	if b.writable.Holds(found.Path) {
		return true
	}
	_, ok := b.followTool(found.Path)
	if ok && !b.isSystem(found.Path) {
		b.bind(hostpath.Resolved{Path: found.Path}, false)
	}
	return ok
}

// showLinkTargets follows the links directly in dir, as stow and skill installers
// make them. Deeper ones came with someone else's package, and could lead anywhere.
func (b *builder) showLinkTargets(dir string) {
	entries, _ := b.paths.List(dir) // what cannot be listed stays out
	for _, entry := range entries {
		if entry.Type() != fs.ModeSymlink {
			continue
		}
		if found, ok := b.follow(dir + "/" + entry.Name()); ok && b.showHomePath(found) {
			b.addLinks(found.Links)
		}
	}
}

// unlinkAbove drops any link of the host's that would lie on the way to name.
func (b *builder) unlinkAbove(name string) {
	for dir := filepath.Dir(name); dir != "~"; dir = filepath.Dir(dir) {
		if path := b.hostHome + dir[1:]; b.mounts[path].Kind == plan.Symlink {
			delete(b.mounts, path)
		}
	}
}
