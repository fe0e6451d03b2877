package conformance

import "testing"

// gitRun runs a script in the sandbox "box", which then keeps its clone.
func (w *world) gitRun(script string) {
	w.t.Helper()
	w.run("--name", "box", "--workspace", "git", "--", "sh", "-ec", script).ok()
}

func TestWorkspaceBranchBringsSubmoduleCommits(t *testing.T) {
	w := newWorld(t, hostSide).checkout()
	w.enterLayout("superproject")
	// The first bump names a commit that nothing in the submodule leads to.
	w.gitRun(`for n in 1 2; do git -C lib checkout -q main; git -C lib checkout -q --detach; echo $n >lib/a; git -C lib commit -qam $n; git commit -qam bump; done`)
	w.cli("apply", "box").ok().says("the commit of 1 submodule", " lib", "--branch")
	w.cli("rm", "box").exits(125).says("HEAD in lib")
	w.host("mv lib/.git ../away")
	w.cli("apply", "box", "--branch", "early", "--from", "HEAD~").ok().says("was not brought over")
	w.cli("rm", "box").exits(125).says(" in lib")
	w.host("mv ../away lib/.git")
	w.cli("apply", "box", "--branch", "ag").ok().shows("the submodule lib has its commits on paddock/").silent()
	w.cli("rm", "box").ok()
	w.hostStatus("git -C lib gc -q --prune=now; for c in ag~ ag; do git -C lib show $(git rev-parse $c:lib):a; done").ok().prints("1\n2\n")
}

func TestWorkspaceApplyReportsASubmoduleBump(t *testing.T) {
	w := newWorld(t, hostSide).checkout()
	w.enterLayout("superproject")
	w.host("git -C lib commit -q --allow-empty -m newer; git -C lib tag newer")
	w.gitRun("git -C lib checkout -q newer; git commit -qam bump")
	w.cli("apply", "box").ok().says("the commit of 1 submodule", " lib")
	w.cli("rm", "box").exits(125).says("the branch main")
}

func TestWorkspaceRmNamesWhatHoldsTheWork(t *testing.T) {
	w := newWorld(t, hostSide).checkout()
	w.gitRun(`git checkout -qb one; touch new; git add .; git commit -qm 1; git checkout -q main
		for n in 1 2; do echo $n >a; git stash -q; done; git worktree add -q --detach /tmp/other`)
	w.cli("rm", "box").exits(125).says("the branch one: paddock apply box --branch box/one --from refs/heads/one",
		"--branch box/stash-0 --from 'stash@{0}'", "the worktree /tmp/other")
	w.gitRun("git worktree prune")
	w.cli("apply", "box", "--from", "one").exits(125).says("--branch")
	w.cli("apply", "box", "--branch", "b", "--from", "typo").exits(125).says("no commit typo")
	w.cli("apply", "box", "--branch", "box/one", "--from", "refs/heads/one").ok()
	w.cli("apply", "box", "--branch", "box/stash-0", "--from", "stash@{0}").ok()
	w.cli("rm", "box").exits(125).says("the stash stash@{1}", "git stash apply box/stash-1")
	w.cli("apply", "box", "--branch", "box/stash-1", "--from", "stash@{1}").ok()
	w.cli("rm", "box").ok()
	w.hostStatus("git show box/one:new && git stash apply -q box/stash-1 && cat a").ok().prints("1\n")
}

func TestWorkspaceApplyRefusesUnmergedPaths(t *testing.T) {
	w := newWorld(t, hostSide).checkout()
	w.enterLayout("superproject")
	for _, dir := range []string{"", "lib/"} {
		w.host("rm -f fine; git checkout -q a")
		b := w.cloned()
		b.edit("echo fine >fine; cd ./" + dir + `; git switch -qc side; echo 1 >a; git commit -qam 1; git switch -q main; echo 2 >a; git commit -qam 2; ! git merge side`)
		_, err := b.Apply(nil, agreeToRisks)
		w.refused(err, "unmerged in the sandbox:\n  "+dir+"a\nresolve")
		w.lacks("fine")
		b.apply("fine")
		w.holds(dir+"a", "a\n")
		b.edit("cd ./" + dir + "; echo 3 >a; git add a")
		b.apply()
		w.holds(dir+"a", "3\n")
	}
}

func TestWorkspaceApplyCanBeRepeated(t *testing.T) {
	w := newWorld(t, hostSide).checkout()
	w.gitRun("echo 1 >a; echo 1 >new; echo 1 >brief; rm sub/b")
	w.cli("apply", "box").ok()
	applied := w.fileTree(w.dir)
	w.host("git checkout -q .; git clean -qfd -e .env")
	w.cli("apply", "box").ok().shows("nothing to apply", "--all")
	w.cli("diff", "box").ok().prints("")
	w.cli("diff", "box", "--all", "--stat").ok().shows("new", "sub/b", "4 files changed")
	w.cli("apply", "box", "--all", "sub/b").ok().shows("applied 1 file")
	w.cli("apply", "box", "--all").ok().shows("applied 3 files")
	w.holdsTree(w.dir, applied)

	// Some files are as last applied, and one is as it was at the start.
	w.gitRun("echo 2 >a; echo 2 >new; rm brief")
	w.host("git checkout -q a")
	w.cli("apply", "box").exits(125).says("add --all")
	w.cli("apply", "box", "--all").ok()
	w.hostStatus("cat a new; test ! -e brief").ok().prints("2\n2\n")
	w.cli("rm", "box").ok()
}

func TestWorkspaceOutlivesItsCheckout(t *testing.T) {
	for layout, move := range map[string]string{
		"repository":   `cd ..; mv "$OLDPWD" moved`,
		"worktree":     `git worktree add -q --detach ../moved; cd ../moved; git worktree remove ../tree`,
		"subdirectory": `cd ..; cp -a . ../moved; mv sub renamed`,
	} {
		t.Run(layout, func(t *testing.T) {
			w := newWorld(t, manyStarts).checkout()
			w.enterLayout(layout)
			w.gitRun(`cd "$(git rev-parse --show-toplevel)"; echo new >a; git commit -qam new; mkdir hooks; touch hooks/x`)
			w.host(move)
			w.dir = w.path("~/moved")
			w.host("git config core.hooksPath hooks")
			w.cli("diff", "box").ok().shows("+new")
			for _, command := range []string{"apply", "up", "rm"} {
				w.cli(command, "box").exits(125).says("paddock apply box --to ", "/box/work/clone")
			}
			w.cli("apply", "box", "--to", "sub").exits(125).says("use --to " + w.dir)
			w.cli("apply", "box", "--to", "typo").exits(125).says("cannot apply to typo")
			w.cli("apply", "box", "--to", ".").exits(125).says("hooks/x: your tools")
			w.cli("apply", "box", "--to", ".", "--branch", "work").ok()
			w.cli("apply", "box", "--to", ".", "a").ok().shows("applied 1 file")
			w.cli("apply", "box", "--to", ".", "--yes").ok()
			w.hostStatus("git show work:a && cat a hooks/x").ok().prints("new\nnew\n")
			w.cli("rm", "box").ok()
		})
	}
}
