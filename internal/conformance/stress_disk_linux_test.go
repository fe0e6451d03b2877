//go:build stress

package conformance

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/stress"
	"github.com/paddock/paddock/internal/tools/spec"
)

const (
	stateDisk    = "~/.local"
	checkoutDisk = "."
)

// squeezed runs paddock while the disk is short of room, and frees it again.
type squeezed func(args ...string) result

// atEveryShortage repeats a story with no room, then with one more page each time, until its
// command succeeds, and the same with files. So each of the command's writes gets to fail.
func atEveryShortage(t *testing.T, dir string, story func(*world, squeezed)) {
	stride := 1
	if testing.Short() {
		stride = 3
	}
	for unit, leave := range map[string]func(*stress.Disk, int){"pages": (*stress.Disk).LeavePages, "files": (*stress.Disk).LeaveFiles} {
		for room, done := 0, false; !done; room += stride {
			if room > 500 {
				t.Fatalf("it still fails with %d %s", room, unit)
			}
			passed := t.Run(fmt.Sprint(room, " ", unit), func(t *testing.T) {
				w := stressWorld(t)
				disk := stress.NewDisk(t, w.path(dir))
				w.write(dir+"/used", "so that a size of nothing is not asked for")
				story(w, func(args ...string) result {
					leave(disk, room)
					defer disk.Free()
					r := w.cli(args...)
					if done = r.status == 0; !done {
						r.tellsOfFullDisk()
					}
					return r
				})
			})
			done = done || !passed
		}
	}
}

// tellsOfFullDisk checks for the cause, and for a next step after it.
func (r result) tellsOfFullDisk() result {
	r.t.Helper()
	return r.exits(125).check(regexp.MustCompile(`(?is)(no space left|out of diskspace).*\n +\w|is full: make room`).MatchString(r.stderr), "want the cause, and a next step")
}

const (
	project = "git init -q; mkdir d; for f in changed removed renamed d/kept; do seq 2000 | sed \"s,^,$f,\" > $f; done; git add .; git commit -qm first"
	edits   = "seq 3000 >> changed; rm removed; mkdir -p e/f; mv renamed e/f; seq 4000 > added; ln -s added link"
)

// editedTree returns the checkout's files as they are, and as edits would leave them.
func (w *world) editedTree() (before, after fileTree) {
	w.host(project + "; cp -r . ~/copy; cd ~/copy; " + edits)
	return w.fileTree(w.workspace), w.fileTree(w.path("~/copy"))
}

// holdsEither checks that each file is whole, in one version or the other.
func (w *world) holdsEither(before, after fileTree) {
	w.t.Helper()
	now := w.fileTree(w.workspace)
	for _, tree := range []fileTree{before, after, now} {
		for name := range tree {
			if now[name] != before[name] && now[name] != after[name] {
				w.t.Errorf("%s is %.100q", name, now[name])
			}
		}
	}
}

func TestStressFullDiskAtAStart(t *testing.T) {
	for name, args := range map[string][]string{
		"run":   {"run", "--name", "box", "--", "true"},
		"up":    {"up", "box"},
		"clone": {"run", "--name", "box", "--workspace", "git", "--", "true"},
	} {
		t.Run(name, func(t *testing.T) {
			atEveryShortage(t, stateDisk, func(w *world, short squeezed) {
				before, _ := w.editedTree()
				w.t.Cleanup(func() { w.cli("stop", "box") })
				short(args...)
				w.cli("stop", "box")
				w.cli("ls", "--all").ok()
				w.cli(args...).ok()
				if name == "clone" {
					w.sh("git status --short; git fsck 2>&1", "--name", "box").ok().prints("")
				}
				w.holdsTree(w.workspace, before)
			})
		})
	}
}

func TestStressFullDiskAtACheckpoint(t *testing.T) {
	atEveryShortage(t, stateDisk, func(w *world, short squeezed) {
		before, after := w.editedTree()
		w.sh(edits, "--name", "box", "--checkpoint").ok()
		if short("checkpoint", "box").status != 0 {
			w.cli("checkpoint", "box").ok()
		}
		w.cli("undo", "box", "1").ok()
		w.holdsTree(w.workspace, before)
		w.cli("undo", "box", "2").ok()
		w.holdsTree(w.workspace, after)
	})
}

func TestStressFullDiskAtAnUndo(t *testing.T) {
	for name, dir := range map[string]string{"state": stateDisk, "checkout": checkoutDisk} {
		t.Run(name, func(t *testing.T) {
			atEveryShortage(t, dir, func(w *world, short squeezed) {
				before, after := w.editedTree()
				w.sh(edits, "--name", "box", "--checkpoint").ok()
				if short("undo", "box", "1").status != 0 {
					w.holdsEither(before, after)
					w.cli("undo", "box", "1").ok()
				}
				w.holdsTree(w.workspace, before)
				w.cli("undo", "box", "2").ok()
				w.holdsTree(w.workspace, after)
			})
		})
	}
}

func TestStressFullDiskAtAnApply(t *testing.T) {
	for name, dir := range map[string]string{"state": stateDisk, "checkout": checkoutDisk} {
		t.Run(name, func(t *testing.T) {
			atEveryShortage(t, dir, func(w *world, short squeezed) {
				before, after := w.editedTree()
				w.sh(edits, "--name", "box", "--workspace", "git").ok()
				if short("apply", "box").status != 0 {
					w.holdsEither(before, after)
					w.cli("apply", "box").ok()
				}
				w.holdsTree(w.workspace, after)
				w.cli("rm", "box").ok()
			})
		})
	}
}

func TestStressFullDiskAtABranch(t *testing.T) {
	for name, dir := range map[string]string{"state": stateDisk, "checkout": checkoutDisk} {
		t.Run(name, func(t *testing.T) {
			atEveryShortage(t, dir, func(w *world, short squeezed) {
				_, after := w.editedTree()
				w.sh(edits+"; git add -A; git commit -qm second", "--name", "box", "--workspace", "git").ok()
				if short("apply", "box", "--branch", "taken").omits("repair").status != 0 {
					w.host("git fsck")
					w.cli("apply", "box", "--branch", "taken").ok()
				}
				w.host("git fsck; git checkout -q taken")
				w.holdsTree(w.workspace, after)
			})
		})
	}
}

// The commands that make room must work without any, and must not take work that cannot be looked at for none.
func TestStressFullDiskCanBeFreed(t *testing.T) {
	w := stressWorld(t)
	disk := stress.NewDisk(t, w.path(stateDisk))
	_, after := w.editedTree()
	for _, name := range []string{"kept", "removed"} {
		w.up(name, "--workspace", "git").ok()
		w.in(name, edits).ok()
	}
	for _, args := range [][]string{{"ls"}, {"logs", "kept"}, {"stop", "kept"}, {"prune"}, {"rm", "--force", "removed"}} {
		disk.LeavePages(0)
		disk.LeaveFiles(0)
		w.cli(args...).ok()
	}
	disk.LeavePages(0)
	w.cli("rm", "kept").exits(125)
	disk.Free()
	w.cli("apply", "kept").ok()
	w.holdsTree(w.workspace, after)
}

func TestStressFullDiskUnderTheAuditLog(t *testing.T) {
	w := stressWorld(t)
	disk := stress.NewDisk(t, w.path(stateDisk))
	s := w.serveTCP("127.0.0.1", greetClient)
	p := w.start("echo begun; read go; for i in $(seq 1000); do probe net-talk tcp "+s.at("a.test")+" </dev/null; done", toSite("--name", "box")...).expect("begun")
	disk.LeavePages(0)
	p.send("\n").wait().tellsOfFullDisk().says("audit log")
	disk.Free()
	w.sh("true", "--name", "box").ok()
	logged := strings.Count(w.cli("logs", "box").ok().shows("true").stdout, "allowed")
	if t.Logf("%d connections were made, and %d logged", s.seen.Load(), logged); logged == 0 || int(s.seen.Load()) > logged+2 {
		t.Error("connections went on without a record")
	}
}

func TestStressFullDiskUnderTheGuard(t *testing.T) {
	for name, dir := range map[string]string{"state": stateDisk, "checkout": checkoutDisk} {
		t.Run(name, func(t *testing.T) {
			w := stressWorld(t)
			disk := stress.NewDisk(t, w.path(dir))
			w.host(project + "; echo planted > draft")
			p := w.start("echo begun; read go; mv draft .envrc").expect("begun")
			disk.LeavePages(0)
			disk.LeaveFiles(0)
			r := p.send("\n").wait().says(".envrc")
			t.Log(r.stderr)
			w.lacks(".envrc")
			w.host("grep -rq planted ~")
		})
	}
}

func TestStressFullDiskUnderTheTools(t *testing.T) {
	w := stressWorld(t)
	checkout, state := stress.NewDisk(t, w.workspace), stress.NewDisk(t, w.path(stateDisk))
	w.write("file", "old\n")
	box := w.toolbox()
	long := strings.Repeat("new\n", 1<<16)
	checkout.LeavePages(1)
	box.call("write", toolArgs{"file_path": "file", "content": long}).is(spec.Error, "no space left")
	box.call("write", toolArgs{"file_path": "other", "content": long}).is(spec.Error, "no space left")
	box.call("edit", toolArgs{"file_path": "file", "old_string": "old", "new_string": long}).is(spec.Error, "no space left")
	w.holdsTree(w.workspace, fileTree{"file": "fold\n"})

	state.LeavePages(4)
	box.bash("seq 1000000").is(spec.Success, "\n1000000\n")
	state.Free()
	box.bash("cat file").prints("old\n")
}
