package guard

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/gitrepo"
	"github.com/paddock/paddock/internal/hostpath"
	"github.com/paddock/paddock/internal/plan"
	"github.com/paddock/paddock/internal/text"
)

// maxGitDirs bounds the directories that one pass searches for repositories.
const maxGitDirs = 4096

// gitDir is a git directory that predates the run.
type gitDir struct {
	// top is its work tree, or "".
	top    string
	common string
	// hookPaths has every core.hooksPath that its config has held.
	hookPaths []string
	// settings has every entry that its config has held.
	settings map[gitrepo.Entry]bool
}

func (p *pass) guardGit() {
	if p.phase == starting {
		p.findRepositories()
	}
	for site, old := range p.sites {
		if old && p.expired(site) {
			p.sites[site] = false
		} else if old {
			p.guardSite(site)
		}
	}
	maps.DeleteFunc(p.gitDirs, func(dir string, _ *gitDir) bool { return p.expired(dir) })

	global := hookPaths(nil, p.loadConfig(gitrepo.UserFiles(p.cfg.Home, p.cfg.Getenv)...))
	for path, dir := range p.gitDirs {
		p.guardGitDir(path, dir)
	}
	// A relative path of the user's also applies to a repository that is yet to be made.
	p.guardHooks(p.cfg.Workspace, global)
	for path, dir := range p.gitDirs {
		base, paths := dir.top, slices.Concat(global, dir.hookPaths)
		if common := p.gitDirs[dir.common]; common != nil && common != dir {
			paths = append(paths, common.hookPaths...)
		}
		if base == "" {
			base = path
		}
		p.guardHooks(base, paths)
	}
	if p.phase != starting {
		p.vetNewborn()
	}
}

// findRepositories settles which repositories predate the run.
func (p *pass) findRepositories() {
	workspace := p.cfg.Workspace
	if repo := p.cfg.Repo; repo != nil {
		p.adopt(repo.GitDir, repo.Top)
	}
	p.addSite(workspace)
	for _, root := range p.cfg.Writable {
		if p.look(root).isDir() && p.look(gitrepo.Join(root, ".git")).exists() {
			p.addSite(root)
		}
	}
	if p.look(workspace+"/HEAD").exists() && p.look(workspace+"/objects").isDir() {
		p.adopt(workspace, "") // a bare repository
	}
	if site := gitrepo.Join(workspace, ".git"); p.cfg.Repo == nil && p.sites[site] && !p.look(site).isDir() {
		p.say("git will not work inside: %s leads to no repository that points back at this directory\n"+
			"if it is yours, run git worktree repair or set core.worktree; if you did not make it, remove it", p.show(site))
	}
}

// addSite notes that git looks for a repository in top.
func (p *pass) addSite(top string) {
	site := gitrepo.Join(top, ".git")
	if _, known := p.sites[site]; known || !p.writable(top) {
		return
	}
	p.sites[site] = p.look(top).isDir() && p.look(site).exists()
	if !p.sites[site] {
		return
	}
	if end := p.guardSite(site); end.node.isDir() {
		p.adopt(end.path, top)
	}
}

// guardSite holds an existing .git in place, and returns where it leads.
func (p *pass) guardSite(site string) step {
	end := p.end(site)
	if end.node.isRegular() {
		if end = p.protectBuiltin(site); !end.node.exists() {
			return end
		}
		pointer, _ := gitrepo.ReadPointer(site)
		if pointer == "" {
			return end
		}
		site, end = pointer, p.end(pointer)
	}
	if p.gitDirs[end.path] != nil || end.node.isDir() && !p.absent[end.path] {
		return p.protect(target{path: site, kind: plan.Pin, builtin: true})
	}
	return p.protect(target{path: site, kind: plan.ReadOnly, builtin: true})
}

// adopt notes a git directory, with its worktrees and submodules.
func (p *pass) adopt(path, top string) {
	if p.gitDirs[path] != nil {
		return
	}
	if top == "" && filepath.Base(path) == ".git" {
		top = parent(path)
	} else if top == "" {
		top = gitrepo.WorkTreeOf(path)
	}
	dir := &gitDir{top: top, common: gitrepo.CommonDirOf(path), settings: map[gitrepo.Entry]bool{}}
	p.gitDirs[path] = dir
	for _, name := range []string{"/index", todoList} {
		p.stamps[path+name] = p.stampOf(path + name)
	}
	p.adopt(dir.common, "")
	p.eachChild(path, func(child string) { p.adopt(child, "") })
	if top == "" {
		return
	}
	p.addSite(top)
	// A submodule may keep its repository in its own tree, or have none yet.
	modules, _ := gitrepo.ReadConfig(top + "/.gitmodules")
	for _, entry := range modules {
		if section, _, name := entry.Split(); section == "submodule" && name == "path" && filepath.IsLocal(entry.Value) && p.count(top) {
			if tree := filepath.Join(top, entry.Value); p.end(tree).path == tree {
				p.addSite(tree)
			}
		}
	}
}

func (p *pass) count(dir string) bool {
	if p.visited++; p.visited == maxGitDirs {
		p.fail(fmt.Errorf("%s holds too many submodules and worktrees to guard\nremove those that you do not need", p.show(dir)))
	}
	return p.visited < maxGitDirs
}

// eachChild visits the git directories of a repository's worktrees and submodules.
func (p *pass) eachChild(gitDir string, visit func(string)) {
	p.search(gitDir+"/worktrees", false, visit)
	p.search(gitDir+"/modules", false, visit)
}

// search visits the git directories beneath dir, and dir too if it may be one.
func (p *pass) search(dir string, candidate bool, visit func(string)) {
	p.watchName(dir)
	n := p.look(dir)
	if n.isLink() {
		if p.phase == starting || p.wasLink(dir) {
			end := p.protect(target{path: dir, kind: plan.Pin, inPlace: true})
			dir, n = end.path, end.node
		} else if !candidate || !p.isProbe(dir) {
			p.reject(dir, "it is a link where git keeps repositories")
		}
	}
	if !n.isDir() || !p.count(dir) {
		return
	}
	if candidate {
		file := func(name string) bool {
			p.watchName(dir + name)
			n := p.look(dir + name)
			return n.exists() && !n.isDir()
		}
		if p.gitDirs[dir] != nil || file("/HEAD") || file("/config") || file("/commondir") {
			visit(dir)
			if filepath.Base(parent(dir)) == "worktrees" || p.look(dir+"/objects").exists() {
				return
			}
		}
	}
	// A submodule's name may have slashes.
	p.watchAll(dir)
	for _, entry := range p.list(dir) {
		if !entry.Type().IsRegular() {
			p.search(dir+"/"+entry.Name(), true, visit)
		}
	}
}

// isProbe reports whether a link is, or was until just now, the one with which git init
// tries the file system. Without it git would turn core.symlinks off. It leads only to a
// sibling, which is searched in its own right.
func (p *pass) isProbe(path string) bool {
	target, err := p.readlink(path)
	p.again = p.again || err != nil
	return hostpath.Missing(err) || target == "testing"
}

// wasLink reports whether path is a link that is pinned, and so is the user's own.
func (p *pass) wasLink(path string) bool {
	h := p.held[path]
	return h != nil && h.original && h.node.isLink()
}

func (p *pass) guardGitDir(path string, dir *gitDir) {
	for _, name := range []string{"/hooks", "/commondir", "/gitdir"} {
		p.protectBuiltin(path + name)
	}
	// Git takes a worktree that it cannot see for deleted, and would prune what is staged there.
	if repo := p.cfg.Repo; dir.common != path && dir.top != "" && !p.writable(dir.top) && (repo == nil || path != repo.GitDir) {
		for _, name := range []string{"/HEAD", "/index"} {
			p.protect(target{path: path + name, kind: plan.Pin, inPlace: true, builtin: true})
		}
	}
	entries := p.loadConfig(path+"/config", path+"/config.worktree")
	dir.hookPaths = hookPaths(dir.hookPaths, entries)
	for _, entry := range entries {
		// The file is open to the sandbox for a moment whenever the host replaces it.
		if p.phase != starting && !dir.settings[entry] && !p.harmless(entry, path) {
			p.sayOnce("the git configuration in %s gained %s during the run\nif you did not set that, remove it before you run git",
				p.show(path), text.Escape(entry.Key))
		}
		dir.settings[entry] = true
	}
}

// loadConfig guards config files and all that they could include, and returns their settings.
func (p *pass) loadConfig(paths ...string) []gitrepo.Entry {
	config, err := gitrepo.Loader{Home: p.cfg.Home, EveryInclude: true, Visit: func(path string) bool {
		// What a sandbox may have written must not steer the guard.
		end := p.protect(target{path: path, kind: plan.ReadOnly, builtin: true})
		return end.node.isRegular() && (p.phase == starting || !p.lifted[path])
	}}.Load(paths...)
	// Later on, the user is probably still editing, and git refuses the file too.
	if err != nil && p.phase == starting {
		p.fail(err)
	}
	return config.Entries
}

func hookPaths(known []string, entries []gitrepo.Entry) []string {
	for _, entry := range entries {
		if entry.Key == "core.hookspath" && entry.Value != "" && !slices.Contains(known, entry.Value) {
			known = append(known, entry.Value)
		}
	}
	return known
}

func (p *pass) guardHooks(base string, paths []string) {
	for _, path := range paths {
		path = gitrepo.Join(base, gitrepo.ExpandHome(path, p.cfg.Home))
		p.protectBuiltin(path)
		// Husky's hooks only call the scripts one level up.
		if strings.HasSuffix(path, "/.husky/_") {
			p.protectBuiltin(strings.TrimSuffix(path, "/_"))
		}
	}
}
