package conformance

import (
	"encoding/json"
	"testing"
)

// workspaceCommand runs any paddock command to its end.
func (w *world) workspaceCommand(args ...string) result {
	w.t.Helper()
	return w.finish(w.paddock(args...))
}

// upWorkspace starts the sandbox "box", and returns a way to run scripts in it.
func (w *world) upWorkspace(mode string) func(script string) result {
	w.t.Helper()
	w.t.Cleanup(func() { w.workspaceCommand("rm", "--force", "box") })
	w.workspaceCommand("up", "box", "--workspace", mode).ok()
	return func(script string) result {
		w.t.Helper()
		return w.workspaceCommand("exec", "box", "--", "sh", "-ec", script).ok()
	}
}

func TestWorkspaceCommandsReviewAndApply(t *testing.T) {
	w := newWorld(t, ownPod).checkout()
	w.host("cp -a . ../patched")
	inside, paddock := w.upWorkspace("git"), w.workspaceCommand
	inside(`git config mine.key value; git mv sub/b c; git commit -qm moved; printf '\0\1' >binary; printf 'a\r\n' >a; echo : >tool; chmod +x tool; ln -s a link`)
	w.holds("a", "a\n")
	paddock("diff", "box", "--stat").ok().shows("sub/b => c", "binary", "5 files changed")
	var listed struct {
		Files []struct{ Path, Status string }
	}
	must(t, json.Unmarshal([]byte(paddock("diff", "box", "--json", "a").ok().stdout), &listed))
	if len(listed.Files) != 1 || listed.Files[0].Status != "modified" {
		t.Fatalf("listed %+v", listed)
	}
	w.host("paddock diff box >../patch; cd ../patched; git apply ../patch")

	paddock("rm", "box").exits(125)
	paddock("apply", "box").exits(125).says("tool: it is executable", "--yes")
	w.holds("a", "a\n")
	paddock("apply", "box", "--branch", "work").ok().shows("1 new commit").says("uncommitted", "binary")
	paddock("apply", "box", "a").ok().shows("applied 1 file, and left 5")
	paddock("apply", "box", "--yes").ok()
	w.holdsTree(w.dir, w.fileTree(w.path("~/patched")))
	paddock("diff", "box").ok().prints("")
	paddock("stop", "box").ok()
	paddock("rm", "box").ok()
}

func TestWorkspaceCommandsOnATerminal(t *testing.T) {
	w := newWorld(t, hostSide).checkout()
	w.upWorkspace("git")(`printf 'seen\033[2K\rhidden\n' >tool; chmod +x tool`)
	s := w.screen().enter("paddock diff box").await(`+seen\x1b[2K\rhidden`)
	s.idle().enter("paddock apply box").await("write them? [y/N]").enter("").await("nothing was changed")
	w.lacks("tool")
	s.idle().enter("clear; echo again$?; paddock apply box").await("again0").await("write them? [y/N]").enter("y").await("applied 1 file")
	w.holds("tool", "seen\033[2K\rhidden\n")
}

func TestWorkspaceCommandsCheckpointAndUndo(t *testing.T) {
	w := newWorld(t, detail).checkout()
	inside, paddock := w.upWorkspace("direct"), w.workspaceCommand
	paddock("undo", "box").exits(125).says("no checkpoint")
	paddock("checkpoint", "box", "-m", "start").ok().prints("checkpoint 1\n")
	inside("echo 2 >a; echo 2 >new; git add -f .env")
	w.write(".env", "KEY=newer\n")
	paddock("diff", "box").ok().shows("+++ b/new").omits("KEY")
	paddock("apply", "box").exits(125).says("nothing to apply")
	paddock("undo", "box", "start").ok().shows("paddock undo box 2")
	inside("cat a; test ! -e new").prints("a\n")
	w.holds(".env", "KEY=newer\n")
	paddock("undo", "box").ok()
	w.holds("new", "2\n")
	paddock("checkpoint", "box", "--list").ok().shows("start", "before undo to 1")
}
