//go:build stress

package conformance

import (
	"fmt"
	"os"
	"runtime/debug"
	"strings"
	"testing"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/internal/stress"
)

// stressWorld is a world whose test runs by itself.
func stressWorld(t *testing.T) *world {
	t.Helper()
	stress.NeedIsolation(t)
	return newWorld(t, alone)
}

// usage is what a command has taken: CPU time in ms, and its largest process's peak in MiB.
type usage struct{ cpu, peak int }

// measured runs a shell script that must succeed on the host.
func (w *world) measured(script string) (u usage) {
	w.t.Helper()
	w.finish(w.command(binDir+"/probe", "measure", w.root+"/usage", "sh", "-ec", script)).ok()
	data, err := os.ReadFile(w.root + "/usage")
	must(w.t, err)
	_, err = fmt.Sscan(string(data), &u.cpu, &u.peak)
	must(w.t, err)
	u.peak >>= 10
	return u
}

// embed starts a sandbox in this process, with the Go package. Each setting is KEY=VALUE.
func (w *world) embed(guest string, settings ...string) (*paddock.Sandbox, error) {
	policy, err := paddock.LoadPolicy(paddock.PolicyOptions{Workspace: w.dir, Environ: w.env})
	for _, setting := range settings {
		if key, value, _ := strings.Cut(setting, "="); err == nil {
			err = policy.Set(key, value)
		}
	}
	if err != nil {
		return nil, err
	}
	return paddock.Start(w.t.Context(), policy, paddock.WithBinary(binDir+"/"+guest), paddock.WithNotify(func(message string) { w.t.Log(message) }))
}

// forgetPeak starts this process's peak memory afresh.
func forgetPeak(t *testing.T) {
	debug.FreeOSMemory()
	must(t, os.WriteFile("/proc/self/clear_refs", []byte("5"), 0))
}

func openFiles() int {
	open, _ := os.ReadDir("/proc/self/fd")
	return len(open)
}

// processes lists all that are in the PID namespace.
func processes() (all []string) {
	for _, pid := range marked("") {
		name, _ := os.ReadFile(fmt.Sprintf("/proc/%d/comm", pid))
		all = append(all, fmt.Sprint(pid, " ", strings.TrimSpace(string(name))))
	}
	return all
}
