//go:build linux

package main

import (
	"debug/buildinfo"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
)

// line is one comparison in the table.
type line struct {
	what, peer   string
	ours, theirs float64
	unit         string
	// absent says why the peer has no figure. Paddock's is then 0, unless it was measured alone.
	absent error
	// bar is what Paddock must reach, if anything.
	bar string
	met bool
}

func (l line) ratio() float64 { return l.ours / l.theirs }

func (l line) atMost(ratio float64) line {
	l.bar, l.met = fmt.Sprintf("at most %g×", ratio), l.ratio() <= ratio
	return l
}

func table(lines []line) string {
	var out strings.Builder
	out.WriteString("| Measured, median | Paddock | Against | Its figure | Ratio | Bar | Result |\n|---|--:|---|--:|--:|---|---|\n")
	for _, l := range lines {
		ours, theirs, ratio := fmt.Sprintf("%.1f %s", l.ours, l.unit), fmt.Sprintf("%.1f %s", l.theirs, l.unit), fmt.Sprintf("%.3g×", l.ratio())
		result := "**missed**"
		switch {
		case l.bar == "":
			result = ""
		case l.ours == 0:
			result = "not measured"
		case l.met:
			result = "met"
		}
		if l.ours == 0 {
			ours = ""
		}
		if l.peer == "" {
			theirs, ratio = "", ""
		}
		if l.absent != nil {
			theirs, ratio = strings.ReplaceAll(l.absent.Error(), "|", `\|`), ""
		}
		fmt.Fprintf(&out, "| %s | %s | %s | %s | %s | %s | %s |\n", l.what, ours, l.peer, theirs, ratio, l.bar, result)
	}
	return out.String()
}

// describe lists the machine and the versions.
func (l *lab) describe() string {
	read := func(path string) string {
		data, _ := os.ReadFile(path) // what is missing is left out
		return strings.TrimSpace(string(data))
	}
	_, model, _ := strings.Cut(read("/proc/cpuinfo"), "model name\t: ")
	model, _, _ = strings.Cut(model, "\n")
	load, _, _ := strings.Cut(read("/proc/loadavg"), " ")
	var out strings.Builder
	fmt.Fprintf(&out, "- Machine: %d cores of %s %s, Linux %s, uid %d, load %s at the start\n",
		runtime.NumCPU(), runtime.GOARCH, model, read("/proc/sys/kernel/osrelease"), os.Getuid(), load)
	fmt.Fprintf(&out, "- Go: %s\n", runtime.Version())
	for _, program := range []string{l.paddock, "bwrap", "fence", "srt", "node", "docker", "podman", "qemu-system-x86_64", "git"} {
		version, err := output(l.command(l.home, program, "--version"))
		if err != nil {
			version = errMissing.Error()
		}
		// Built by go install, fence does not know its own version.
		if path, err := exec.LookPath(program); err == nil && program == "fence" {
			if info, err := buildinfo.ReadFile(path); err == nil {
				version = info.Main.Version
			}
		}
		fmt.Fprintf(&out, "- %s: %s\n", strings.TrimPrefix(program, l.dir+"/bin/"), strings.Join(strings.Fields(version), " "))
	}
	return out.String()
}
