package view

import (
	"maps"
	"slices"

	"github.com/paddock/paddock/internal/hostpath"
	"github.com/paddock/paddock/internal/plan"
)

// bind shows a host path at its own place. Writable wins over read-only.
func (b *builder) bind(found hostpath.Resolved, writable bool) {
	b.addLinks(found.Links)
	if b.Private.holds(found.Path) {
		return
	}
	if writable {
		b.writable[found.Path] = true
	}
	b.mounts[found.Path] = plan.Mount{Kind: plan.Bind, Path: found.Path, Source: found.Path, Writable: b.writable[found.Path]}
}

// addLinks repeats the host's links, so that a path works as the user spells it.
func (b *builder) addLinks(links []hostpath.Link) {
	for _, link := range links {
		if !reserved(link.Path) && !b.Private.holds(link.Path) {
			b.mounts[link.Path] = plan.Mount{Kind: plan.Symlink, Path: link.Path, Source: link.Target}
		}
	}
}

// addFile puts data in Paddock's own directory, and returns its path there.
func (b *builder) addFile(name string, data []byte) string {
	path := plan.RunDir + "/" + name
	b.mounts[path] = plan.Mount{Kind: plan.File, Path: path, Data: data}
	return path
}

// reserved reports whether the back end's own mounts are in the way of path.
func reserved(path string) bool {
	if hostpath.Within(hostpath.Parent(path), "/dev/shm") {
		return false
	}
	return hostpath.Within(plan.RunDir, path) || slices.ContainsFunc([]string{"/proc", "/sys", "/dev", plan.RunDir},
		func(dir string) bool { return hostpath.Within(path, dir) })
}

// isHostBind reports whether a mount shows the host's files at their own place.
func isHostBind(mount plan.Mount) bool { return mount.Kind == plan.Bind && mount.Source == mount.Path }

// fromHost reports whether a resolved path is the host's inside, covers aside.
func (v *View) fromHost(path string) bool {
	_, mount, ok := v.mounts.Nearest(path)
	return ok && isHostBind(mount)
}

// settleMounts drops each mount that the one around it makes needless. That is
// also why a read rule inside something writable takes nothing away.
func (b *builder) settleMounts() error {
	for _, mount := range b.orderedMounts() {
		_, outer, ok := b.mounts.Nearest(hostpath.Parent(mount.Path))
		if b.Private.holds(hostpath.Parent(mount.Path)) {
			delete(b.mounts, mount.Path)
		}
		if !ok || !isHostBind(outer) {
			continue
		}
		if mount.Kind == plan.Symlink || isHostBind(mount) && (outer.Writable || !mount.Writable) {
			delete(b.mounts, mount.Path)
		}
	}
	return nil
}

// orderedMounts sorts by path, which puts a directory before what it holds.
func (b *builder) orderedMounts() []plan.Mount {
	ordered := make([]plan.Mount, 0, len(b.mounts))
	for _, path := range slices.Sorted(maps.Keys(b.mounts)) {
		ordered = append(ordered, b.mounts[path])
	}
	return ordered
}

// restrictMounts applies restrictions to the mounts at or beneath them. A cover
// cannot: there is nothing to put it on when only a part of its path is shown.
func (b *builder) restrictMounts(hidden, readonly func(path string) bool) {
	for path, mount := range b.mounts {
		switch {
		case !isHostBind(mount):
		case hidden(path):
			delete(b.mounts, path)
		case readonly(path):
			mount.Writable = false
			b.mounts[path] = mount
		}
	}
}
