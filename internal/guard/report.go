package guard

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/gitrepo"
	"github.com/paddock/paddock/internal/text"
)

const todoList = "/rebase-merge/git-rebase-todo"

// Sizes of index that warnOfTrackedHides reads.
const (
	smallIndex = 64 << 10
	anyIndex   = math.MaxInt64
)

// stampOf follows links, as git would.
func (p *pass) stampOf(path string) string { return p.end(path).node.stamp() }

func (p *pass) changed(path string) bool {
	return p.end(path).node.exists() && p.stampOf(path) != p.stamps[path]
}

// report tells the user of what could run commands but may be honest work, and so is not moved.
func (p *pass) report() {
	tops := map[string]string{}
	for path, dir := range p.gitDirs {
		tops[path] = dir.top
	}
	for path := range p.vetted {
		if tops[path] = gitrepo.WorkTreeOf(path); filepath.Base(path) == ".git" {
			tops[path] = parent(path)
		}
	}
	seen := map[string]bool{}
	for _, path := range slices.Sorted(maps.Keys(tops)) {
		if !p.writable(path) {
			continue
		}
		p.reportTodo(path + todoList)
		if tops[path] != "" {
			p.reportNested(path, tops[path], seen)
		}
	}
	// A name that was staged ahead of its file must not make the user's next secret visible.
	if repo := p.envRepo(); repo != nil && p.changed(repo.GitDir+"/index") {
		visible := p.visibleEnv()
		for name := range p.stagedEnv() {
			if !slices.Contains(visible, name) {
				p.rememberEnv(name)
			}
		}
	}
}

func (g *Guard) visibleEnv() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(g.env.masked)), func(name string) bool { return g.env.masked[name] })
}

func (p *pass) reportTodo(path string) {
	if !p.changed(path) {
		return
	}
	const next = "read the list with git rebase --edit-todo before you continue, or run git rebase --abort"
	data, err := gitrepo.ReadFile(path, 16*maxContent)
	if err != nil {
		p.say("the to-do list of an unfinished rebase, %s, cannot be checked\n%s", p.show(path), next)
	}
	for line := range strings.Lines(string(data)) {
		if words := strings.Fields(line); len(words) > 1 && (words[0] == "exec" || words[0] == "x") {
			p.say("an unfinished rebase would run a command from %s: %.200s\n%s",
				p.show(path), text.Escape(strings.Join(words[1:], " ")), next)
			return
		}
	}
}

// reportNested looks into staged repositories, as git status on the host would.
func (p *pass) reportNested(gitDir, top string, seen map[string]bool) {
	if seen[gitDir] || !p.count(top) {
		return
	}
	seen[gitDir] = true
	for _, name := range p.gitlinks(gitDir, top) {
		tree := p.end(gitrepo.Join(top, name))
		if !tree.node.isDir() || !p.look(tree.path+"/.git").exists() {
			continue
		}
		nested := gitrepo.GitDirOf(tree.path)
		if nested == "" || p.gitDirs[nested] != nil {
			continue
		}
		for _, found := range slices.Concat(p.hazards(nested), p.hazards(gitrepo.CommonDirOf(nested))) {
			if p.writable(found.path) && !p.aside[found.path] && !p.unprotected(found.path) && p.firstReport(tree.path, found) {
				p.say("the nested repository %s is staged, and git on the host would use %s: %s\ncheck that file before you run git status, or move %s out of the checkout",
					p.show(tree.path), p.show(found.path), found.why, text.Shell(tree.path))
			}
		}
		p.reportNested(nested, tree.path, seen)
	}
}

// gitlinks returns the staged repositories. It reads only an index that the run
// changed, but remembers the answer: one run could stage a repository, and the next arm it.
func (p *pass) gitlinks(gitDir, top string) []string {
	memo := fmt.Sprintf("%s/gitlinks/%x", p.cfg.StateDir, sha256.Sum256([]byte(gitDir)))
	data, _ := gitrepo.ReadFile(memo, 16*maxContent)
	known, _ := decodeFields(data)
	if !p.changed(gitDir + "/index") {
		return known["name"]
	}
	repo := gitrepo.Repo{Top: top, GitDir: gitDir, CommonDir: gitrepo.CommonDirOf(gitDir)}
	names, err := repo.Gitlinks()
	if err != nil {
		p.say("cannot check what is staged in %s: %s\nlook for nested repositories that you did not make before you run git there",
			text.Escape(top), text.Escape(err.Error()))
	}
	if !slices.Equal(names, known["name"]) {
		if err := writeState(memo, fields{"name": names}.encode()); err != nil {
			p.fail(stateFailure(p.cfg.StateDir, err))
		}
	}
	return names
}

// firstReport keeps a repository of the user's own from being reported after every run.
func (p *pass) firstReport(tree string, found hazard) bool {
	sum := sha256.Sum256([]byte(tree + "\x00" + found.path + "\x00" + p.look(found.path).stamp()))
	marker := fmt.Sprintf("%s/reported-v1/%x", p.cfg.StateDir, sum[:16])
	if n, _ := lstat(marker); n.exists() {
		return false
	}
	_ = writeState(marker, nil) // at worst it is reported again
	return true
}

// warnOfTrackedHides does its work once, and only on an index of at most limit
// bytes, so that a large one can wait until the run is over.
func (g *Guard) warnOfTrackedHides(limit int64) {
	repo := g.cfg.Repo
	if g.hidesChecked || repo == nil || len(g.cfg.Hide) == 0 {
		return
	}
	p := g.newPass(ending)
	if p.look(repo.GitDir+"/index").size > limit {
		return
	}
	g.hidesChecked = true
	rules, last := map[string]Rule{}, ""
	for _, rule := range g.cfg.Hide {
		if name, ok := strings.CutPrefix(p.end(rule.Path).path, gitrepo.Join(repo.Top, "")); ok {
			rules[name], last = rule, max(last, name+"0") // '0' follows '/'
		}
	}
	_ = repo.ScanIndex(func(entry gitrepo.IndexEntry) bool { // only a warning is at stake
		for i := 1; i <= len(entry.Name); i++ {
			if i < len(entry.Name) && entry.Name[i] != '/' {
				continue
			}
			if rule, ok := rules[string(entry.Name[:i])]; ok {
				delete(rules, string(entry.Name[:i]))
				g.say("%s is hidden (%s) but tracked: git's history still shows it, and git stash and git add -A may fail inside\n"+
					"stop tracking it, or use readonly instead of hide", g.show(rule.Path), rule.Origin)
			}
		}
		return len(rules) > 0 && string(entry.Name) < last
	})
}
