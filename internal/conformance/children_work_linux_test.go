package conformance

import (
	"fmt"
	"testing"

	"github.com/paddock/paddock/internal/api"
)

func (w *world) applyChild(parent, name string) (applied api.ChildApplied, err error) {
	err = w.callOn(parent, api.ChildApply, api.ChildName{Name: name}, &applied)
	return applied, err
}

func TestSharedChildSeesItsParentsFiles(t *testing.T) {
	for _, mode := range []string{"direct", "git", "none"} {
		t.Run(mode, func(t *testing.T) {
			w := newWorld(t).checkout()
			w.write("private/key", "hidden\n")
			w.write(".env", "TOKEN=hidden\n")
			w.up("box", "--workspace", mode, "--hide", "private").ok()
			w.in("box", "echo parent > one").ok()
			c := w.childOf("box", api.ChildParams{Name: "kid"})
			c.sh("cat one && echo child > two; cat private/key .env; true").ok().shows("parent").omits("hidden")
			if mode == "direct" {
				c.sh("echo x > .git/hooks/pre-commit").fails()
			}
			w.cli("undo", "kid").exits(125).says("its parent's own files")
			if c.end().Kept {
				t.Fatal("a shared child has kept something")
			}
			w.in("box", "cat two && touch ~/still-there").ok().prints("child\n")
			if w.exists("two") != (mode == "direct") {
				t.Fatalf("in %s mode, the child's file is on the host: %v", mode, w.exists("two"))
			}
		})
	}
}

func TestGitChildsWorkGoesToItsParent(t *testing.T) {
	for _, mode := range []string{"direct", "git"} {
		t.Run(mode, func(t *testing.T) {
			w := newWorld(t).checkout()
			w.host("seq 9 > list; echo old > gone; git add -A; git commit -qm more")
			w.up("box", "--workspace", mode).ok()
			w.in("box", "echo one > committed; git add committed; git commit -qm parent; echo two > untracked; echo 10 >> list").ok()
			c := w.childOf("box", api.ChildParams{Name: "kid", Workspace: "git"})
			c.sh("cat committed untracked; tail -1 list; git log -1 --format=%s").ok().prints("one\ntwo\n10\nparent\n")
			w.cli("diff", "kid").ok().prints("")
			c.sh(`sed -i s/^1$/first/ list; rm gone; mkdir -p dir/b; printf '\0\1' > dir/b/new; cp dir/b/new same; chmod +x same; ln -s list link`).ok()
			w.in("box", "! test -e same && echo 11 >> list").ok()
			w.cli("diff", "kid").ok().shows("+first").omits("untracked", "+10")
			if !c.end().Kept || w.listed("kid").State != "stopped" {
				t.Fatal("the child's work is not kept")
			}

			c = w.childOf("box", api.ChildParams{Name: "kid", Workspace: "git"})
			c.sh("head -1 list").ok().prints("first\n")
			c.end()
			applied, err := w.applyChild("box", "kid")
			must(t, err)
			if got := fmt.Sprint(applied); got != "{[{dir/b/new added} {gone deleted} {link added} {list modified} {same added}] []}" {
				t.Fatalf("applied %s", got)
			}
			w.in("box", "head -1 link; tail -1 list; cmp same dir/b/new && test -x same && ! test -e gone").ok().prints("first\n11\n")
			if w.exists("same") != (mode == "direct") {
				t.Fatalf("in %s mode, the child's file is on the host: %v", mode, w.exists("same"))
			}
			w.cli("ls").ok().omits("kid")
			if w.childOf("box", api.ChildParams{Name: "idle", Workspace: "git"}).end().Kept {
				t.Fatal("a child that changed nothing is kept")
			}
		})
	}
}

func TestGrandchildsWorkGoesToItsOwnParent(t *testing.T) {
	w := newWorld(t, detail).checkout()
	w.up("box").ok()
	w.up("stranger").ok()
	c := w.childOf("box", api.ChildParams{Name: "kid", Workspace: "git"})
	c.sh("echo kid > file").ok()
	w.childOf("kid", api.ChildParams{Name: "grandkid", Workspace: "git"}).sh("echo grandkid >> file").ok()
	_, err := w.applyChild("stranger", "grandkid")
	w.refused(err, "not a child of stranger")
	_, err = w.applyChild("kid", "grandkid")
	must(t, err)
	w.lacks("file")
	w.cli("stop", "box").ok()
	w.cli("ls").ok().shows("kid").omits("grandkid")
	w.cli("rm", "kid").exits(125).says("has not been applied")
	w.cli("apply", "kid").ok()
	w.holds("file", "kid\ngrandkid\n")
}

func TestChildsApplyWritesOnlyWhatItsParentCould(t *testing.T) {
	w := newWorld(t, detail).checkout()
	w.write("sub/file", "old\n")
	w.write("sub/.envrc", "old\n")
	w.write("outside", "old\n")
	w.host("git add -A; git commit -qm more")
	w.write("sub/.env", "TOKEN=hidden\n")
	w.dir = w.path("sub")
	w.up("box", "--readonly", "later").ok()
	c := w.childOf("box", api.ChildParams{Name: "kid", Workspace: "git"})
	c.sh("! test -e .env && echo new > file && echo new > added").ok()
	for _, attempt := range []struct{ script, path, why string }{
		{"echo x > .envrc", "sub/.envrc", "read-only"},
		{"rm .envrc", "sub/.envrc", "read-only"},
		{"echo x > .mcp.json", "sub/.mcp.json", "guarded"},
		{"mkdir -p .pi/extensions; echo x > .pi/extensions/x.ts", "sub/.pi/extensions/x.ts", "guarded"},
		{"ln -s . .pi", "sub/.pi", "guarded"},
		{"echo x > later", "sub/later", "guarded"},
		{"echo x > ../outside", ".", "cannot be written"},
	} {
		c.sh(attempt.script).ok()
		_, err := w.applyChild("box", "kid")
		w.refused(err, "nothing was changed", attempt.path+": ", attempt.why)
		w.host("git diff --quiet && test -z \"$(git ls-files -o -x .env)\"")
		c.sh("rm -rf .mcp.json .pi later; git checkout -q .envrc ../outside").ok()
	}
	w.in("box", "echo mine > file").ok()
	_, err := w.applyChild("box", "kid")
	w.refused(err, "sub/file: ", "both changed")
	w.in("box", "echo old > file").ok()

	c.sh("echo TOKEN=theirs > .env").ok()
	applied, err := w.applyChild("box", "kid")
	must(t, err)
	w.holds("sub/file", "new\n")
	w.holds("sub/.env", "TOKEN=hidden\n")
	if len(applied.Notes) == 0 || !c.end().Kept {
		t.Fatalf("the file that could not be applied is not kept and told of: %+v", applied)
	}
}

func TestGitChildIsSeededWithNothingHidden(t *testing.T) {
	w := newWorld(t, detail).checkout()
	w.write(".env", "TOKEN=secret-value\n")
	w.write("private/key", "secret-value\n")
	w.up("box", "--hide", "private").ok()
	w.in("box", "git add -f .env && git commit -qm 'now it is tracked, and differs'").ok()
	c := w.childOf("box", api.ChildParams{Name: "kid", Workspace: "git"})
	c.sh("grep -r secret-value .").exits(1)
	w.cli("diff", "kid").ok().prints("")
	if c.end().Kept {
		t.Fatal("a hidden file counts as the child's work")
	}

	// Git quotes a line of this file that it does not understand.
	w.in("box", "echo shown-value > public; ln -s ../public .git/packed-refs").ok()
	w.noChild(api.ChildParams{Name: "kid2", Workspace: "git"}, "shown-value")
	w.in("box", "ln -sf ../private/key .git/packed-refs").ok()
	_, err := w.tryChild("box", api.ChildParams{Name: "kid2", Workspace: "git"})
	w.refused(err, "ermission denied")
}
