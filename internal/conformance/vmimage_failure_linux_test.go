package conformance

import (
	"fmt"
	"net/http"
	"path/filepath"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// interruptStarts ends a start in each way, once it has said these words and is under way.
func (w *world) interruptStarts(words string, underWay, over func() bool) {
	w.t.Helper()
	for _, c := range []struct {
		args   []string
		signal syscall.Signal
		// detached sends the signal to the supervisor.
		detached bool
		status   int
	}{
		{[]string{"up", "box"}, syscall.SIGINT, false, -1},
		{[]string{"up", "box"}, syscall.SIGTERM, true, 125},
		{[]string{"run", "--name", "box", "--", "true"}, syscall.SIGINT, false, 130},
	} {
		p := w.launch(w.paddock(c.args...)).expect(words)
		eventually(w.t, "the step is under way", underWay)
		if c.detached {
			must(w.t, syscall.Kill(w.supervisors()[0], c.signal))
		} else {
			p.signal(c.signal)
		}
		p.wait().exits(c.status)
		eventually(w.t, "the start has ended", func() bool { return len(w.supervisors()) == 0 && over() })
		w.cli("ls", "--all").ok().omits("box ")
		w.cli("logs", "box").exits(125).says("no sandbox called box")
	}
}

func TestInterruptedPullForAVMLeavesNothing(t *testing.T) {
	w := newWorld(t).only("vm-virtiofs")
	w.ownCache()
	asking := make(chan struct{}, 8)
	silent := w.serveWeb(func(_ http.ResponseWriter, request *http.Request) {
		asking <- struct{}{}
		<-request.Context().Done()
		<-asking
	})
	scratch := func() int {
		found, _ := filepath.Glob(w.path("~/.cache/paddock/v1/images/work/*.scratch"))
		return len(found)
	}
	w.configure(fmt.Sprintf("image = %q\ncontainer.pull = \"missing\"", silent.at("127.0.0.1")+"/app"))
	w.interruptStarts("", func() bool { return len(asking) > 0 }, func() bool { return len(asking)+scratch() == 0 })

	// The VM that unpacks never ends by itself.
	w.useImage("")
	marker := w.path("~/unpacker")
	w.standIn("qemu-system-x86_64", "exec -a "+marker+" sleep 1000")
	w.interruptStarts("making a disk", func() bool { return len(marked(marker)) > 0 }, func() bool { return len(marked(marker))+scratch() == 0 })
}

func TestInterruptedPullForAContainerLeavesNothing(t *testing.T) {
	w := newWorld(t).only("container")
	marker := w.path("~/puller")
	w.wrapEngine(`[ "$1" != pull ] || exec -a ` + marker + ` sleep 1000`)
	w.configure("image = 'localhost/absent'\ncontainer.pull = 'always'")
	w.interruptStarts("pulling", func() bool { return len(marked(marker)) > 0 }, func() bool { return len(marked(marker)) == 0 })
}

func TestLayerIsKeptOnlyWhenItIsSound(t *testing.T) {
	w := newWorld(t).only("vm-virtiofs")
	w.useImage("user = \"root\"\nlimits.disk = \"64MiB\"")
	// Only the VM that unpacks can boot.
	w.standIn("qemu-system-x86_64", `[[ "$*" != *"-m 3"??M* ]] || exit 1; exec `+findProgram("qemu-system-x86_64")+` "$@"`)
	w.up("box", "--memory", "200MiB").exits(125).says("the VM has ended")
	if disks := w.disksIn("~/.local"); len(disks) > 0 {
		t.Fatalf("a failed first boot has left %q", disks)
	}
	w.configure(`limits.disk = "32MiB"`)
	w.up("box").ok()
	w.in("box", "echo kept > /kept").ok()

	// To QEMU, this is as good as a full disk.
	refuseWrites := func() {
		must(t, unix.Prlimit(w.machineOfBox()["qemu"][0], unix.RLIMIT_FSIZE, &unix.Rlimit{}, nil))
	}
	refuseWrites()
	w.in("box", "echo lost > /lost; true").exits(125).says("the host's disk is full", "paddock up box")
	w.awaitState("box", "stopped")

	// A later start that fails does not cost the layer.
	w.up("box", "--memory", "200MiB").exits(125)
	w.up("box", "--memory", "500MiB").ok()
	w.in("box", "cat /kept; (until [ -e go ]; do sleep 0.1; done; echo lost > /lost; touch written) >/dev/null 2>&1 &").ok().prints("kept\n")
	refuseWrites()
	w.write("go", "")
	eventually(t, "it has written", func() bool { return w.exists("written") })
	w.cli("stop", "box").says("the host's disk is full")
}
