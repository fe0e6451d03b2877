package conformance

import (
	"strconv"
	"strings"
	"testing"
)

func TestVMIsAsLargeAsItsLimits(t *testing.T) {
	w := newWorld(t, anyShare).only("vm")
	w.up("box", "--memory", "128MiB", "--pids", "16", "--cpus", "0.9").ok()
	r := w.in("box", "nproc; cat /proc/self/cgroup; grep MemAvailable /proc/meminfo").ok().shows("1\n0::/commands\n")
	fields := strings.Fields(r.stdout)
	kib, _ := strconv.Atoi(fields[len(fields)-2])
	r.check(kib > 112<<10 && kib < 176<<10, "want about 128 MiB for commands")

	w.in("box", "for i in $(seq 15); do sleep 1 & done; wait").ok()
	w.in("box", "for i in $(seq 16); do sleep 1000 & done").fails().says("limit of 16")
	w.in("box", "kill -9 -1; true")

	w.in("box", "exec dd if=/dev/zero of=/dev/null bs=64M count=1").ok()
	w.in("box", "exec dd if=/dev/zero of=/dev/null bs=200M count=1").exits(128+9).says("out of memory", "128MiB")
	w.in("box", "echo alive").ok().prints("alive\n")
}
