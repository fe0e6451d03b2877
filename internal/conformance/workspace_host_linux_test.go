package conformance

import (
	"os"
	"syscall"
	"testing"

	"github.com/paddock/paddock/internal/workspace"
)

func TestWorkspaceBranchLeavesARebaseOrBisectAlone(t *testing.T) {
	w := newWorld(t, hostSide).checkout()
	w.host(`git switch -qc other; echo other >a; git commit -qam other; git switch -q main
		for n in 1 2 3; do echo $n >a; git commit -qam $n; done; git branch feat; git worktree add -q --detach ../tree`)
	b := w.cloned()
	b.edit("git commit -q --allow-empty -m next")
	for _, dir := range []string{".", "../tree"} {
		for _, c := range [][3]string{
			{"! git rebase --merge other", "git rebase --abort", "rebase"},
			{"! git rebase --apply other", "git rebase --abort", "rebase"},
			{"git bisect start feat feat~3", "git bisect reset", "bisect"},
		} {
			w.host("cd " + dir + "; git switch -q feat; " + c[0])
			_, err := b.ApplyBranch("feat", "")
			w.refused(err, "in the middle of a "+c[2])
			w.host("cd " + dir + "; " + c[1] + "; git switch -q --detach")
		}
	}
	_, err := b.ApplyBranch("feat", "")
	must(t, err)
}

func TestWorkspaceApplyIgnoresALockOnTheCheckout(t *testing.T) {
	w := newWorld(t, hostSide).checkout()
	w.upWorkspace("git")("echo new >a")
	dir, err := os.Open(w.dir)
	must(t, err)
	defer dir.Close()
	must(t, syscall.Flock(int(dir.Fd()), syscall.LOCK_EX))
	w.workspaceCommand("apply", "box").ok()
	w.holds("a", "new\n")
}

func TestWorkspaceExplainsAPartialClone(t *testing.T) {
	w := newWorld(t, hostSide).checkout()
	w.host(`echo 2 >a; git commit -qam 2; git config uploadpack.allowFilter true; git clone -q --filter=blob:none "file://$PWD" ../partial`)
	w.dir = w.path("~/partial")
	_, err := w.tryWorkbench(workspace.Config{Mode: workspace.Git})
	w.refused(err, "it is a partial clone", "depth = 1", "fetch --refetch --no-filter origin")
	w.holds(w.workbench(workspace.Config{Mode: workspace.Git, Depth: 1}).files+"/a", "2\n")
	w.host("git fetch -q --refetch --no-filter origin")
	w.holds(w.cloned().files+"/a", "2\n")
}

func TestWorkspaceApplyKeepsTheCheckoutsLineEndings(t *testing.T) {
	w := newWorld(t, hostSide).checkout()
	w.host(`seq 5 >edited; seq 6 >both; seq 7 >gone; seq 20 >moved; printf '1\r\n2\n3\n' >mixed; printf '1\r\n2\r\n' >unix
		printf '* text eol=crlf\nunix eol=lf\n' >.gitattributes; git add . ':!.env'; git commit -qm endings`)
	b := w.cloned()
	b.edit("sed -i s/^2/two/ edited both mixed unix; echo 6 >>edited; rm gone; mv moved there")
	w.host("sed -i s/2/mine/ both")
	_, err := b.Apply(nil, nil)
	w.refused(err, "conflict:\n  both: you and the sandbox both changed it\nundo")
	w.host("seq 6 | sed s/6/six/ >both")
	b.apply()
	w.holds("edited", "1\ntwo\n3\n4\n5\n6\n")
	w.holds("both", "1\ntwo\n3\n4\n5\nsix\n")
	w.holds("mixed", "1\r\ntwo\r\n3\n")
	w.holds("unix", "1\r\ntwo\r\n")
	w.holds("there", w.host("seq 20"))
	w.lacks("gone")
}
