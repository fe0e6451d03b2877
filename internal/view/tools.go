package view

import (
	"fmt"
	"io/fs"

	"github.com/paddock/paddock/internal/hostpath"
	"github.com/paddock/paddock/internal/plan"
	"github.com/paddock/paddock/internal/policy"
	"github.com/paddock/paddock/internal/text"
)

// addTools sets up the tools whose credentials become secrets. It comes before
// addSecrets, and addSSH after addSockets.
func (b *builder) addTools() error {
	if !b.Policy.Tools.NPM.Config.Value {
		return nil
	}
	// The hide rules have not been carried out yet, and they beat this too.
	hidden := hostpath.Tree[policy.Origin]{}
	if _, err := b.restrict("files.hide", b.Policy.Files.Hide, hidden, new([]string)); err != nil {
		return err
	}
	return b.addNPM(hidden)
}

// readToolFile returns one of the user's own settings files, or nothing if it is
// missing or hidden. One that a sandbox could have written is passed over with a
// notice, because it would choose what the next sandbox gets.
func (b *builder) readToolFile(path string, hidden hostpath.Tree[policy.Origin]) ([]byte, error) {
	b.guardUserFile(path)
	if b.Child != nil {
		b.inputs.toolFiles = b.Child.Parent.inputs.toolFiles
		return b.inputs.toolFiles[path], nil
	}
	found, err := b.paths.Resolve(path)
	if err == nil && (!found.Exists || found.Mode&fs.ModeDevice != 0 || found.Mode.IsDir() || hidden.Holds(found.Path)) {
		return nil, nil
	}
	if err == nil && b.exposed(found) {
		b.Notify(fmt.Sprintf("%s is not used, because a sandbox could have written it\nkeep it outside every workspace and write rule",
			text.Escape(path)))
		return nil, nil
	}
	var data []byte
	if err == nil {
		data, err = hostpath.ReadFile(found.Path, maxFileSize)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %s\nrepair it, or do without it: --hide %s", text.Escape(path), cause(err), text.Shell(path))
	}
	if b.inputs.toolFiles == nil {
		b.inputs.toolFiles = map[string][]byte{}
	}
	b.inputs.toolFiles[path] = data
	return data, nil
}

// exposed reports whether a sandbox could have chosen what a path holds.
func (b *builder) exposed(found hostpath.Resolved) bool {
	_, planted := b.planted(found)
	return planted || b.writable[found.Path] || b.movedWritable[found.Path] || b.writableArea(found.Path) != "" || b.isOwn(found.Path)
}

// addHomeFile puts a read-only file in the private home. It reports false if the
// user has shown something of their own there.
func (b *builder) addHomeFile(name string, data []byte) bool {
	home, err := b.paths.Resolve(b.Home)
	if err != nil {
		return false
	}
	path := home.Path + "/" + name
	if _, mount, _ := b.mounts.Nearest(path); !mount.Private {
		return false
	}
	b.mounts[path] = plan.Mount{Kind: plan.File, Path: path, Data: data}
	return true
}
