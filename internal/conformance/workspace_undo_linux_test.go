package conformance

import (
	"testing"

	"github.com/paddock/paddock/internal/workspace"
)

func TestWorkspaceUndoInTheLiveCheckout(t *testing.T) {
	w := newWorld(t, hostSide).checkout()
	w.write("~/.config/git/ignore", "*.global\n")
	w.host(`printf '*.log\nbuild/\n' >.gitignore; echo '*.local' >.git/info/exclude; echo '* text eol=lf ident' >.gitattributes
		echo 1 >forced.log; git add -f forced.log; printf '$Id: x $\r\n' >loose; chmod 640 loose; mkdir build; echo 1 >build/old
		echo 1 >.env.test; git add .env.test; echo 1 >"key [1]"; git init -q inner; echo 1 >inner/f; find .git -type f | sort | xargs cksum >../before`)
	paused := 0
	b := w.workbench(workspace.Config{Hidden: []string{w.path("key [1]")}, Pause: func() (func(), error) {
		paused++
		return func() { paused += 10 }, nil
	}})
	b.checkpoint()
	want := w.fileTree(w.dir)
	w.host("for f in a loose forced.log inner/f inner/new x.log x.local x.global .env .env.test key*; do echo 2 >\"$f\"; done; rm -r sub")
	for _, name := range []string{"x.log", "x.local", "x.global", ".env", "key [1]"} {
		want[name] = "f2\n"
	}
	edited := w.fileTree(w.dir)
	b.changed(".env.test", "a", "forced.log", "inner/f", "inner/new", "loose", "sub/b")
	b.undo("")
	w.holdsTree(w.dir, want)
	w.hostStatus("find .git -type f | sort | xargs cksum | cmp - ../before; stat -c %a loose").ok().prints("640\n")
	if b.changed(); paused != 11 {
		t.Fatalf("paused and resumed: %d", paused)
	}
	b.undo("")
	w.holdsTree(w.dir, edited)

	// Changed rules neither hide a file from the undo nor give one up to it.
	w.host("echo loose >.gitignore; echo 3 >loose; rm -rf .git/objects")
	edited = w.fileTree(w.dir)
	b.undo("1")
	w.holds("loose", "$Id: x $\r\n")
	w.holds("build/old", "1\n")
	w.holds("x.log", "2\n")
	b.undo("")
	w.holdsTree(w.dir, edited)
}

func TestWorkspaceUndoRefusesToLoseAnIgnoredFile(t *testing.T) {
	w := newWorld(t, hostSide)
	w.need("git")
	w.host("echo '*.log' >.gitignore; echo 1 >place; echo 1 >other")
	b := w.workbench(workspace.Config{})
	_, err := b.Undo("", nil)
	w.refused(err, "no checkpoint")
	b.checkpoint()
	w.host("rm place; mkdir place; echo mine >place/x.log; echo 2 >other")
	_, err = b.Undo("", nil)
	w.refused(err, "place/x.log")
	w.holds("other", "2\n")
	w.host("rm place/x.log; git init -q place; echo new >place/f")
	b.changed("other", "place", "place/f")
	w.host("rm -rf place/.git other; mkfifo other")
	_, err = b.Undo("", nil)
	w.refused(err, "other: it is in the way")
	w.host("rm other")
	b.undo("")
	w.holds("place", "1\n")
}

func TestWorkspaceUndoStaysInItsDirectory(t *testing.T) {
	for name, ignored := range map[string]string{"tracked": "", "ignored": "sub"} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, hostSide).checkout()
			w.write(".gitignore", ignored)
			w.enterLayout("subdirectory")
			w.write("sub/.envrc", "1\n")
			b := w.workbench(workspace.Config{})
			b.checkpoint()
			w.host("echo 2 >b; echo 2 >new; echo 2 >../a; echo 2 >.envrc")
			_, err := b.Undo("", nil)
			w.refused(err, ".envrc", "--yes")
			_, err = b.Undo("", agreeToRisks)
			must(t, err)
			w.holdsTree(w.dir, fileTree{"b": "fb\n", ".envrc": "f1\n"})
			w.holds("a", "2\n")
		})
	}
}
