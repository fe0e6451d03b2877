package conformance

import (
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/tools/spec"
)

// fullPipe returns a pipe that has no room, and that the test does not read until it says so.
func (w *world) fullPipe() (read, write *os.File) {
	var ends [2]int
	must(w.t, unix.Pipe2(ends[:], unix.O_CLOEXEC))
	read, write = os.NewFile(uintptr(ends[0]), "read"), os.NewFile(uintptr(ends[1]), "write")
	w.t.Cleanup(func() { _, _ = read.Close(), write.Close() })
	size, err := unix.FcntlInt(uintptr(ends[1]), unix.F_GETPIPE_SZ, 0)
	must(w.t, err)
	_, err = write.Write(make([]byte, size))
	must(w.t, err)
	return read, write
}

func TestGuardGoesOnWhileItsNoticesAreNotRead(t *testing.T) {
	w := newWorld(t, hostSide).only("native")
	read, write := w.fullPipe()
	cmd := w.sandboxed(shell("for f in .envrc .mcp.json; do echo x > $f; while [ -e $f ]; do sleep 0.01; done; done; echo both are gone", nil)...)
	cmd.Stderr = write
	p := w.launch(cmd).expect("both are gone")
	must(t, write.Close())
	said, err := io.ReadAll(read)
	must(t, err)
	r := p.wait()
	r.stderr = strings.TrimLeft(string(said), "\x00")
	r.ok().says(".envrc", ".mcp.json")
}

func TestSignalEndsPaddockWhoseOutputIsNotRead(t *testing.T) {
	t.Parallel()
	for name, args := range map[string][]string{"last output": {"exec", "box"}, "report": {"run", "--name", "box"}} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, hostSide).only("native")
			if args[0] == "exec" {
				w.up("box").ok()
			}
			_, write := w.fullPipe()
			cmd := w.paddock(shell("probe net-talk tcp b.test:1 2>/dev/null; echo last & touch begun; exec sleep 1000", args)...)
			cmd.Stdout, cmd.Stderr = write, write
			p := w.launch(cmd)
			eventually(t, "the command runs", func() bool { return w.exists("begun") })
			p.signal(syscall.SIGTERM).wait()
			if status, _ := cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signal() != syscall.SIGTERM {
				t.Errorf("it ended with %v", cmd.ProcessState)
			}
			if got := w.exists("~/.local/state/paddock/v1/sandboxes/box/control.sock"); got != (args[0] == "exec") {
				t.Errorf("that the sandbox has its socket is %v", got)
			}
		})
	}
}

func TestMCPBoundsItsOpenRequests(t *testing.T) {
	w := newWorld(t, hostSide).only("native")
	// No handshake, whose request may still count for a moment after its answer has been read.
	c := w.rawMCP(sessionless)
	// All wait for the first, in the one shell.
	first := c.shell("until [ -e go ]; do sleep 0.01; done")
	for i := range 255 {
		c.shell(fmt.Sprint("echo ", i))
	}
	if a := c.answer(c.shell("touch refused")); a.Error == nil || !strings.Contains(a.Error.Message, "wait for") {
		t.Fatalf("got %+v", a)
	}
	w.write("go", "")
	for i := range 255 {
		c.gives(first+1+i, spec.Success, fmt.Sprintln(i))
	}
	c.gives(c.shell("echo again"), spec.Success, "again")
	w.lacks("refused")
}
