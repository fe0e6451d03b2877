package conformance

import (
	"slices"
	"testing"

	"github.com/paddock/paddock/internal/workspace"
)

func TestWorkspaceApplyMergesWithTheUsersEdits(t *testing.T) {
	w := newWorld(t, hostSide).checkout()
	w.write("crlf", "1\r\n2\r\n3\r\n4\r\n5")
	w.host("seq 20 >moved; git add crlf moved; git commit -qm more; echo '* text=auto' >.git/info/attributes")
	b := w.cloned()
	b.edit("sed -i s/1/one/ crlf; sed -i s/^1$/one/ moved; mv moved there; echo theirs >sub/b; chmod +x a")
	w.host("sed -i s/5/five/ crlf; chmod 600 crlf; sed -i s/20/twenty/ moved; echo mine >a; cp .git/index ../index")
	b.apply("crlf", "moved", "there", "a")
	w.holds("crlf", "one\r\n2\r\n3\r\n4\r\nfive")
	w.hostStatus("cmp .git/index ../index; stat -c %a crlf a; cat a sub/b; sed -n '1p;$p' there").ok().prints("600\n755\nmine\nb\none\ntwenty\n")
	w.lacks("moved")
	b.changed("sub/b")
	b.edit("sed -i s/3/three/ crlf")
	b.apply()
	w.holds("crlf", "one\r\n2\r\nthree\r\n4\r\nfive")
	b.changed()
	b.unapplied(false, "after apply")
	_, err := b.Apply([]string{"typo"}, nil)
	w.refused(err, "no such path")
}

func TestWorkspaceConflictChangesNothing(t *testing.T) {
	w := newWorld(t, hostSide).checkout()
	w.host(`printf '\0001' >binary; echo gone >gone; echo '*.log' >.gitignore; git add binary gone .gitignore; git commit -qm more`)
	b := w.cloned()
	b.edit(`echo 1 >a; printf '\0002' >binary; rm gone; echo 1 >new; rm -r sub; echo 1 >sub; mkdir d.log; echo 1 >d.log/f; git add -f d.log; echo 1 >fine`)
	w.host(`echo 2 >a; printf '\0003' >binary; echo 2 >gone; echo 2 >new; echo 2 >sub/x.log; echo 2 >d.log`)
	before := w.fileTree(w.dir)
	_, err := b.Apply(nil, agreeToRisks)
	w.refused(err, "nothing was changed", " a: ", " binary: ", " gone: ", " new: ", " sub/x.log: ", " d.log: ")
	w.holdsTree(w.dir, before)
	b.apply("fine")
	w.holds("fine", "1\n")
}

func TestWorkspaceApplyAsksAboutWhatTheHostRuns(t *testing.T) {
	w := newWorld(t, hostSide).checkout()
	w.host("git config core.hooksPath hooks; git config include.path ../shared.conf; ln -s env.sh .envrc")
	b := w.cloned()
	b.edit(`mkdir hooks .claude; touch hooks/lib .claude/settings.json shared.conf env.sh paddock.toml Makefile tool; chmod +x tool
		ln -s ../elsewhere out; ln -s sub/b in`)
	_, err := b.Apply(nil, nil)
	w.refused(err, "--yes")
	w.lacks("Makefile")
	var asked []string
	_, err = b.Apply(nil, func(risks []workspace.Risk) error {
		for _, r := range risks {
			asked = append(asked, r.Path)
		}
		return nil
	})
	if want := []string{".claude/settings.json", "env.sh", "hooks/lib", "out", "paddock.toml", "shared.conf", "tool"}; err != nil || !slices.Equal(asked, want) {
		t.Fatalf("asked about %q (%v), want %q", asked, err, want)
	}
	w.holds("Makefile", "")
}

func TestWorkspaceFollowsNoLink(t *testing.T) {
	w := newWorld(t, hostSide).checkout()
	w.write("~/outside/b", "private\n")
	b := w.cloned()
	b.checkpoint()
	b.edit("rm -r a sub; ln -s ~/outside sub; ln -s ~/outside/b a")
	var patch output
	must(t, b.Diff(&patch, nil, true))
	result{t: t, stdout: patch.String()}.shows("120000").omits("private")
	b.apply()
	w.holds("sub/b", "private\n") // the link itself works
	b.undo("")
	w.holdsTree(b.files, fileTree{"a": "fa\n", "sub/b": "fb\n"})
	_, err := b.Apply([]string{"sub/b"}, agreeToRisks)
	w.refused(err, "sub: it is in the way")
	b.apply()
	w.holds("sub/b", "b\n")
	w.holdsTree(w.path("~/outside"), fileTree{"b": "fprivate\n"})
}

func TestWorkspaceApplyKeepsAFileThatCameToBeIgnored(t *testing.T) {
	w := newWorld(t, hostSide).checkout()
	w.write("notes", "mine\n")
	b := w.workbench(workspace.Config{Mode: workspace.Git, Uncommitted: true})
	b.edit("echo notes >.gitignore")
	b.changed(".gitignore")
	b.apply()
	w.holds("notes", "mine\n")
}
