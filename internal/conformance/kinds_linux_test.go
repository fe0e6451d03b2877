package conformance

import (
	"os"
	"slices"
	"strings"
	"testing"
)

// kind says which passes a test is worth its time on. It is newWorld's second
// argument. With PADDOCK_TEST_FULL=1 every pass runs every kind.
type kind int

const (
	// core tests run on every pass. A test that names no kind is one, so it
	// should do much with each start: an emulated boot takes seconds.
	core kind = iota
	// anyShare tests run on every pass but vm-9p: the way that a VM shares files
	// cannot affect them.
	anyShare
	// detail tests run on native, and once on each container engine.
	detail
	// manyStarts tests run on native. A back end could affect them, but they
	// start too many sandboxes for a slow one.
	manyStarts
	// outside tests run on native, but not under the race detector: they mostly
	// wait for an agent or a toolchain.
	outside
	// hostSide tests run on native, because no back end can affect them.
	hostSide
)

// The kubernetes pass runs only the tests that also name one of these, whatever their kind.
const (
	// sharesPod tests run their sandboxes' commands in one Pod that they take turns with.
	sharesPod kind = alone - 1 - iota
	// ownPod tests start Pods, which takes half a minute each.
	ownPod
)

// alone, beside any kind, keeps a test from running together with others.
const alone kind = -1

func (k kind) runs() bool {
	return os.Getenv("PADDOCK_TEST_FULL") == "1" || k <= current.depth && (k != outside || !raceDetector)
}

// leaveOut ends a test that does not apply to this pass. testreport knows the
// words, and counts it neither as skipped nor as passed.
func leaveOut(t *testing.T, reason string) {
	t.Helper()
	t.Skip("left out of this pass: " + reason)
}

// on reports whether the pass is one of these. A name is a pass's (native,
// docker, podman, vm-9p) or a back end's (container, vm). So "vm" is both VM
// passes, and "vm-virtiofs" only the one that vm-9p is not.
func (w *world) on(names ...string) bool {
	w.t.Helper()
	for _, name := range names {
		if !slices.ContainsFunc(passes, func(p pass) bool { return p.is(name) }) {
			w.t.Fatalf("there is no pass named %q", name)
		}
	}
	return slices.ContainsFunc(names, current.is)
}

func (p pass) is(name string) bool {
	return name == p.name || name == p.backend() || name == "vm-virtiofs" && p.name == "vm"
}

// only leaves the test out of every other pass, even with PADDOCK_TEST_FULL.
func (w *world) only(names ...string) *world {
	w.t.Helper()
	here := w.on(names...)
	// Native runs every kind, so a test that would run nowhere is caught there.
	if !slices.ContainsFunc(passes, func(p pass) bool { return w.kind <= p.depth && slices.ContainsFunc(names, p.is) }) {
		w.t.Fatalf("no pass of %s runs this kind of test", strings.Join(names, " or "))
	}
	if !here {
		leaveOut(w.t, "it is for "+strings.Join(names, " and "))
	}
	return w
}

// except leaves the test out of passes where what it checks does not exist.
func (w *world) except(reason string, names ...string) *world {
	w.t.Helper()
	if w.on(names...) {
		leaveOut(w.t, reason)
	}
	return w
}

// restoresCovers says what follows when the host replaces a guarded file: the
// back end covers it again, or else stops the sandbox and names the file.
func (w *world) restoresCovers() bool { return !w.on("container") }

// restoringCovers leaves the test out where the sandbox would be stopped instead.
func (w *world) restoringCovers() *world {
	w.t.Helper()
	if !w.restoresCovers() {
		leaveOut(w.t, "this back end stops a sandbox whose guard the host has replaced")
	}
	return w
}
