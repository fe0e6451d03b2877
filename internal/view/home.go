package view

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/paddock/paddock/internal/hostpath"
	"github.com/paddock/paddock/internal/plan"
)

// addHome puts the private home in place, unless the user has asked for the real one.
func (b *builder) addHome() error {
	kept := b.keptDirs().Workspace(b.workspace)
	if b.Private.Source != "" {
		kept = beside(b.Private.Source) // apart from the caches that direct runs trust
	}
	dir, err := b.paths.Resolve(kept)
	if err == nil && !dir.Exists {
		err = os.MkdirAll(dir.Path, 0o700)
	}
	if err != nil {
		return stateError(err)
	}
	b.stateDir, b.homeDir = dir.Path, dir.Path
	if b.Child != nil && b.scratch == "" {
		b.homeDir = b.Child.Dir
	}

	home, err := b.paths.Resolve(b.namedHome)
	if err != nil || !home.Exists && b.fromHost(home.Path) {
		// No mount point can be made in a directory of the host's.
		b.namedHome, home = spareHome, hostpath.Resolved{Path: spareHome}
	}
	b.Home = b.namedHome
	b.addLinks(home.Links)
	if b.Private.holds(home.Path) {
		if err := b.Private.makeDir(home.Path); err != nil {
			return stateError(err)
		}
		return nil
	}
	if home.Exists && (b.granted.Holds(home.Path) || hostpath.Within(home.Path, b.workspace)) {
		if !b.writable.Holds(home.Path) {
			b.provided["XDG_CACHE_HOME"] = "/var/tmp/cache"
		}
		return nil
	}

	source := b.homeDir + "/home"
	if err := makePrivateDir(source); err != nil {
		return stateError(err)
	}
	if homes := hostpath.Parent(home.Path); b.system.Holds(homes) && filepath.Base(homes) == "home" {
		// In /usr/home, the other users would come along with /usr.
		b.mounts[homes] = plan.Mount{Kind: plan.Tmpfs, Path: homes}
	}
	b.mounts[home.Path] = plan.Mount{Kind: plan.Bind, Path: home.Path, Source: source, Writable: true, Private: true}
	b.privateHome = true
	return nil
}

// unlockHome opens the directories of the private home that lead to a mount. One
// chmod in an earlier run would otherwise keep every later one from its workspace.
func (b *builder) unlockHome() error {
	locked := map[string]bool{}
	source := b.homeDir + "/home"
	for path := range b.mounts {
		home, mount, _ := b.mounts.Nearest(hostpath.Parent(path))
		for dir := hostpath.Parent(path); mount.Private && dir != home; dir = hostpath.Parent(dir) {
			name := dir[len(home)+1:]
			if _, seen := locked[name]; !seen {
				info, err := os.Lstat(source + "/" + name)
				locked[name] = errors.Is(err, fs.ErrPermission) || err == nil && isLocked(info)
			}
		}
	}
	maps.DeleteFunc(locked, func(_ string, is bool) bool { return !is })
	if len(locked) == 0 {
		return nil
	}
	root, err := os.OpenRoot(source) // so that no link leads out of it
	if err != nil {
		return stateError(err)
	}
	defer root.Close()
	for _, name := range slices.Sorted(maps.Keys(locked)) {
		if info, err := root.Lstat(name); err == nil && isLocked(info) {
			if err := root.Chmod(name, info.Mode().Perm()|0o700); err != nil {
				return stateError(err)
			}
		}
	}
	return nil
}

func isLocked(info fs.FileInfo) bool { return info.IsDir() && info.Mode()&0o700 != 0o700 }
