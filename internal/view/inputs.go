package view

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/hostpath"
	"github.com/paddock/paddock/internal/text"
)

// guardInputs keeps a command from changing the files that shape the next run.
// It matters when they lie in a writable area, as in a dotfiles repository.
func (b *builder) guardInputs() error {
	b.guardHomeFiles()
	b.guardUserFile(b.gitIgnoreFile())
	if b.Policy.Tools.NPM.Config.Value {
		b.guardUserFile(b.npmrcFile())
	}
	if b.Policy.Tools.SSH.Config.Value && b.hostHome != "" {
		b.guardUserFile(b.hostHome + "/.ssh/config")
		b.guardUserFile(b.hostHome + "/.ssh/known_hosts")
	}
	// The gateway takes the system's roots from these.
	for _, path := range append(filepath.SplitList(b.getenv("SSL_CERT_DIR")), b.getenv("SSL_CERT_FILE")) {
		b.guardUserFile(path)
	}
	for _, setting := range b.Policy.Network.CAFiles {
		if err := b.guardRoots(rule{"network.ca_files", setting}); err != nil {
			return err
		}
	}
	return nil
}

// guardHomeFiles guards the host's side of home.show and home.copy.
func (b *builder) guardHomeFiles() {
	if !b.privateHome || b.hostHome == "" {
		return
	}
	for _, setting := range b.Policy.Home.Show {
		path := b.onHost(strings.TrimSuffix(setting.Value, "/*"))
		b.guardUserFile(path)
		dir, err := b.paths.Resolve(path)
		if err != nil || !dir.Mode.IsDir() {
			continue
		}
		entries, _ := b.paths.List(dir.Path) // what cannot be listed is not shown
		for _, entry := range entries {
			if entry.Type() == fs.ModeSymlink {
				b.guardUserFile(path + "/" + entry.Name())
			}
		}
	}
	for _, named := range b.named {
		b.guardUserFile(named.onHost)
	}
	for _, setting := range b.Policy.Home.Copy {
		// A login that is used in place must stay writable, or a renewal would be lost.
		if spec := setting.Value; len(spec.Tokens) == 0 || !b.writable.Holds(b.hostHome+spec.Path[1:]) {
			b.guardUserFile(b.onHost(spec.Path))
		}
	}
}

// guardUserFile puts a built-in guard on one of the user's paths, which may be missing.
func (b *builder) guardUserFile(path string) {
	if !filepath.IsAbs(path) || slices.Contains(b.userFiles, path) {
		return
	}
	found, err := b.paths.Resolve(path)
	switch {
	case err != nil:
	case b.Private.Source == "" && hostpath.Within(b.workspace, found.Path):
		// With a guard on it, nothing would be left to work on.
		b.Notify(fmt.Sprintf("the workspace is part of %s, so what the sandbox writes takes effect on the host at once\n"+
			"to read the changes first, use --workspace git", text.Escape(path)))
	case b.canChange(found):
		b.userFiles = append(b.userFiles, path)
	}
}

// guardRoots treats a CA file as policy: it chooses the servers that get real secrets.
func (b *builder) guardRoots(r rule) error {
	expansion, err := b.expander().First(r.Value)
	if err != nil {
		return r.refuse(cause(err), checkPath)
	}
	if expansion.Glob && len(expansion.Paths) > 0 && b.canAddMatch(expansion.Literal) {
		return r.refuse("a sandbox could add a file that matches", "name each file, or put their directory in files.readonly")
	}
	for _, path := range expansion.Paths {
		if found, err := b.paths.Resolve(path); err == nil && b.canChange(found) {
			b.Trusted = append(slices.Clip(b.Trusted), path)
		}
	}
	return nil
}

// canAddMatch reports whether a glob searches somewhere writable.
func (b *builder) canAddMatch(glob string) bool {
	dir := hostpath.Parent(glob)
	found, err := b.paths.Resolve(dir)
	for ; err == nil && !found.Exists; found, err = b.paths.Resolve(dir) {
		dir = hostpath.Parent(dir)
	}
	if _, readonly := b.whyReadonly(found.Path); err == nil && readonly {
		return false
	}
	if err != nil || b.canChange(found) {
		return true
	}
	if dir == hostpath.Parent(glob) && !strings.Contains(glob, "**") {
		return false
	}
	for _, areas := range []hostpath.Tree[bool]{b.writable, b.movedWritable} {
		for area := range areas {
			if hostpath.Within(area, found.Path) {
				return true
			}
		}
	}
	return false
}
