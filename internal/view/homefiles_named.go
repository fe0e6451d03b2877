package view

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/paddock/paddock/internal/homecopy"
	"github.com/paddock/paddock/internal/hostpath"
	"github.com/paddock/paddock/internal/policy"
	"github.com/paddock/paddock/internal/settings"
	"github.com/paddock/paddock/internal/text"
)

// namedPath is one that a copied file names under home.copy.paths.
type namedPath struct {
	// file is the copy's path, and value is as it stands there.
	file, value string
	// onHost is what the host's program takes it for, and shown where that leads, or "".
	onHost, shown string
}

// showNamedPaths carries out home.copy.paths. It reads the user's own file and
// never the copy, which a command can change.
func (b *builder) showNamedPaths(spec policy.HomeCopy) {
	if len(spec.Paths) == 0 {
		return
	}
	file := b.onHost(spec.Path)
	source, ok := b.follow(file)
	if !ok {
		return
	}
	data, _ := hostpath.ReadFile(source.Path, homecopy.MaxSize) // making the copy says what is wrong
	doc, _ := settings.Parse(spec.Path, data)
	settings.MapAt(doc, b.patterns(spec.Paths), func(value string) string {
		named := namedPath{file: spec.Path, value: value, onHost: b.besideFile(file, value)}
		// What is not a path, such as "npm:name", is not found.
		if found, err := b.paths.Resolve(named.onHost); value != "" && err == nil && found.Exists {
			if why := b.showNamedPath(source, found); why == "" {
				named.shown = found.Path
			} else if !b.shows(found) {
				b.Notify(fmt.Sprintf("%s names %s, which is not shown: %s\nif you trust what is there, add --read %s",
					text.Escape(spec.Path), text.Escape(named.onHost), why, text.Shell(found.Path)))
			}
		}
		b.named = append(b.named, named)
		return value
	})
}

// showNamedPath returns why it will not, or "". No record says what earlier
// sandboxes were granted, so only links that lie in home or above it are followed.
func (b *builder) showNamedPath(source, found hostpath.Resolved) string {
	if b.writable[source.Path] || b.writableArea(source.Path) != "" {
		return "a sandbox could have written that file"
	}
	for _, link := range found.Links {
		if !hostpath.Within(b.hostHome, hostpath.Parent(link.Path)) || b.writableArea(link.Path) != "" {
			return "a sandbox could have made the link " + text.Escape(link.Path)
		}
	}
	if _, ok := b.follow(found.Path); !ok || !b.showHomePath(found) {
		return "it holds the workspace, your home or Paddock's own files"
	}
	return ""
}

// besideFile makes absolute a path that a file holds.
func (b *builder) besideFile(file, value string) string {
	if rest, ok := strings.CutPrefix(value, "~/"); ok {
		return filepath.Join(b.hostHome, rest)
	}
	if filepath.IsAbs(value) {
		return filepath.Clean(value)
	}
	return filepath.Join(filepath.Dir(file), value)
}

// movedPaths maps the values that would lead elsewhere from the copy to their real paths.
func (b *builder) movedPaths(file string) map[string]string {
	moved := map[string]string{}
	for _, named := range b.named {
		if named.file == file && named.shown != "" && b.besideFile(b.hostHome+file[1:], named.value) != named.shown {
			moved[named.value] = named.shown
		}
	}
	return moved
}
