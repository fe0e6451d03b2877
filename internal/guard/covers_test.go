package guard

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/plan"
)

const withSubmodule = newRepo + `; git clone -q . "$ROOT/up"; git submodule -q add "$ROOT/up" libs/sub; git commit -qm sub`

func TestBuiltinCovers(t *testing.T) {
	f := setup(t, withSubmodule+`
		mkdir -p .vscode tools/hooks scripts conf .husky/_ .global
		touch .envrc .vscode/tasks.json .vscode/other.json scripts/check conf/a conf/b
		ln -s ../../scripts/check .git/hooks/pre-commit
		git config core.hooksPath tools/hooks; git config --add core.hooksPath .husky/_
		git config --global core.hooksPath .global
		git config include.path ../conf/a; git config includeIf.onbranch:other.path ../conf/b
		git worktree add -q trees/one`).start()
	f.wantCover(plan.ReadOnly, ".git/config", ".git/hooks", ".envrc", ".vscode/tasks.json", "scripts/check",
		"tools/hooks", ".husky", ".global", "conf/a", "conf/b", "libs/sub/.git", "trees/one/.git",
		".git/modules/libs/sub/config", ".git/modules/libs/sub/hooks", ".git/worktrees/one/commondir", ".git/worktrees/one/gitdir")
	f.wantCover(plan.Pin, ".git", ".vscode", "scripts", "tools", "libs", "libs/sub", ".git/modules/libs", ".git/worktrees/one")
	f.wantCover(uncovered, ".", ".vscode/other.json", ".git/index", ".git/HEAD", "../home/.gitconfig", "paddock.toml")
	if !slices.IsSortedFunc(f.g.Covers(), func(a, b plan.Cover) int {
		return strings.Compare(fmt.Sprint(a.Kind != plan.Pin, a.Path), fmt.Sprint(b.Kind != plan.Pin, b.Path))
	}) {
		t.Errorf("out of order: %v", f.g.Covers())
	}
	before := f.sh("find . | sort")
	f.g.Check()
	f.g.Close()
	if f.sh("find . | sort") != before || f.restored() != 0 {
		t.Error("a quiet run changed the tree or restored covers")
	}
	f.wantSaid("", 0)
}

func TestLinkedWorktree(t *testing.T) {
	f := setup(t, newRepo+`; git worktree add -q ../linked`)
	f.cfg.Workspace, f.cfg.Writable = f.root+"/linked", []string{f.root + "/linked", f.ws + "/.git"}
	f.start().wantCover(plan.ReadOnly, "../linked/.git", ".git/config", ".git/hooks", ".git/worktrees/linked/commondir")
	f.cfg.Unprotect = f.rules("../linked/.git/config")
	f.start().wantCover(uncovered, ".git/config")
	f.wantCover(plan.ReadOnly, ".git/hooks", "../linked/.git")
}

func TestRepositoriesThatGitWouldNotOpenAreStillGuarded(t *testing.T) {
	setup(t, newRepo+"; rm .git/HEAD").start().wantCover(plan.ReadOnly, ".git/config", ".git/hooks")
	setup(t, "git init -q --bare .").start().wantCover(plan.ReadOnly, "config", "hooks")
	f := setup(t, `git init -q ../other; echo "gitdir: $ROOT/other/.git" >.git`).start()
	f.wantCover(plan.ReadOnly, ".git")
	f.wantSaid("git will not work inside", 1)
}

func TestLinksArePinnedAndTargetsCovered(t *testing.T) {
	f := setup(t, `mkdir -p real/claude; touch real/rc real/claude/settings.json ../outside
		ln -s real/rc hop; ln -s hop .envrc; ln -s real/claude .claude; ln -s real/later .mcp.json
		ln -s ../outside paddock.toml; ln -s loop loop`)
	f.cfg.Hide = f.rules("loop")
	f.start().wantCover(plan.Pin, ".envrc", "hop", "real", ".claude", "real/claude", ".mcp.json", "paddock.toml")
	f.wantCover(plan.ReadOnly, "real/rc", "real/claude/settings.json")
	f.wantCover(uncovered, "../outside")
	f.sh("touch real/later real/other")
	f.g.Check()
	if f.exists("real/later") || !f.exists("real/other") || !f.exists(".mcp.json") {
		t.Error("exactly the dangling link's target should be gone")
	}
}

func TestRules(t *testing.T) {
	f := setup(t, newRepo+`; mkdir -p a/deploy secrets ../notes ../extra/in; touch secrets/k 'c[1]*é' ../notes/n team.toml
		git add secrets; ln 'c[1]*é' twin`)
	f.cfg.Writable = append(f.cfg.Writable, f.root+"/extra/in", f.ws+"/a/deploy")
	f.cfg.Readonly = f.rules("a/deploy", "../notes", "../extra", "secrets/k")
	f.cfg.Hide = f.rules("secrets", "c[1]*é", "../notes/n", "missing")
	f.cfg.Trusted = []string{f.ws + "/team.toml"}
	f.start().wantCover(plan.ReadOnly, "a/deploy", "../extra/in", "team.toml")
	f.wantCover(plan.Hide, "secrets", "c[1]*é", "../notes/n")
	f.wantCover(plan.Pin, "a")
	f.wantCover(uncovered, "../notes", "secrets/k", "missing")
	f.wantSaid("secrets is hidden (the default) but tracked", 1)
	f.wantSaid("hard links", 1)
	f.wantSaid("", 2)
	if got := f.g.Hidden(); len(got) != 3 {
		t.Errorf("Hidden() = %q", got)
	}
}

func TestUnprotect(t *testing.T) {
	f := setup(t, newRepo+"; touch .env .envrc .mcp.json")
	f.cfg.Unprotect, f.cfg.Readonly = f.rules(".env", ".envrc", ".git/config", ".claude", ".mcp.json"), f.rules(".mcp.json")
	f.start().wantCover(uncovered, ".env", ".envrc", ".git/config")
	f.wantCover(plan.ReadOnly, ".git/hooks", ".mcp.json")
	f.sh("mkdir .claude; touch .claude/settings.json; git config core.hooksPath .; ln -s .envrc paddock.toml")
	f.g.Check()
	f.wantCover(uncovered, ".")
	if !f.exists(".claude/settings.json") || f.exists("paddock.toml") {
		t.Error("the rules should lift their own paths and no others")
	}
	for name, valid := range map[string]bool{".git/config": true, ".env.test": true, ".vscode": true, "src": false, ".evn": false, ".git/hooks/x": false} {
		f := setup(t, "mkdir src")
		f.cfg.Unprotect = f.rules(name)
		if err := f.try(); (err == nil) != valid || err != nil && !strings.Contains(err.Error(), name) {
			t.Errorf("unprotect %s: %v", name, err)
		}
	}
}

func TestEnvFiles(t *testing.T) {
	f := setup(t, newRepo+`; echo a >.env.tracked; git add .; echo b >>.env.tracked
		echo s >.env.local; touch .env.example .env.x.dist .environment ../shared; mkdir .env; ln -s ../shared .env.link`).start()
	f.wantCover(plan.Replace, ".env.local", "../shared")
	f.wantCover(uncovered, ".env.tracked", ".env.example", ".env.x.dist", ".environment", ".env")

	// A sandbox stages the mask, and a name that has no file yet.
	f.sh(`id=$(git hash-object -w /dev/null); for n in local next; do git update-index --add --cacheinfo 100644,$id,.env.$n; done
		echo s >.env.new`)
	f.g.Check()
	f.wantCover(plan.Replace, ".env.new")
	f.g.Close()
	f.sh("echo s >.env.next")
	f.start().wantCover(plan.Replace, ".env.local", ".env.next")
	f.wantCover(uncovered, ".env.tracked")
	f.wantSaid("quarantined", 0)

	f.sh("git add .env.local")
	f.start().wantCover(uncovered, ".env.local")
}

func TestEnvFileOfABranchStaysVisible(t *testing.T) {
	f := setup(t, newRepo+"; git checkout -qb b; echo a >.env; git add .; git commit -qm b; git checkout -q main").start()
	f.sh("git checkout -q b")
	f.g.Check()
	f.wantCover(uncovered, ".env")

	f.g.Close()
	f.sh("git clone -q . ../origin; find . -mindepth 1 -delete")
	f.start().sh("git clone -q ../origin .; echo s >.env.local")
	f.g.Check()
	f.wantCover(uncovered, ".env")
	f.wantCover(plan.Replace, ".env.local")
}

func TestLargeRootIsListedOnlyWhenItChanges(t *testing.T) {
	f := setup(t, "touch .env $(seq 600)")
	f.eventually("the cache", func() bool {
		f.start().g.Close()
		return f.exists("../state/env-names")
	})
	// Only a start that trusts the cache misses a name that is struck from it.
	root, _ := lstat(f.ws)
	if err := os.WriteFile(f.cfg.StateDir+"/env-names", fields{"root": {root.stamp()}}.encode(), 0o600); err != nil {
		t.Fatal(err)
	}
	f.start().wantCover(uncovered, ".env")
	f.sh("touch .env.new")
	f.start().wantCover(plan.Replace, ".env", ".env.new")
}

func BenchmarkStart(b *testing.B) {
	f := setup(b, newRepo+"; touch .env $(seq 20)").start()
	f.g.Close()
	for range b.N {
		g, err := New(f.cfg)
		if err != nil {
			b.Fatal(err)
		}
		b.StopTimer()
		g.Close()
		b.StartTimer()
	}
}
