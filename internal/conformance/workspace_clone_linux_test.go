package conformance

import (
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/workspace"
)

func TestWorkspaceClonesEveryLayout(t *testing.T) {
	eachLayout(t, hostSide, func(w *world) {
		b := w.cloned()
		if got, want := b.edit("git status --porcelain; git rev-parse HEAD; git branch --show-current"), w.host("git rev-parse HEAD; git branch --show-current"); got != want {
			w.t.Fatalf("the clone is at %q, want %q", got, want)
		}
		w.hostStatus("find " + b.state + "/clone -type f -links +1 -o -name alternates -o -name .env").ok().prints("")
		b.unapplied(false, "at the start")
		b.edit("echo new >new; git add new; git commit -qm new")
		b.unapplied(true, "after a commit")
		_, err := b.ApplyBranch("agent/work", "")
		must(w.t, err)
		w.hostStatus("git fsck --no-dangling && git show agent/work:./new").ok().prints("new\n")
		w.lacks(w.dir + "/new")
		b.unapplied(false, "after --branch")
		b.apply()
		w.holds(w.dir+"/new", "new\n")
	})
}

func TestWorkspaceNeedsARepositoryButNoCommit(t *testing.T) {
	w := newWorld(t, hostSide)
	w.need("git")
	_, err := w.tryWorkbench(workspace.Config{Mode: workspace.Git})
	w.refused(err, "not in a git repository", "git init")
	w.host("git init -q -b trunk --object-format=sha256")
	b := w.cloned()
	b.unapplied(false, "at the start")
	b.edit(`test "$(git branch --show-current)" = trunk; echo 1 >one; git add one; git commit -qm one`)
	_, err = b.ApplyBranch("work", "")
	must(t, err)
	b.apply()
	w.hostStatus("git show work:one; cat one").ok().prints("1\n1\n")
}

func TestWorkspaceSeedingOptions(t *testing.T) {
	w := newWorld(t, hostSide).checkout()
	w.host(`git branch old; echo node_modules >.gitignore; echo tracked >key; git add .gitignore key; git commit -qm second
		git remote add origin https://me:token@a.test/r.git; git config credential.helper mine
		mkdir -p node_modules/x secrets; echo x >node_modules/x/x; ln -s x node_modules/l; echo s >node_modules/s; echo s >secrets/s
		echo edited >a; rm sub/b; echo untracked >u; echo s >sub/.env.local`)
	b := w.workbench(workspace.Config{Mode: workspace.Git, Depth: 1, Uncommitted: true, Copy: []string{"node_modules"},
		Hidden: []string{w.path("secrets"), w.path("key"), w.path("node_modules/s")}})
	w.holdsTree(b.files, fileTree{".gitignore": "fnode_modules\n", "a": "fedited\n", "u": "funtracked\n", "node_modules/x/x": "fx\n", "node_modules/l": "lx"})
	w.hostStatus("cd "+b.files+"; git rev-list --count HEAD; cat .git/config").ok().shows("1\n[core]", "https://a.test/r.git").omits("token", "mine")
	b.changed()
	b.edit("echo more >>a; git commit -qam more")
	_, err := b.ApplyBranch("shallow", "")
	must(t, err)
	w.hostStatus("git show shallow:a shallow:key").ok().prints("edited\nmore\ntracked\n")

	other := w.workbench(workspace.Config{Mode: workspace.Git, Branch: "old"})
	w.holdsTree(other.files, fileTree{"a": "fa\n", "sub/b": "fb\n"})
	_, err = w.tryWorkbench(workspace.Config{Mode: workspace.Git, Branch: "typo"})
	w.refused(err, "no branch typo")
}

func TestWorkspaceCarriesChangesInSubmodules(t *testing.T) {
	w := newWorld(t, hostSide).checkout()
	w.enterLayout("superproject")
	b := w.cloned()
	b.edit("git submodule status | grep '^ '")
	b.edit("cd lib; echo changed >a; echo '*.log' >.gitignore; echo kept >x.log; git add -f .; git commit -qm inner; cd ..; git commit -qam outer")
	b.changed("lib/.gitignore", "lib/a", "lib/x.log")
	b.apply()
	w.holds("lib/a", "changed\n")
	b.unapplied(true, "while only the clone has the submodule's commit")
	if result, err := b.ApplyBranch("work", ""); err != nil || result.Submodules || len(result.SubmoduleBranches) != 1 {
		t.Fatalf("got %+v (%v), want one branch in the submodule", result, err)
	}
	b.unapplied(false, "after --branch")
}

func TestWorkspaceKnowsWhatIsUnapplied(t *testing.T) {
	w := newWorld(t, hostSide).checkout()
	b := w.cloned()
	for _, c := range [][2]string{
		{"echo x >x", "rm x"},
		{"echo x >a; git stash -q", "git stash drop -q"},
		{"git switch -qc side; git commit -q --allow-empty -m x; git switch -q main", "git branch -qD side"},
		{"echo x >a; git add a; echo a >a", "git add a"},
		{"git init -q inner; git -C inner commit -q --allow-empty -m x", "rm -rf inner"},
	} {
		b.edit(c[0])
		b.unapplied(true, "after "+c[0])
		b.edit(c[1])
		b.unapplied(false, "after "+c[1])
	}
	// A sandbox's root has no capabilities, so this is closed to it too.
	b.edit("mkdir closed; echo x >closed/x; chmod 0 closed")
	b.unapplied(true, "with a directory that cannot be read")
	b.edit("chmod 700 closed; rm -rf closed .git")
	if held, err := b.Unapplied(); len(held) == 0 && err == nil {
		t.Fatal("a clone that cannot be read passes for applied")
	}
	b.edit("mkdir -p cache/x; touch cache/x/y; chmod -R a-w cache")
	if info, err := b.Describe(); info.Changed != 1 || info.Size == 0 || !workspace.Kept(b.state) {
		t.Fatalf("got %+v (%v)", info, err)
	}
	must(t, b.Remove())
	w.lacks(b.state)
}

func TestWorkspaceBranchOnlyMovesForward(t *testing.T) {
	w := newWorld(t, hostSide).checkout()
	b := w.cloned()
	for _, content := range []string{"1", "2"} {
		b.edit("echo " + content + " >a; git commit -qam next; echo x >loose")
		if result, err := b.ApplyBranch("work", ""); err != nil || result.Commits != 1 || strings.Join(result.Uncommitted, " ") != "loose" {
			t.Fatalf("got %+v (%v)", result, err)
		}
	}
	b.unapplied(true, "with an uncommitted file")
	b.edit("git commit -q --amend -m other")
	for branch, want := range map[string]string{"work": "has commits that the sandbox lacks", "main": "is checked out", "a..b": "not a valid name"} {
		_, err := b.ApplyBranch(branch, "")
		w.refused(err, want)
	}
	b.edit(`tree=$(printf '100644 blob %s\t.git\n' $(git rev-parse HEAD:a) | git mktree); git update-ref HEAD $(git commit-tree -m odd $tree)`)
	_, err := b.ApplyBranch("odd", "")
	w.refused(err, "were refused")
	w.hostStatus("git log --format=%s -1 work; git branch --list odd").ok().prints("next\n")
}

func TestWorkspaceRunsNothingOfTheCloneOnTheHost(t *testing.T) {
	w := newWorld(t, hostSide).checkout()
	b := w.cloned()
	trap := w.write("~/trap", "#!/bin/sh\ntouch "+w.root+"/ran; cat\n")
	b.edit(`echo 1 >a; git commit -qam one; git init -q inner; echo 1 >inner/f; git -C inner add f; git -C inner commit -qm one
		for dir in . inner; do (cd $dir; cp ` + trap + ` trap; echo '* filter=t diff=t merge=t' >.gitattributes
			for key in core.fsmonitor filter.t.clean filter.t.smudge diff.t.textconv diff.external uploadpack.packObjectsHook; do git config $key ` + trap + `; done
			for hook in post-index-change reference-transaction post-checkout; do cp trap .git/hooks/$hook; done) done
		echo 2 >a; echo 2 >inner/f`)
	w.lacks(w.root + "/ran")
	b.checkpoint()
	b.edit("echo 3 >a")
	b.undo("")
	must(t, b.Diff(new(output), nil, true))
	_, err := b.Describe()
	must(t, err)
	b.unapplied(true, "before apply")
	_, err = b.ApplyBranch("work", "")
	must(t, err)
	b.apply()
	w.holds("inner/f", "2\n")
	w.lacks("inner/.git")
	w.lacks(w.root + "/ran")
	b.edit("git status </dev/null")
	w.holds(w.root+"/ran", "")
}

func TestWorkspaceNoneIsThrownAway(t *testing.T) {
	w := newWorld(t, hostSide).checkout()
	b := w.workbench(workspace.Config{Mode: workspace.None})
	w.holdsTree(b.files, fileTree{})
	b.edit("mkdir -p a/b; touch a/b/c; chmod 0 a/b a .")
	_, err := b.Checkpoint("")
	w.refused(err, "mode is none")
	must(t, b.Release())
	w.lacks(b.files)
}
