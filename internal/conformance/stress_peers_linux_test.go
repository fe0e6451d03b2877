//go:build stress

package conformance

import (
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/stress"
)

const (
	// pause is how long a reader takes nothing, in which a writer that nothing holds back would write gigabytes.
	pause    = 3 * time.Second
	gigabyte = "head -c 1073741824 /dev/zero"
)

func wantGigabyte(t *testing.T, from io.Reader) {
	t.Helper()
	if n, err := io.Copy(io.Discard, from); n != 1<<30 || err != nil {
		t.Errorf("got %d bytes (%v)", n, err)
	}
}

func TestStressReaderOfTheCommandLine(t *testing.T) {
	for _, args := range [][]string{{"run"}, {"exec", "box"}} {
		t.Run(args[0], func(t *testing.T) {
			w := stressWorld(t)
			w.up("box").ok()
			// A pipe would be handed to the command as it is.
			ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
			must(t, err)
			ours, theirs := os.NewFile(uintptr(ends[0]), "ours"), os.NewFile(uintptr(ends[1]), "theirs")
			defer ours.Close()
			cmd := w.paddock(shell(gigabyte, args)...)
			cmd.Stdout = theirs
			p := w.launch(cmd)
			must(t, theirs.Close())
			time.Sleep(pause)
			w.in("box", "true").ok()
			stress.WantPeak(t, cmd.Process.Pid, 64)
			wantGigabyte(t, ours)
			p.wait().ok().silent()
		})
	}
}

func TestStressReaderOfTheGoPackage(t *testing.T) {
	w := stressWorld(t)
	forgetPeak(t)
	box, err := w.embed("paddock")
	must(t, err)
	defer box.Close()
	cmd := box.Command(t.Context(), "sh", "-c", gigabyte)
	read, write := io.Pipe()
	cmd.Stdout = write
	go func() { _ = write.CloseWithError(cmd.Run()) }()
	time.Sleep(pause)
	must(t, box.Command(t.Context(), "true").Run())
	wantGigabyte(t, read)
	stress.WantPeak(t, os.Getpid(), 64)
}

func TestStressReaderOfMCP(t *testing.T) {
	for name, load := range map[string]struct {
		count   int
		request string
	}{
		"lists": {20000, `"method":"tools/list"`},
		"calls": {2000, `"method":"tools/call","params":{"name":"bash","arguments":{"command":"seq 6000"}}`},
	} {
		t.Run(name, func(t *testing.T) {
			c := stressWorld(t).rawMCP(withSessions)
			const first = 100
			go func() {
				for i := range load.count {
					_, _ = fmt.Fprintf(c.server.stdin, `{"jsonrpc":"2.0","id":%d,%s}`+"\n", first+i, load.request)
				}
			}()
			time.Sleep(3 * pause)
			refused := 0
			for i := range load.count {
				if a := c.answer(first + i); a.Error != nil && strings.Contains(a.Error.Message, "wait for") {
					refused++
				} else if text := a.Result.StructuredContent.Text; a.Error != nil || name == "calls" && !strings.HasSuffix(text, "\n6000\n") {
					t.Fatalf("got %v, %.200q", a.Error, text)
				}
			}
			t.Logf("%d of %d were refused", refused, load.count)
			stress.WantPeak(t, c.server.cmd.Process.Pid, 200)
		})
	}
}

func TestStressGuestThatMisbehaves(t *testing.T) {
	// An empty text is for a flood that breaks no rule, after which the sandbox goes on.
	for how, want := range map[string]string{
		"noise": "broke the link's protocol", "huge": "over the limit", "unasked": "answers no request", "answers": "broke the link's protocol",
		"deaf": "time limit", "stops": "", "connections": "",
	} {
		t.Run(how, func(t *testing.T) {
			w := stressWorld(t)
			forgetPeak(t)
			before, files := processes(), openFiles()
			limit := "limits.time=5m"
			if how == "deaf" {
				limit = "limits.time=1s"
			}
			box, err := w.embed("probe", limit)
			must(t, err)
			defer box.Close()
			if err = box.Command(t.Context(), how).Run(); want == "" {
				must(t, err)
				must(t, box.Command(t.Context(), "true").Run())
			} else {
				w.refused(err, "ended")
				log := strings.Split(strings.TrimSpace(w.cli("logs", box.Name(), "--follow").ok().stdout), "\n")
				if last := log[len(log)-1]; !strings.Contains(last, want) {
					t.Errorf("the log ends with %s", last)
				}
			}
			must(t, box.Close())
			stress.WantPeak(t, os.Getpid(), 300)
			if left := without(processes(), before); len(left) > 0 {
				t.Errorf("these are left: %q", left)
			}
			eventually(t, "the descriptors are closed", func() bool { return openFiles() <= files })
		})
	}
}
