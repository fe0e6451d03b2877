package view

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/gitrepo"
	"github.com/paddock/paddock/internal/guard"
	"github.com/paddock/paddock/internal/hostpath"
	"github.com/paddock/paddock/internal/plan"
	"github.com/paddock/paddock/internal/text"
)

// maskOuterEnvFiles covers the .env files in the directories between the
// workspace and the top of its repository. The guard sees to the workspace's own.
func (b *builder) maskOuterEnvFiles() error {
	files, err := b.outerEnvFiles()
	if err != nil || len(files) == 0 {
		return err
	}
	kinds := map[string]plan.CoverKind{}
	for _, path := range files {
		kinds[strings.TrimPrefix(path, b.repo.Top+"/")] = plan.Replace
	}
	last := strings.TrimPrefix(slices.Max(files), b.repo.Top+"/")
	// An index that cannot be read tracks nothing, so every file is covered.
	_ = b.repo.ScanIndex(func(entry gitrepo.IndexEntry) bool {
		if _, ok := kinds[string(entry.Name)]; ok {
			// A sandbox can stage a secret's name, but not its content. A tracked
			// file is made unreadable, because git would commit an empty one.
			name := string(entry.Name)
			kinds[name] = plan.Hide
			if data, err := hostpath.ReadFile(b.repo.Top+"/"+name, maxFileSize); err == nil && entry.Holds(data) {
				delete(kinds, name)
			}
		}
		return string(entry.Name) < last
	})
	for _, path := range files {
		kind, ok := kinds[strings.TrimPrefix(path, b.repo.Top+"/")]
		if !ok {
			continue
		}
		b.fixed = append(b.fixed, plan.Cover{Kind: kind, Path: path})
		b.hidden = append(b.hidden, path)
		if kind == plan.Hide {
			b.Notify(fmt.Sprintf("%s is hidden because git does not hold its content, so git add -A will fail\nshow it with --unprotect %s",
				text.Escape(path), text.Shell(path)))
		}
	}
	return nil
}

func (b *builder) outerEnvFiles() ([]string, error) {
	var files []string
	for dir := hostpath.Parent(b.workspace); b.repo != nil && hostpath.Within(dir, b.repo.Top) && dir != "/"; dir = hostpath.Parent(dir) {
		entries, err := b.paths.List(dir)
		if err != nil {
			return nil, fmt.Errorf("cannot look for .env files: %s\nmake that directory readable", cause(err))
		}
		for _, entry := range entries {
			name := entry.Name()
			if !guard.IsEnvName(name) || b.takeUnprotect(dir+"/"+name) {
				continue
			}
			file, err := b.paths.Resolve(dir + "/" + name)
			if err == nil && file.Mode.IsRegular() && file.Exists && !guard.IsEnvTemplate(file.Path) && hostpath.Within(file.Path, b.repo.Top) && b.fromHost(file.Path) {
				files = append(files, file.Path)
			}
		}
	}
	slices.Sort(files)
	return slices.Compact(files), nil
}

// takeUnprotect reports whether a rule unprotects path, and keeps that rule from
// the guard, which would not know what it lifts.
func (b *builder) takeUnprotect(path string) bool {
	before := len(b.unprotect)
	b.unprotect = slices.DeleteFunc(b.unprotect, func(r guard.Rule) bool {
		dir, err := b.paths.Resolve(hostpath.Parent(r.Path))
		return err == nil && filepath.Join(dir.Path, filepath.Base(r.Path)) == path
	})
	return len(b.unprotect) < before
}
