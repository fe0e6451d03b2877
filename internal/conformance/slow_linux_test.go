package conformance

import "strings"

// shell returns a way to run scripts that share their flags and do not need a
// fresh sandbox each. They still get one on native, where a start costs nothing.
func (w *world) shell(flags ...string) func(script string) result {
	w.t.Helper()
	if w.on("native") || w.inPod {
		return func(script string) result { w.t.Helper(); return w.sh(script, flags...) }
	}
	w.up("shell", flags...).ok()
	return func(script string) result { w.t.Helper(); return w.in("shell", script) }
}

// seeingProcesses leaves a test out where marked cannot find a sandbox's
// processes, and so would always find that none is left.
func (w *world) seeingProcesses() *world {
	w.t.Helper()
	return w.except("the host cannot see a VM's processes", "vm")
}

// running counts the processes of the sandbox box that have the marker in their
// command line. It asks the host where that can see them.
func (w *world) running(marker string) int {
	w.t.Helper()
	if !w.on("vm", "kubernetes") {
		return len(marked(marker))
	}
	count := 0
	for line := range strings.Lines(w.in("box", "grep -sah '' /proc/[0-9]*/cmdline; true").ok().stdout) {
		if strings.Contains(line, marker) {
			count++
		}
	}
	return count
}

// descendantsOf returns the host's processes beneath one.
func descendantsOf(pid int) []int {
	all := childrenOf(pid)
	for i := 0; i < len(all); i++ {
		all = append(all, childrenOf(all[i])...)
	}
	return all
}
