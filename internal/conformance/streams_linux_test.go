package conformance

import (
	"bytes"
	"io"
	"math/rand/v2"
	"os"
	"testing"

	"golang.org/x/sys/unix"
)

func TestPipesStayPipesAndApart(t *testing.T) {
	w := newWorld(t, anyShare, sharesPod)
	p := w.start(`[ -p /dev/stdin ] && [ -p /dev/stdout ] && [ -p /dev/stderr ] || exit 9
		read line; echo "out $line" > /dev/stdout; echo "err $line" > /dev/stderr`)
	r := p.send("x\n").wait().ok().prints("out x\n")
	r.check(r.stderr == "err x\n", "want only its own line on standard error")
}

func TestBinaryDataPassesThrough(t *testing.T) {
	w := newWorld(t, anyShare)
	data := make([]byte, 5<<20)
	_, _ = rand.NewChaCha8([32]byte{1}).Read(data)
	cmd := w.sandboxed("--", "cat")
	cmd.Stdin = bytes.NewReader(data)
	r := w.finish(cmd).ok()
	r.check(r.stdout == string(data), "want the same bytes through pipes")

	w.write("~/in", string(data))
	w.host("paddock run -- cat < ~/in > ~/out; cmp ~/in ~/out; mkfifo ~/f; cat ~/in > ~/f & paddock run -- cat < ~/f | cmp - ~/in")
}

func TestReaderThatStopsEarly(t *testing.T) {
	w := newWorld(t, detail)
	w.hostStatus("{ paddock run -- yes || echo $? > ~/status; } | head -1").ok().prints("y\n").silent()
	w.holds("~/status", "141\n")
	w.hostStatus("yes | paddock run -- head -1").ok().prints("y\n")
}

func TestRedirectedFiles(t *testing.T) {
	w := newWorld(t, detail)
	w.host(`echo before > ~/log; paddock run -- sh -c 'for i in 1 2; do echo out; echo err >&2; done' >> ~/log 2>&1`)
	w.holds("~/log", "before\nout\nerr\nout\nerr\n")

	// What one command leaves unread is there for the next.
	w.write("~/lines", "one\ntwo\nthree\n")
	w.hostStatus(`{ paddock run -- sh -c 'read line; echo got $line'; paddock run -- true; cat; } < ~/lines`).
		ok().prints("got one\ntwo\nthree\n")
	w.hostStatus("paddock run -- cat < /dev/null; paddock run -- cat <&-").ok().prints("")
}

func TestLostOutputIsReported(t *testing.T) {
	w := newWorld(t, detail)
	w.hostStatus("paddock run -- echo hello > /dev/full").exits(125).says("output was lost", "no space")
}

func TestStreamsGiveNoHoldOnHostFiles(t *testing.T) {
	w := newWorld(t, detail)
	w.write("~/input", "original\n")
	const overwrite = `sh -c 'cat; echo changed > /proc/self/fd/0; chmod 600 /proc/self/fd/0' < ~/input`
	w.hostStatus("paddock run -- " + overwrite).shows("original")
	w.holds("~/input", "original\n")
	w.hostStatus("stat -c %a ~/input").prints("644\n")
	w.host(overwrite)
	w.holds("~/input", "changed\n")

	w.hostStatus("paddock run -- ls /dev/stdin/ < ~").exits(125).says("is a directory")
}

func TestInheritedDescriptorsAreClosed(t *testing.T) {
	w := newWorld(t, detail)
	w.write("~/secret", "the secret\n")
	const read = `sh -c 'for fd in 3 4 5 6 7 8 9; do cat /proc/self/fd/$fd; done; ls /proc/$$/fd' 3<~/secret 7<~/secret`
	w.hostStatus(read).shows("the secret")
	w.hostStatus("paddock run -- " + read).ok().prints("0\n1\n2\n")
}

// Node gives its children sockets where other programs give pipes.
func TestSocketsAsStreams(t *testing.T) {
	w := newWorld(t, detail)
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	must(t, err)
	ours, theirs := os.NewFile(uintptr(fds[0]), "ours"), os.NewFile(uintptr(fds[1]), "theirs")
	defer ours.Close()
	cmd := w.sandboxed("--", "sh", "-c", "[ ! -S /dev/stdin ] && tr a-z A-Z")
	cmd.Stdin, cmd.Stdout = theirs, theirs
	p := w.launch(cmd)
	must(t, theirs.Close())
	_, err = ours.WriteString("hello\n")
	must(t, err)
	must(t, unix.Shutdown(fds[0], unix.SHUT_WR))
	got, err := io.ReadAll(ours)
	must(t, err)
	p.wait().ok().check(string(got) == "HELLO\n", "got %q back", got)
}
