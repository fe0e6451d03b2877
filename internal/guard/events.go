package guard

import (
	"path/filepath"

	"github.com/paddock/paddock/internal/gitrepo"
	"github.com/paddock/paddock/internal/plan"
	"github.com/paddock/paddock/internal/text"
)

// interest says which changes in one directory matter.
type interest struct {
	names map[string]bool
	all   bool
	// writes asks for changes to content too.
	writes bool
}

// event is a change in a watched directory.
type event struct {
	dir, name string
	// relevant is set if an interest asked for it.
	relevant bool
	// replaced is set if the name was created, removed or renamed.
	replaced bool
	deleted  bool
	// overflow says that events were lost.
	overflow bool
}

func (p *pass) interestIn(dir string) *interest {
	if p.interests[dir] == nil {
		p.interests[dir] = &interest{names: map[string]bool{}}
	}
	return p.interests[dir]
}

func (p *pass) watchName(path string) {
	if p.phase == running && path != "/" {
		p.interestIn(parent(path)).names[filepath.Base(path)] = true
	}
}

func (p *pass) watchWrites(path string) {
	if p.watchName(path); p.phase == running {
		p.interestIn(parent(path)).writes = true
	}
}

func (p *pass) watchAll(dir string) {
	if p.phase == running {
		p.interestIn(dir).all = true
	}
}

// watchConfigLocks starts before the command does. A refused change to git's
// config leaves nothing that a later pass could find.
func (g *Guard) watchConfigLocks() {
	interests := map[string]*interest{}
	for dir := range g.gitDirs {
		if h := g.held[dir+"/config"]; h != nil && h.kind == plan.ReadOnly {
			interests[dir] = &interest{}
		}
	}
	if len(interests) == 0 || g.closed {
		return
	}
	if g.events = newNotifier(); g.events != nil {
		g.events.watch(interests)
	}
}

// sift returns the paths that were replaced, and whether any event calls for a pass.
func (g *Guard) sift(events []event) (touched map[string]bool, matters bool) {
	touched = map[string]bool{}
	for _, e := range events {
		switch {
		case e.overflow:
			e.relevant, g.env.relist = true, true
			for path, h := range g.held {
				touched[path] = !h.node.isDir()
			}
		case e.dir == g.cfg.Workspace && IsEnvName(e.name):
			e.relevant = true
			g.env.add(e.name)
		case e.name == "config.lock" && e.deleted:
			// Git renames the lock when it succeeds, and deletes it when it cannot.
			g.explainConfig(e.dir + "/config")
		}
		if e.relevant && e.replaced {
			touched[gitrepo.Join(e.dir, e.name)] = true
		}
		matters = matters || e.relevant
	}
	return touched, matters
}

func (g *Guard) explainConfig(path string) {
	const topic = "config.lock"
	if h := g.held[path]; h == nil || h.kind != plan.ReadOnly || g.said[topic] {
		return
	}
	g.said[topic] = true
	name := g.short(path)
	if repo := g.cfg.Repo; repo != nil && path == repo.CommonDir+"/config" {
		name = ".git/config"
	}
	g.say("git cannot record tracking branches, remotes or settings, even where it says that it did: %s is read-only\nallow it with --unprotect %s",
		g.show(path), text.Shell(name))
}
