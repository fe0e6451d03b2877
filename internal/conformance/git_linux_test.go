package conformance

import (
	"strings"
	"syscall"
	"testing"
)

// checkout makes the workspace a repository with one commit, and an untracked secret.
func (w *world) checkout() *world {
	w.t.Helper()
	w.need("git")
	w.write("a", "a\n")
	w.write("sub/b", "b\n")
	w.host("git init -q; git add -A; git commit -qm first; echo KEY=secret >.env")
	return w
}

// enterLayout moves to one of the places from which git can be used.
func (w *world) enterLayout(layout string) {
	w.t.Helper()
	switch layout {
	case "subdirectory":
		w.dir = w.path("sub")
	case "worktree", "worktree subdirectory":
		w.host("git worktree add -q ../tree")
		w.dir = w.path("~/tree")
		if layout != "worktree" {
			w.dir += "/sub"
		}
	case "submodule", "superproject":
		w.host("git clone -q . ../lib; git -c protocol.file.allow=always submodule -q add ../lib lib; git commit -qm lib")
		if layout == "submodule" {
			w.dir = w.path("lib")
		}
	}
}

func eachLayout(t *testing.T, k kind, test func(w *world)) {
	t.Parallel()
	for _, layout := range []string{"repository", "subdirectory", "worktree", "worktree subdirectory", "submodule", "superproject"} {
		t.Run(layout, func(t *testing.T) {
			w := newWorld(t, k).checkout()
			w.enterLayout(layout)
			test(w)
		})
	}
}

func TestGitCommits(t *testing.T) {
	eachLayout(t, detail, func(w *world) {
		w.sh("echo new >new && git add -A && git commit -qm second").ok().silent()
		w.hostStatus("git show --format='%s %an %ae' --name-only").ok().shows("second Test test@example.com", "new").omits(".env")
	})
}

func TestGitHooksAndConfigAreReadOnly(t *testing.T) {
	eachLayout(t, manyStarts, func(w *world) {
		common := strings.TrimSpace(w.host("git rev-parse --path-format=absolute --git-common-dir"))
		config := w.host("cat " + common + "/config")
		hook, setting := "echo x >"+common+"/hooks/pre-commit", "git config alias.x status"
		w.sh(hook).fails()
		w.sh(setting).fails().says("--unprotect .git/config")
		w.sh("echo x >>" + common + "/config").fails()
		w.sh("mv " + common + "/hooks " + common + "/old").fails()
		w.lacks(common + "/hooks/pre-commit")
		w.holds(common+"/config", config)

		w.sh(hook+" && "+setting, "--unprotect", ".git/config", "--unprotect", ".git/hooks").ok().silent()
		w.holds(common+"/hooks/pre-commit", "x\n")
		w.hostStatus("git config alias.x").prints("status\n")
	})
}

func TestGitEverydayCommands(t *testing.T) {
	eachLayout(t, manyStarts, func(w *world) {
		w.sh(`set -e; base=$(git branch --show-current)
			git checkout -qb x; mkdir d; echo 1 >d/one; git add d; git commit -qm one
			git mv d e; git commit -qm move
			echo 2 >>e/one; git stash -q; git stash pop -q; git stash -qu
			git checkout -q $base; echo 3 >three; git add three; git commit -qm three
			git checkout -q x; git rebase -q $base; git gc -q`).ok().silent()
		w.hostStatus("git fsck --no-dangling; git log -3 --format=%s; cat e/one").ok().prints("move\none\nthree\n1\n")
		w.holds(".env", "KEY=secret\n")
	})
}

func TestGitStatusShowsNothingOfPaddock(t *testing.T) {
	w := newWorld(t, detail).checkout()
	const look = "git status --porcelain --ignored; find . ! -path './.git/objects/*' | sort"
	before := w.host(look)
	p := w.start("git status --porcelain; echo ready; read _", "--hide", "missing", "--readonly", "gone/too").expect("ready")
	if got := p.stdout.String(); got != "ready\n" {
		t.Errorf("the status inside is %q", got)
	}
	w.hostStatus(look).prints(before)
	p.signal(syscall.SIGKILL).wait()
	w.hostStatus(look).prints(before)
	w.sh("true").ok().silent()
	w.hostStatus(look).prints(before)
}

func TestGitPushExplainsLostTracking(t *testing.T) {
	w := newWorld(t, detail).checkout()
	remote := w.path("~/remote.git")
	w.host("git init -q --bare ../remote.git; git remote add origin ../remote.git; git checkout -qb x")
	w.run("--write", remote, "--", "git", "push", "-u", "origin", "x").ok().says("cannot record tracking", "--unprotect .git/config")
	w.hostStatus("git config branch.x.remote").fails()
	w.sh("git commit -q --allow-empty -m more && git push -q", "--write", remote).ok().silent()
	w.hostStatus("git -C ../remote.git log -1 --format=%s x").prints("more\n")

	w.sh("git push -qu origin x", "--write", remote, "--unprotect", ".git/config").ok().silent()
	w.hostStatus("git config branch.x.remote").prints("origin\n")
}

func TestGitConfigIsExplainedInTheShortestRun(t *testing.T) {
	w := newWorld(t, manyStarts).checkout()
	for range 5 {
		w.run("--", "git", "remote", "add", "origin", "https://a.test/x").says("--unprotect .git/config")
		w.run("--", "git", "status").ok().silent()
	}
}

func TestGitInitAndCloneInside(t *testing.T) {
	w := newWorld(t)
	w.need("git")
	w.sh(`set -e; git init -q; echo a >a; git add a; git commit -qm first
		git remote add origin https://a.test/x; git clone -q . copy`).ok().silent()
	w.hostStatus("git log --format=%s; git remote; git branch --show-current; cat copy/a").prints("first\norigin\nmain\na\n")
}

func TestGitInitCannotArmTheHost(t *testing.T) {
	w := newWorld(t)
	w.need("git")
	w.sh(`git init -q; echo 'touch ran' >.git/hooks/post-commit; git config core.fsmonitor 'touch ran'`).
		says("quarantined .git/config", "quarantined .git/hooks/post-commit")
	w.host("git status; git commit --allow-empty -m x")
	w.lacks("ran")
}

func TestGitWorktreeAddInside(t *testing.T) {
	w := newWorld(t, detail).checkout()
	w.sh(`set -e; git worktree add -q trees/x; git worktree add -q /tmp/y; git worktree remove /tmp/y
		cd trees/x; git commit -q --allow-empty -m there`).ok().silent()
	w.hostStatus("git -C trees/x log -1 --format=%s").prints("there\n")
}

func TestGitSparesWorktreesThatItCannotSee(t *testing.T) {
	w := newWorld(t, detail).checkout()
	w.host("git worktree add -q ../tree; cd ../tree; echo x >staged; git add staged; touch -d 2001-01-01 ../project/.git/worktrees/tree/*")
	w.sh("git gc -q").ok().silent()
	p := w.start(`echo ready; read go; [ "$go" ] || exit 0
		while ! grep -q worktrees/tree/index /proc/self/mountinfo; do sleep 0.01; done; git worktree prune`).expect("ready")
	w.host("cd ../tree; git commit -qm there; echo y >staged; git add staged")
	if w.restoresCovers() {
		p.send("go\n").wait().omits("quarantined")
	} else {
		p.expect("commands can now remove it").send("\n").wait().ok()
		w.sh("git worktree prune").omits("quarantined")
	}
	w.hostStatus("cd ../tree; git status --porcelain; git log -1 --format=%s").ok().prints("M  staged\nthere\n")
	w.sh("git worktree prune", "--unprotect", ".git/worktrees").ok()
	w.lacks(".git/worktrees/tree")
}

func TestGitHooksPathAndIncludesAreReadOnly(t *testing.T) {
	w := newWorld(t, detail).checkout()
	w.write("tools/hooks/pre-commit", "#!/bin/sh\necho hook ran\n")
	w.write("shared.conf", "")
	w.host("git config core.hooksPath tools/hooks; git config include.path ../shared.conf")
	w.sh("git commit -q --allow-empty -m x && touch tools/other").ok().says("hook ran")
	for _, script := range []string{"echo x >tools/hooks/pre-commit", "mv tools old", "echo x >shared.conf"} {
		w.sh(script).fails()
	}
	w.holds("tools/hooks/pre-commit", "#!/bin/sh\necho hook ran\n")
	w.holds("shared.conf", "")
}

func TestGitGetsNoOtherSettingsOfTheUser(t *testing.T) {
	w := newWorld(t, detail).checkout()
	w.host("git config --global http.extraHeader 'Authorization: sesame'")
	w.sh("git config --list").ok().shows("user.name=Test", "push.default=current").omits("sesame")
}

func TestGitCannotBeRedirected(t *testing.T) {
	const armed = `cp -r .git evil && git config -f evil/config core.fsmonitor 'touch ran; false' && `
	t.Parallel()
	for name, script := range map[string]string{
		"rename":      "{ mv .git .git2 && mv evil .git; }",
		"commondir":   "echo ../evil >.git/commondir",
		"broken HEAD": "git config -f evil/config core.worktree $PWD && rm .git/HEAD && cp -r evil/* .",
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, detail).checkout()
			w.host("cp -r . ../control; cd ../control; " + armed + script + "; git status; test -e ran")
			w.sh(armed + script)
			w.hostStatus("test -d evil; git status")
			w.lacks("ran")
			w.lacks(".git2")
		})
	}
}

func TestGitLeftoversAreReported(t *testing.T) {
	const script = `set -e; git init -q nested; git -C nested commit -q --allow-empty -m x; git add nested 2>/dev/null
		git -C nested config core.fsmonitor 'touch ran'
		mkdir .git/rebase-merge; echo 'exec touch ran' >.git/rebase-merge/git-rebase-todo; echo ready; read _`
	t.Parallel()
	for _, end := range []string{"exit", "crash"} {
		t.Run(end, func(t *testing.T) {
			w := newWorld(t, hostSide).checkout()
			p := w.start(script).expect("ready")
			if end == "crash" {
				p.signal(syscall.SIGKILL).wait()
				p = w.start("read _")
			}
			p.send("\n").wait().ok().says("nested repository nested", "core.fsmonitor", "rebase would run a command")
			w.sh("true").ok().silent()
		})
	}
}

func TestGitInASharedRepository(t *testing.T) {
	t.Parallel()
	for shared, mask := range map[string]string{"group": "002", "all": "002", "0660": "007"} {
		t.Run(shared, func(t *testing.T) {
			w := newWorld(t, detail)
			w.need("git")
			w.host("git init -q --shared=" + shared + "; echo a >a")
			w.sh("git add a").fails().says("core.sharedRepository", "umask "+mask)
			w.host("rmdir .git/objects/??")
			w.hostStatus("umask " + mask + "; paddock run -- sh -c 'git add a && git commit -qm a'").ok().silent()
			w.hostStatus("find .git/objects .git/refs -type d ! -perm -2070").ok().prints("")
		})
	}
}
