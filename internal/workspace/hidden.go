package workspace

import (
	"bytes"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/gitrepo"
	"github.com/paddock/paddock/internal/workspace/gitbox"
	"github.com/paddock/paddock/internal/workspace/livetree"
)

// findHidden settles which paths are never copied, stored or written.
func (o *operation) findHidden() {
	paths := append([]string{o.config.Dir}, o.config.Hidden...)
	if o.config.Mode == Direct {
		paths = append(paths, o.secretEnvFiles()...)
	}
	if o.config.Gone {
		for _, name := range o.EverHidden {
			o.hidden = append(o.hidden, string(name))
		}
	}
	for _, path := range paths {
		if name, ok := o.named(path); ok && livetree.Valid(name) {
			if o.hidden = append(o.hidden, name); !slices.Contains(o.EverHidden, exact(name)) {
				o.EverHidden = append(o.EverHidden, exact(name))
			}
		}
	}
}

func (o *operation) isHidden(name string) bool { return withinAny(name, o.hidden) }

func (o *operation) wasHidden(name string) bool {
	return slices.ContainsFunc(o.EverHidden, func(dir exact) bool { return within(name, string(dir)) })
}

// secretEnvFiles returns the .env files that a sandbox in the live checkout
// reads as empty, and where they lead.
func (o *operation) secretEnvFiles() (paths []string) {
	entries, _ := os.ReadDir(o.config.Checkout) // git reports a directory that cannot be read
	for _, e := range entries {
		template := slices.Contains([]string{".example", ".sample", ".template", ".dist", ".defaults"}, path.Ext(e.Name()))
		if !strings.HasPrefix(e.Name()+".", ".env.") || template || e.IsDir() {
			continue
		}
		file := filepath.Join(o.config.Checkout, e.Name())
		if name, _ := o.relative(file); o.isPublic(name) {
			continue
		}
		paths = append(paths, file)
		if target, err := filepath.EvalSymlinks(file); err == nil && target != file {
			if info, err := os.Lstat(target); err == nil && !info.IsDir() {
				paths = append(paths, target)
			}
		}
	}
	return paths
}

// isPublic reports whether git has ever been seen to hold a file's content. That
// its name is staged proves nothing, since a sandbox can stage any name.
func (o *operation) isPublic(name string) (public bool) {
	if slices.Contains(o.Public, exact(name)) {
		return true
	}
	var content bytes.Buffer
	if _, err := readFile(o.top, name, gitbox.Limit(&content, 1<<20)); err != nil || o.repo == nil || content.Len() == 0 {
		return false
	}
	// An index that cannot be read holds nothing.
	_ = o.repo.ScanIndex(func(e gitrepo.IndexEntry) bool {
		public = string(e.Name) == name && e.Holds(content.Bytes())
		return string(e.Name) < name
	})
	if public {
		o.Public = append(o.Public, exact(name))
	}
	return public
}
