package conformance

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"syscall"
	"testing"
	"time"
)

// killDuring kills a command at a random moment, and waits until its processes
// have gone. If writing, the moment is after it has saved its journal.
func (w *world) killDuring(random *rand.Rand, writing bool, args ...string) {
	w.t.Helper()
	p := w.launch(w.paddock(args...))
	ended := func() bool {
		select {
		case <-p.done:
			return true
		default:
			return false
		}
	}
	within := 150 * time.Millisecond
	for writing && !ended() && !w.hasJournal() {
		within = 30 * time.Millisecond
		time.Sleep(time.Millisecond)
	}
	time.Sleep(time.Duration(random.Int64N(int64(within))))
	// Stopped first, so that it starts nothing after its children are listed.
	var children []int
	if p.cmd.Process.Signal(syscall.SIGSTOP) == nil {
		children = childrenOf(p.cmd.Process.Pid)
	}
	_ = p.cmd.Process.Kill()
	p.wait()
	for _, child := range children {
		// The end of a sandbox's first process is the end of all the others.
		eventually(w.t, "its sandboxes have ended", func() bool { return stateOf(child) == "" || stateOf(child) == "Z" })
	}
}

func (w *world) hasJournal() bool {
	found, _ := filepath.Glob(w.home + "/.local/state/paddock/*/*/box/*/journal.json")
	return len(found) > 0
}

// generation is a script that rewrites many files, and swaps a file and a directory.
func generation(n int) string {
	return fmt.Sprintf(`n=%d; rm -rf swap; if [ $((n %% 2)) = 0 ]; then echo $n >swap; else mkdir swap; echo $n >swap/f; fi
		rm -f only*; echo $n >only$n; for i in $(seq 10 49); do echo $n >f$i; done`, n)
}

// generationTree returns the files that a generation makes.
func (w *world) generationTree(n int) fileTree {
	dir := fmt.Sprint(w.root, "/generation", n)
	w.host("mkdir -p " + dir + "; cd " + dir + "\n" + generation(n))
	return w.fileTree(dir)
}

func TestWorkspaceApplySurvivesAKill(t *testing.T) {
	w := newWorld(t)
	w.need("git")
	w.host("git init -q\n" + generation(0) + "; git add -A; git commit -qm first")
	inside, random, interrupted := w.upWorkspace("git"), rand.New(rand.NewPCG(1, 2)), 0
	for n := 1; n <= 8 || interrupted < 2 && n < 50; n++ {
		inside(generation(n))
		w.killDuring(random, n%4 != 0, "apply", "box")
		if w.hasJournal() {
			interrupted++
		}
		// Whether or not it was written yet, the user's edit is neither lost nor taken for applied.
		mine := w.host("echo mine >>f30; cat f30")
		w.workspaceCommand("diff", "box").ok()
		w.holds("f30", mine)
		w.write("f30", fmt.Sprintln(n))
		w.workspaceCommand("apply", "box").ok()
		w.holdsTree(w.dir, w.generationTree(n))
		w.workspaceCommand("diff", "box").ok().prints("")
	}
	if interrupted < 2 {
		t.Fatal("no kill came while files were being written")
	}
}

func TestWorkspaceCheckpointAndUndoSurviveAKill(t *testing.T) {
	w := newWorld(t)
	w.need("git")
	w.host(generation(0))
	inside, random, interrupted := w.upWorkspace("direct"), rand.New(rand.NewPCG(3, 4)), 0
	w.workspaceCommand("checkpoint", "box").ok()
	first := w.fileTree(w.dir)
	for n := 1; n <= 8 || interrupted < 2 && n < 50; n++ {
		// This also shows that a killed undo does not leave the sandbox paused.
		inside(generation(n))
		edited := w.fileTree(w.dir)
		w.killDuring(random, false, "checkpoint", "box")
		w.holdsTree(w.dir, edited)
		w.killDuring(random, n%4 != 0, "undo", "box", "1")
		if w.hasJournal() {
			interrupted++
		}
		// The next command finds the undo done, or not begun.
		if w.workspaceCommand("diff", "box").ok(); first.differences(w.fileTree(w.dir)) != "" {
			w.holdsTree(w.dir, edited)
			w.workspaceCommand("undo", "box", "1").ok()
		}
		w.holdsTree(w.dir, first)
		w.workspaceCommand("undo", "box").ok()
		w.holdsTree(w.dir, edited)
	}
	if interrupted < 2 {
		t.Fatal("no kill came while files were being written")
	}
}
