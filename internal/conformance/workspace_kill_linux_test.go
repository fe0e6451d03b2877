package conformance

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"syscall"
	"testing"
	"time"
)

// victims says which processes a test kills.
type victims struct{ command, supervisor bool }

func eachVictim(t *testing.T, test func(*testing.T, victims)) {
	for name, v := range map[string]victims{"command": {true, false}, "supervisor": {false, true}, "both": {true, true}} {
		t.Run(name, func(t *testing.T) { test(t, v) })
	}
}

// killDuring kills at a random moment of a command, and waits until the victims'
// processes have gone. If writing, the moment is after the journal is saved. It
// reports whether there was a journal then, and leaves the sandbox up.
func (w *world) killDuring(v victims, random *rand.Rand, writing bool, args ...string) (interrupted bool) {
	w.t.Helper()
	supervisor, sleep := w.listed("box").PID, fmt.Sprint("sleeper", rand.Uint64())
	if v.supervisor {
		w.in("box", "sh -c 'sleep 1000; :' "+sleep+" &").ok()
	}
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
	if v.supervisor {
		must(w.t, syscall.Kill(supervisor, syscall.SIGKILL))
		interrupted = w.hasJournal()
	}
	if v.command {
		w.killCommand(p)
		interrupted = w.hasJournal()
	}
	p.wait()
	if v.supervisor {
		w.awaitState("box", "crashed")
		eventually(w.t, "no process is left", func() bool { return len(marked(sleep))+len(w.supervisors()) == 0 })
		w.workspaceCommand("up", "box").ok()
	}
	return interrupted
}

func (w *world) killCommand(p *process) {
	w.t.Helper()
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

func TestWorkspaceApplySurvivesAKill(t *testing.T) { eachVictim(t, applySurvives) }

func applySurvives(t *testing.T, v victims) {
	w := newWorld(t, manyStarts)
	w.need("git")
	w.host("git init -q\n" + generation(0) + "; git add -A; git commit -qm first")
	inside, random, interrupted := w.upWorkspace("git"), rand.New(rand.NewPCG(1, 2)), 0
	for n := 1; n <= 4 || interrupted < 2 && n < 50; n++ {
		inside(generation(n))
		if w.killDuring(v, random, n%4 != 0, "apply", "box") {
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

func TestWorkspaceCheckpointAndUndoSurviveAKill(t *testing.T) { eachVictim(t, undoSurvives) }

func undoSurvives(t *testing.T, v victims) {
	w := newWorld(t, manyStarts)
	w.need("git")
	w.host(generation(0))
	inside, random, interrupted := w.upWorkspace("direct"), rand.New(rand.NewPCG(3, 4)), 0
	w.workspaceCommand("checkpoint", "box").ok()
	first := w.fileTree(w.dir)
	for n := 1; n <= 4 || interrupted < 2 && n < 50; n++ {
		// This also shows that a killed undo does not leave the sandbox paused.
		inside(generation(n))
		edited := w.fileTree(w.dir)
		w.killDuring(v, random, false, "checkpoint", "box")
		w.holdsTree(w.dir, edited)
		if w.killDuring(v, random, n%4 != 0, "undo", "box", "1") {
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
