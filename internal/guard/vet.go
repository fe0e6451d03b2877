package guard

import (
	"path/filepath"
	"strings"

	"github.com/paddock/paddock/internal/gitrepo"
	"github.com/paddock/paddock/internal/hostpath"
	"github.com/paddock/paddock/internal/text"
)

// vetNewborn checks the repositories that were made during the run. They get no
// covers, because git needs several steps to make one.
func (p *pass) vetNewborn() {
	for dir := range p.gitDirs {
		if p.look(dir).isDir() {
			p.eachChild(dir, p.vet)
		}
	}
	// Directories go first, as a .git file may point into one.
	var files []string
	for site, old := range p.sites {
		if old {
			continue
		}
		steps := p.resolve(parent(site))
		for _, s := range steps {
			if p.movable(s.path) {
				p.watchName(s.path)
			}
		}
		// Git does not enter a submodule through a link.
		if top := steps[len(steps)-1]; top.path != parent(site) || !top.node.isDir() {
			continue
		}
		p.watchName(site)
		if n := p.look(site); n.isDir() {
			p.vet(site)
		} else if n.exists() {
			files = append(files, site)
		}
	}
	for _, site := range files {
		p.vetPointer(site)
	}
}

// vetPointer accepts a new .git file only if it leads to where git keeps
// submodules and worktrees, by a way that cannot be redirected.
func (p *pass) vetPointer(site string) {
	p.watchWrites(site)
	pointer, err := gitrepo.ReadPointer(site)
	if hostpath.Missing(err) || p.look(site).isRegular() && err == nil && pointer == "" {
		return // git has yet to write it
	}
	if err == nil && p.look(site).isRegular() {
		if end := p.end(pointer); end.path == filepath.Clean(pointer) && p.isChildPath(end.path) {
			if end.node.isDir() {
				p.vet(end.path)
			}
			return
		}
	}
	p.reject(site, "it points git at a repository that is not guarded")
}

func (p *pass) isChildPath(path string) bool {
	for dir := parent(path); dir != ""; dir = parent(dir) {
		if name := filepath.Base(dir); name == "modules" || name == "worktrees" {
			if owner := parent(dir); p.gitDirs[owner] != nil || p.vetted[owner] {
				return true
			}
		}
	}
	return false
}

// vet quarantines whatever could run a command in a new git directory.
func (p *pass) vet(dir string) {
	if p.gitDirs[dir] != nil || p.vetted[dir] {
		return
	}
	p.vetted[dir] = true
	for _, name := range []string{"/config", "/config.worktree", "/commondir", "/hooks"} {
		p.watchWrites(dir + name)
	}
	for _, found := range p.hazards(dir) {
		p.reject(found.path, found.why)
	}
	if path := dir + "/commondir"; p.look(path).exists() {
		// Only the plain way up is safe: any other could pass through a link.
		pointer, err := gitrepo.ReadPointer(path)
		owner := parent(parent(dir))
		right := filepath.Base(parent(dir)) == "worktrees" && (pointer == dir+"/../.." || pointer == owner)
		if !hostpath.Missing(err) && (err != nil || !p.look(path).isRegular() || pointer != "" && !right) {
			p.reject(path, "it points git at another repository's config and hooks")
		}
	}
	p.eachChild(dir, p.vet)
}

type hazard struct{ path, why string }

// hazards returns the config files and hooks of a git directory that could run a command.
func (p *pass) hazards(dir string) []hazard {
	var found []hazard
	for _, path := range []string{dir + "/config", dir + "/config.worktree"} {
		if why := p.configHazard(path, dir); why != "" {
			found = append(found, hazard{path, why})
		}
	}
	hooks := dir + "/hooks"
	switch n := p.look(hooks); {
	case n.isLink():
		found = append(found, hazard{hooks, "it is a link to hooks that git would run"})
	case n.isDir():
		p.watchAll(hooks)
		for _, entry := range p.list(hooks) {
			if !strings.HasSuffix(entry.Name(), ".sample") {
				found = append(found, hazard{hooks + "/" + entry.Name(), "it is a hook that git would run"})
			}
		}
	}
	return found
}

func (p *pass) configHazard(path, dir string) string {
	n := p.look(path)
	if !n.exists() || n.isDir() {
		return ""
	}
	entries, err := gitrepo.ReadConfig(path)
	if !n.isRegular() || err != nil && !hostpath.Missing(err) {
		return "it cannot be checked as a git config file"
	}
	for _, entry := range entries {
		if !p.harmless(entry, dir) {
			return "it sets " + text.Escape(entry.Key) + ", which could make git run a command"
		}
	}
	return ""
}

// reject quarantines part of a new repository, unless the sandbox cannot have
// written it or is allowed to.
func (p *pass) reject(path, why string) {
	if p.movable(path) && !p.sealed(path) && !p.unprotected(path) && !p.aside[path] {
		p.quarantine(path, why)
	}
}
