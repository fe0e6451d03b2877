package paddock_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/iotest"
	"time"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/internal/testkit"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// load takes pairs of a key and a value.
func load(t *testing.T, settings ...string) *paddock.Policy {
	t.Helper()
	if unavailable != "" {
		t.Skip(unavailable)
	}
	policy, err := paddock.LoadPolicy(paddock.PolicyOptions{Workspace: t.TempDir()})
	must(t, err)
	for i := 0; i < len(settings); i += 2 {
		must(t, policy.Set(settings[i], settings[i+1]))
	}
	return policy
}

func start(t *testing.T, settings ...string) *paddock.Sandbox {
	t.Helper()
	box, err := paddock.Start(t.Context(), load(t, settings...), paddock.WithNotify(func(message string) { t.Log(message) }))
	must(t, err)
	t.Cleanup(func() { must(t, box.Close()) })
	return box
}

func prints(t *testing.T, box *paddock.Sandbox, script, want string) {
	t.Helper()
	if out, err := box.Command(t.Context(), "sh", "-c", script).CombinedOutput(); err != nil || string(out) != want {
		t.Errorf("%s printed %q (%v), want %q", script, out, err, want)
	}
}

var eventually = testkit.Eventually

func TestCommandsBehaveLikeExec(t *testing.T) {
	box, ctx := start(t), t.Context()
	prints(t, box, "pwd; echo err >&2; mkdir sub; cat", box.Workspace()+"\nerr\n")

	cmd := box.Command(ctx, "sh", "-c", `basename "$(pwd)"; echo $A $PADDOCK_SANDBOX; echo why >&2; exit 7`)
	cmd.Dir, cmd.Env = "sub", []string{"A=1", "A=2"}
	out, err := cmd.Output()
	if exit, ok := errors.AsType[*paddock.ExitError](err); !ok || exit.Status != 7 || string(exit.Stderr) != "why\n" || string(out) != "sub\n2 1\n" {
		t.Errorf("got %q, %#v", out, err)
	}
	if cmd.Start() == nil || cmd.Wait() == nil {
		t.Error("a command was used twice")
	}
	if err := box.Command(ctx, "no-such-command").Run(); !errors.Is(err, exec.ErrNotFound) {
		t.Errorf("got %v", err)
	}

	data := bytes.Repeat([]byte("\x00\xff data "), 1<<20)
	cmd = box.Command(ctx, "cat")
	cmd.Stdin = bytes.NewReader(data)
	if out, err := cmd.Output(); err != nil || !bytes.Equal(out, data) {
		t.Errorf("got %d of %d bytes (%v)", len(out), len(data), err)
	}
	cmd = box.Command(ctx, "cat")
	if cmd.Stdin = iotest.ErrReader(io.ErrUnexpectedEOF); !errors.Is(cmd.Run(), io.ErrUnexpectedEOF) {
		t.Error("a broken input passed for a whole one")
	}
}

func TestDirectoryOutsideTheWorkspaceStaysReadOnly(t *testing.T) {
	outside := t.TempDir()
	box := start(t, "files.read", outside)
	for dir, allowed := range map[string]bool{outside: false, box.Workspace(): true} {
		cmd := box.Command(t.Context(), "touch", "new")
		cmd.Dir = dir
		err := cmd.Run()
		if _, statErr := os.Stat(filepath.Join(dir, "new")); (err == nil) != allowed || (statErr == nil) != allowed {
			t.Errorf("in %s: %v, %v", dir, err, statErr)
		}
	}
}

func TestSignalAndContextEndACommand(t *testing.T) {
	box := start(t)
	cmd := box.Command(t.Context(), "sleep", "1000")
	must(t, errors.Join(cmd.Start(), cmd.Signal(syscall.SIGTERM)))
	if exit, ok := errors.AsType[*paddock.ExitError](cmd.Wait()); !ok || exit.Status != 128+15 {
		t.Errorf("got %v", exit)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	if err := box.Command(ctx, "sh", "-c", "(setsid env -i sleep 1000 &); sleep 1000 & sleep 1000").Run(); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
	prints(t, box, "while grep -qx sleep /proc/[0-9]*/comm 2> /dev/null; do :; done; echo none", "none\n")
}

func TestBackgroundProcessGoesOnWriting(t *testing.T) {
	box := start(t)
	prints(t, box, "mkfifo go done; (cat go; head -c 1000000 /dev/zero && echo alive > done) & echo started", "started\n")
	prints(t, box, "echo > go; cat done", "alive\n")
}

func TestDialAndQuestions(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_, _ = io.WriteString(conn, "0000") // a repository with no refs
			_, _ = io.Copy(io.Discard, conn)
			_ = conn.Close()
		}
	}()
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	box, ctx := start(t, "network.hosts", "a.test=127.0.0.1"), t.Context()
	reach := func() error { return box.Command(ctx, "git", "ls-remote", "git://a.test:"+port+"/x").Run() }
	if reach() == nil {
		t.Fatal("it was reached with nobody to ask")
	}
	must(t, box.OnQuestion(ctx, func(_ context.Context, q paddock.Question) paddock.Answer {
		if q.Host != "a.test" || fmt.Sprint(q.Port) != port {
			return paddock.Deny
		}
		return paddock.AllowOnce
	}))
	must(t, errors.Join(reach(), reach()))

	if _, err := box.Dial(ctx, 9418); err == nil {
		t.Fatal("dialled a port that nothing serves")
	}
	prints(t, box, "git daemon --listen=127.0.0.1 --informative-errors &", "")
	var conn net.Conn
	eventually(t, "the server answers", func() bool { conn, err = box.Dial(ctx, 9418); return err == nil })
	defer conn.Close()
	_, _ = io.WriteString(conn, "0017git-upload-pack /x\x00")
	if reply, _ := io.ReadAll(conn); !strings.Contains(string(reply), "no such repository") {
		t.Errorf("got %q", reply)
	}
}

func TestAttachedSandboxOutlivesClose(t *testing.T) {
	box, ctx := start(t), t.Context()
	other, err := paddock.Attach(ctx, box.Name())
	must(t, err)
	prints(t, other, "echo shared > /tmp/file", "")
	must(t, other.Command(ctx, "sleep", "1000").Start())
	must(t, other.Close())
	prints(t, box, "while grep -qx sleep /proc/[0-9]*/comm 2> /dev/null; do :; done; cat /tmp/file", "shared\n")

	must(t, box.Close())
	if _, err := paddock.Attach(ctx, box.Name()); err == nil || box.Command(ctx, "true").Run() == nil {
		t.Error("a closed sandbox still answers")
	}
}

func TestNothingLeaks(t *testing.T) {
	policy := load(t)
	use := func() {
		box, err := paddock.Start(t.Context(), policy)
		must(t, err)
		var all sync.WaitGroup
		for i := range 20 {
			all.Go(func() { prints(t, box, fmt.Sprint("sleep 1000 & echo ", i), fmt.Sprintln(i)) })
		}
		all.Wait()
		must(t, box.Close())
	}
	count := func() int {
		open, _ := os.ReadDir("/proc/self/fd")
		return len(open) + runtime.NumGoroutine()
	}
	use()
	before := count()
	for range 5 {
		use()
	}
	eventually(t, "descriptors and goroutines are as before", func() bool { return count() <= before })
}

func TestBadInputIsRefused(t *testing.T) {
	policy := load(t)
	_, profileErr := paddock.LoadPolicy(paddock.PolicyOptions{Profiles: []string{"nod"}})
	_, missingErr := paddock.Start(t.Context(), policy, paddock.WithBinary("/no/paddock"))
	_, wrongErr := paddock.Start(t.Context(), policy, paddock.WithBinary("/bin/true"))
	_, nilErr := paddock.Start(t.Context(), nil)
	for want, err := range map[string]error{
		"network.allow": policy.Set("network.alow", "a.test"), "node": profileErr,
		"PADDOCK_BIN": missingErr, "same release": wrongErr, "LoadPolicy": nilErr,
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q in it", err, want)
		}
	}
}

func TestUseFromAnotherModule(t *testing.T) {
	load(t)
	dir := t.TempDir()
	example, err := os.ReadFile(filepath.Join(source, "testdata", "program", "main.go"))
	must(t, err)
	module, err := os.ReadFile(filepath.Join(source, "go.mod"))
	must(t, err)
	sums, err := os.ReadFile(filepath.Join(source, "go.sum"))
	must(t, err)
	// The same requirements, so that nothing has to be fetched.
	const path = "github.com/paddock/paddock"
	module = fmt.Appendf(bytes.Replace(module, []byte(path), []byte("example.com/program"), 1),
		"\nrequire %s v0.0.0\nreplace %[1]s => %q\n", path, source)
	for name, data := range map[string][]byte{"main.go": example, "go.mod": module, "go.sum": sums} {
		must(t, os.WriteFile(filepath.Join(dir, name), data, 0o644))
	}
	build := exec.Command("sh", "-c", "go build -o program .")
	build.Dir, build.Env = dir, slices.Concat(buildEnv, []string{"GOPROXY=off", "GOWORK=off"})
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}

	// With no PADDOCK_BIN, the binary is found beside the program.
	must(t, os.Symlink(os.Getenv("PADDOCK_BIN"), filepath.Join(dir, "paddock")))
	program := exec.Command(filepath.Join(dir, "program"), "sh", "-c", "echo $PADDOCK_SANDBOX")
	program.Env = append(os.Environ(), "PADDOCK_BIN=")
	if out, err := program.CombinedOutput(); err != nil || string(out) != "1\n" {
		t.Errorf("got %q, %v", out, err)
	}
}
