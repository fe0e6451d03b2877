package guard

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/gitrepo"
	"github.com/paddock/paddock/internal/hostpath"
)

// lift is an Unprotect rule.
type lift struct {
	rule Rule
	// paths are the rule's spellings.
	paths []string
	used  bool
}

func (g *Guard) planLifts() {
	for _, rule := range g.cfg.Unprotect {
		path := filepath.Clean(rule.Path)
		paths := []string{path}
		if dir, err := filepath.EvalSymlinks(filepath.Dir(path)); err == nil {
			paths = append(paths, filepath.Join(dir, filepath.Base(path)))
		}
		// ".git/config" means the same in a linked worktree, a submodule or a subdirectory.
		dotGit := gitrepo.Join(g.cfg.Workspace, ".git")
		if repo := g.cfg.Repo; repo != nil && hostpath.Within(path, dotGit) {
			paths = append(paths, repo.GitDir+path[len(dotGit):], repo.CommonDir+path[len(dotGit):])
		}
		g.lifts = append(g.lifts, lift{rule: rule, paths: paths})
	}
}

// unprotected reports whether a rule lifts the built-in guards on path.
func (g *Guard) unprotected(path string) bool {
	found := false
	for i, l := range g.lifts {
		if slices.ContainsFunc(l.paths, func(dir string) bool { return hostpath.Within(path, dir) }) {
			g.lifts[i].used, found = true, true
		}
	}
	return found
}

// isLifted also goes by where path leads, but only as it first found it: a link
// made later must not lead a guard into an unprotected place.
func (p *pass) isLifted(path string, steps []step) bool {
	if len(p.lifts) == 0 {
		return false
	}
	lifted, known := p.lifted[path]
	if !known {
		byName, byTarget := p.unprotected(filepath.Clean(path)), p.unprotected(steps[len(steps)-1].path)
		lifted = byName || byTarget
		p.lifted[path] = lifted
	}
	return lifted
}

// checkLifts refuses a rule that could never lift anything, as it is probably mistyped.
func (g *Guard) checkLifts() error {
	for _, l := range g.lifts {
		if l.used || slices.ContainsFunc(l.paths, g.isEnvFile) || namesGitFile(l.paths[0]) {
			continue
		}
		next := "remove the rule, or name a guarded path such as .env, .envrc or .git/config"
		for dir := parent(l.paths[0]); dir != ""; dir = parent(dir) {
			if _, builtin := g.lifted[dir]; builtin && dir != gitrepo.Join(g.cfg.Workspace, ".git") {
				next = "it is guarded as part of " + g.show(dir) + ": unprotect that instead"
				break
			}
		}
		return fmt.Errorf("cannot unprotect %s (%s): no built-in guard is at or beneath that path\n%s",
			g.show(l.rule.Path), l.rule.Origin, next)
	}
	return nil
}

// namesGitFile reports whether path would be guarded in some repository.
func namesGitFile(path string) bool {
	_, rest, found := strings.Cut(path+"/", "/.git/")
	first, _, _ := strings.Cut(rest, "/")
	switch first {
	case "", "modules", "worktrees":
		return found
	}
	return slices.Contains([]string{"config/", "config.worktree/", "hooks/", "commondir/", "gitdir/"}, rest)
}
