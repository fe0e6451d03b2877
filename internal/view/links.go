package view

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/paddock/paddock/internal/hostpath"
	"github.com/paddock/paddock/internal/text"
)

// planted returns a link on the way to found that a sandbox could have made, and
// that leads out of the area where that sandbox could write.
func (b *builder) planted(found hostpath.Resolved) (link string, ok bool) {
	for _, link := range found.Links {
		if area := b.writableArea(link.Path); area != "" && !hostpath.Within(found.Path, area) {
			return link.Path, true
		}
	}
	return "", false
}

// writableArea returns the nearest directory above path that this sandbox may
// write, or that was an earlier one's workspace or holds its files.
func (b *builder) writableArea(path string) string {
	for dir := hostpath.Parent(path); dir != "/"; dir = hostpath.Parent(dir) {
		kept := b.isOwn(dir) && slices.Contains([]string{"workspaces", "sandboxes", "volumes"}, filepath.Base(hostpath.Parent(dir)))
		if b.writable[dir] || b.movedWritable[dir] || b.wasWorkspace(dir) || kept {
			return dir
		}
	}
	return ""
}

// wasWorkspace reports whether state is kept for dir. Home is left out, or one
// run with --allow-home-workspace would turn off every toolchain for good.
func (b *builder) wasWorkspace(dir string) bool {
	was, ok := b.worked[dir]
	if !ok && !hostpath.Within(b.hostHome, dir) {
		_, err := os.Lstat(b.dirs.Workspace(dir))
		was = err == nil
		b.worked[dir] = was
	}
	return was
}

// refusePlanted is the error for a rule that depends on a planted link.
func (b *builder) refusePlanted(r rule, found hostpath.Resolved) error {
	link, ok := b.planted(found)
	if !ok {
		return nil
	}
	return r.refuse(
		fmt.Sprintf("it leads to %s through the link %s, which a sandbox could have made",
			text.Escape(found.Path), text.Escape(link)),
		"if that is the path you mean, name it directly: "+text.Shell(found.Path))
}

// follow resolves a path that no rule names, such as one from the environment.
// It is false for one that is missing, or that must not be shown or read.
func (b *builder) follow(path string) (hostpath.Resolved, bool) {
	found, err := b.paths.Resolve(path)
	if err != nil || !found.Exists || reserved(found.Path) || b.isOwn(found.Path) {
		return found, false
	}
	_, planted := b.planted(found)
	return found, !planted
}

// leaksByLink reports whether a link that a sandbox could have made leads to a
// file that is hidden from it. Such a file must not be read on its behalf.
func (b *builder) leaksByLink(found hostpath.Resolved) bool {
	for _, link := range found.Links {
		if b.writableArea(link.Path) != "" {
			return b.masked.Holds(found.Path) || b.hiddenByRule.Holds(found.Path) || b.isOwn(found.Path) || b.Private.holds(found.Path)
		}
	}
	return false
}

// readOptional returns the content of a file that no rule names, or nothing.
func (b *builder) readOptional(path string) []byte {
	if !filepath.IsAbs(path) {
		return nil
	}
	found, ok := b.follow(path)
	if !ok || b.masked.Holds(found.Path) || b.hiddenByRule.Holds(found.Path) {
		return nil
	}
	data, _ := hostpath.ReadFile(found.Path, maxFileSize) // doing without it exposes nothing
	return data
}
