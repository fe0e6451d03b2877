package guard

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/gitrepo"
	"github.com/paddock/paddock/internal/plan"
	"github.com/paddock/paddock/internal/text"
)

const (
	maxEnvFiles = 512
	// largeRoot is the number of entries from which a listing is worth caching.
	largeRoot = 512
	// checkoutWait is how long a new .env file may wait for git to write the index.
	checkoutWait = time.Second
)

// envFiles is what is known of the .env files in the workspace's root.
type envFiles struct {
	names []string
	// listed is the root's stamp when names was last known to be complete.
	listed string
	// relist is set when names may have changed without an event.
	relist bool
	// masked has the verdict on each name, which stands for the whole run.
	masked map[string]bool
	// waiting has when each name without a verdict was first seen.
	waiting map[string]time.Time
}

var templateEndings = []string{".example", ".sample", ".template", ".dist", ".defaults"}

// IsEnvTemplate reports whether a name ends as that of a file with no secrets does, such as .env.example.
func IsEnvTemplate(name string) bool { return slices.Contains(templateEndings, filepath.Ext(name)) }

// IsEnvName reports whether a name in a directory is that of a dotenv file, and no template.
func IsEnvName(name string) bool {
	return (name == ".env" || strings.HasPrefix(name, ".env.")) && !IsEnvTemplate(name) && !strings.Contains(name, "/")
}

func (g *Guard) isEnvFile(path string) bool {
	return parent(path) == g.cfg.Workspace && IsEnvName(filepath.Base(path))
}

func (e *envFiles) add(name string) {
	if len(e.names) <= maxEnvFiles && !slices.Contains(e.names, name) {
		e.names = append(e.names, name)
	}
}

func (p *pass) guardEnv() {
	env := &p.env
	if p.phase == starting {
		env.masked, env.waiting = map[string]bool{}, map[string]time.Time{}
	}
	if p.phase == starting || p.phase == running && env.relist {
		p.listEnv()
	}
	p.watchName(gitrepo.Join(p.cfg.Workspace, ".env"))
	if len(env.names) > maxEnvFiles {
		p.fail(fmt.Errorf("the workspace holds more than %d .env files, too many to hide\nmove them out of its root", maxEnvFiles))
	}
	var index map[string]gitrepo.IndexEntry
	env.names = slices.DeleteFunc(env.names, func(name string) bool {
		path := gitrepo.Join(p.cfg.Workspace, name)
		if !p.look(path).exists() {
			return true
		}
		steps := p.resolve(path)
		end := steps[len(steps)-1]
		if p.isLifted(path, steps) || end.node.isDir() || IsEnvTemplate(end.path) {
			return false
		}
		if _, decided := env.masked[name]; !decided && p.phase != ending {
			if index == nil {
				index = p.stagedEnv()
			}
			p.decideEnv(name, path, index)
		}
		if env.masked[name] {
			p.warnOfLinks(p.protect(target{path: path, kind: plan.Replace, inPlace: true}))
		}
		return false
	})
}

// decideEnv settles whether to mask a file. The index alone cannot say that one
// is tracked, because a sandbox can stage a secret's name without knowing the secret.
func (p *pass) decideEnv(name, path string, index map[string]gitrepo.IndexEntry) {
	marker := p.envMarker(name)
	entry, tracked := index[name]
	remembered := p.look(marker).exists()
	if tracked && (p.phase == starting && !remembered || isStaged(path, entry)) {
		p.env.masked[name] = false
		if remembered {
			_ = os.Remove(marker)
		}
		return
	}
	if p.phase == running && p.awaitCheckout(name) {
		return
	}
	if !remembered {
		p.rememberEnv(name)
	}
	// A mask would cost the run, so the verdict waits until there is something to hide.
	if p.phase == running && p.cfg.FixedMounts && p.copiesTemplate(path) {
		p.watchWrites(path)
		return
	}
	p.env.masked[name] = true
	if p.phase == running {
		p.newlyMasked = append(p.newlyMasked, name)
	} else if tracked {
		p.say("%s is staged, but stays hidden: it was hidden before, and git does not hold its content\n"+
			"unstage it with git rm --cached %[2]s, or show it with --unprotect %[2]s", p.show(path), text.Shell(name))
	}
}

// copiesTemplate reports whether a file is empty, or holds only the start of a template
// that the sandbox can read, as it does while it is being copied.
func (p *pass) copiesTemplate(path string) bool {
	content, err := gitrepo.ReadFile(path, maxContent)
	if err != nil || !p.look(path).isRegular() {
		return false
	}
	for _, ending := range templateEndings {
		for _, template := range []string{path + ending, gitrepo.Join(p.cfg.Workspace, ".env"+ending)} {
			if h := p.wanted[template]; h != nil && h.kind != plan.ReadOnly || !p.look(template).isRegular() {
				continue
			}
			if whole, err := gitrepo.ReadFile(template, maxContent); err == nil && bytes.HasPrefix(whole, content) {
				return true
			}
		}
	}
	return len(content) == 0
}

// awaitCheckout reports whether to wait for git, which writes a tracked file
// before the index that lists it. A mask could not be taken off again.
func (p *pass) awaitCheckout(name string) bool {
	repo := p.envRepo()
	if repo == nil {
		return false
	}
	since, seen := p.env.waiting[name]
	if !seen {
		since = p.now
		p.env.waiting[name] = since
	}
	index := repo.GitDir + "/index"
	lock, _ := lstat(index + ".lock")
	current, _ := lstat(index)
	busy := lock.exists() || current != p.look(index)
	wait := busy && p.now.Sub(since) < checkoutWait
	p.again = p.again || wait
	return wait
}

func isStaged(path string, entry gitrepo.IndexEntry) bool {
	if link, err := os.Readlink(path); err == nil {
		return entry.Holds([]byte(link))
	}
	content, err := gitrepo.ReadFile(path, maxContent)
	return err == nil && entry.Holds(content)
}

// envMarker names the file that says that name has been hidden. With a file for
// each, concurrent runs cannot lose one another's.
func (g *Guard) envMarker(name string) string { return g.cfg.StateDir + "/hidden-v1/" + name }

func (p *pass) rememberEnv(name string) {
	if err := writeState(p.envMarker(name), nil); err != nil {
		p.fail(stateFailure(p.cfg.StateDir, err))
	}
}

// envRepo returns the workspace's repository, even one that was cloned during the run.
func (p *pass) envRepo() *gitrepo.Repo {
	if dir := gitrepo.Join(p.cfg.Workspace, ".git"); p.vetted[dir] {
		return &gitrepo.Repo{Top: p.cfg.Workspace, GitDir: dir, CommonDir: dir}
	}
	return p.cfg.Repo
}

// stagedEnv returns the index's entries for .env files in the workspace's root.
// An index that cannot be read tracks nothing, so everything is hidden.
func (p *pass) stagedEnv() map[string]gitrepo.IndexEntry {
	staged := map[string]gitrepo.IndexEntry{}
	repo := p.envRepo()
	if repo == nil {
		return staged
	}
	p.look(repo.GitDir + "/index") // so that awaitCheckout can tell if it changes
	dir := strings.TrimPrefix(gitrepo.Join(p.cfg.Workspace, ""), gitrepo.Join(repo.Top, ""))
	first, limit := dir+".env", dir+".env/"
	err := repo.ScanIndex(func(entry gitrepo.IndexEntry) bool {
		if string(entry.Name) >= limit {
			return false
		}
		if string(entry.Name) >= first {
			if name := string(entry.Name[len(dir):]); IsEnvName(name) {
				staged[name] = gitrepo.IndexEntry{ID: slices.Clone(entry.ID), Mode: entry.Mode}
			}
		}
		return len(staged) <= maxEnvFiles
	})
	if err != nil {
		clear(staged)
	}
	return staged
}

// listEnv finds the .env files, without reading a root that has not changed.
func (p *pass) listEnv() {
	env, root := &p.env, p.look(p.cfg.Workspace)
	env.relist = false
	if env.listed == root.stamp() {
		return
	}
	cache := p.cfg.StateDir + "/env-names"
	data, _ := gitrepo.ReadFile(cache, maxContent)
	if cached, ok := decodeFields(data); ok && slices.Equal(cached["root"], []string{root.stamp()}) {
		env.names, env.listed = cached["name"], root.stamp()
		return
	}
	dir, err := p.openDir(p.cfg.Workspace)
	total := 0
	var found []string
	for err == nil {
		var names []string
		names, err = dir.Readdirnames(largeRoot)
		total += len(names)
		for _, name := range names {
			if IsEnvName(name) {
				env.add(name)
				found = append(found, name)
			}
		}
	}
	_ = dir.Close()
	if !errors.Is(err, io.EOF) {
		p.fail(failure("list", p.cfg.Workspace, err, "check that it exists and can be read"))
		return
	}
	// A second change within one tick of the file system's clock leaves the stamp as it is.
	tick := 20 * time.Millisecond
	if root.changed%int64(time.Second) == 0 {
		tick = 2 * time.Second
	}
	if p.now.Sub(time.Unix(0, root.changed)) < tick {
		return
	}
	env.listed = root.stamp()
	if total >= largeRoot {
		_ = writeState(cache, fields{"root": {root.stamp()}, "name": found}.encode()) // only a cache
	}
}
