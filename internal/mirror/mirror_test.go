package mirror

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/paddock/paddock/internal/backend"
	"github.com/paddock/paddock/internal/plan"
	"github.com/paddock/paddock/internal/tree"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// metered counts the host side's traffic, and breaks once it has read its allowance, unless that is 0.
type metered struct {
	net.Conn
	moved, allowance atomic.Int64
}

func (m *metered) Read(p []byte) (int, error) {
	n, err := m.Conn.Read(p)
	if moved, most := m.moved.Add(int64(n)), m.allowance.Load(); most > 0 && moved > most {
		return 0, io.EOF
	}
	return n, err
}

func (m *metered) Write(p []byte) (int, error) {
	m.moved.Add(int64(len(p)))
	return m.Conn.Write(p)
}

// world has the Sources in host, and their copies in pod, under the same names.
type world struct {
	*Client
	t    *testing.T
	dir  string
	conn *metered
}

func begin(t *testing.T) *world {
	t.Parallel()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	here, there := net.Pipe()
	w, served := &world{t: t, dir: dir, conn: &metered{Conn: here}}, make(chan struct{})
	go func() {
		defer close(served)
		Serve(there, func() {})
	}()
	w.Client = NewClient(w.conn, 0)
	t.Cleanup(func() {
		w.wire.close()
		<-served
	})
	return w
}

func (w *world) path(name string) string { return filepath.Join(w.dir, name) }

func (w *world) write(name, content string) {
	w.t.Helper()
	must(w.t, errors.Join(os.MkdirAll(filepath.Dir(w.path(name)), 0o755), os.WriteFile(w.path(name), []byte(content), 0o755)))
}

// want takes "" for a missing file.
func (w *world) want(name, content string) {
	w.t.Helper()
	if got, err := os.ReadFile(w.path(name)); string(got) != content || content == "" && !errors.Is(err, fs.ErrNotExist) {
		w.t.Errorf("%s holds %.40q (%v), and not %.40q", name, got, err, content)
	}
}

func (w *world) place(name, inside string, writable bool) Place {
	return Place{plan.Mount{Kind: plan.Bind, Path: inside, Source: w.path("host/" + name), Writable: writable, Private: writable, NoExec: !writable}, w.path("pod/" + name)}
}

func (w *world) fill(places ...Place) {
	w.t.Helper()
	must(w.t, w.Fill(w.t.Context(), places))
}

// cost returns the bytes that work has moved.
func (w *world) cost(work func(context.Context, ...string) error, sources ...string) int64 {
	w.t.Helper()
	before := w.conn.moved.Load()
	must(w.t, work(w.t.Context(), sources...))
	return w.conn.moved.Load() - before
}

func (w *world) stat(name string) fs.FileInfo {
	w.t.Helper()
	info, err := os.Lstat(w.path(name))
	must(w.t, err)
	return info
}

func TestChangesTravelBothWaysAndNothingElseDoes(t *testing.T) {
	w, large := begin(t), strings.Repeat("x", 1<<20)
	for _, name := range []string{"work/large", "work/gone", "given/large", "given/gone"} {
		w.write("host/"+name, large)
	}
	work, given := w.place("work", "/work", true), w.place("given", "/given", false)
	w.fill(work, given)
	if w.want("pod/work/large", large); w.stat("pod/work/large").Mode() != 0o755 || w.stat("pod/given/large").Mode() != 0o644 {
		t.Error("only the copy that may be executed keeps its mode")
	}

	w.write("pod/work/dir/new", "inside")
	w.write("pod/given/planted", "inside")
	must(t, os.Remove(w.path("pod/work/gone")))
	if first, second := w.cost(w.Pull), w.cost(w.Pull); first > 2000 || second > 400 {
		t.Errorf("the pulls have moved %d and %d bytes", first, second)
	}
	w.want("host/work/dir/new", "inside")
	w.want("host/work/gone", "")
	w.want("host/given/planted", "")

	if idle := w.cost(w.Push, given.Source, "/no/source"); idle != 0 {
		t.Errorf("a push of nothing has moved %d bytes", idle)
	}
	w.write("host/given/new", "outside")
	w.write("host/work/dir/new", "outside")
	must(t, os.Remove(w.path("host/given/gone")))
	if moved := w.cost(w.Push, given.Source, work.Source); moved > 4000 {
		t.Errorf("the push has moved %d bytes", moved)
	}
	w.want("pod/given/new", "outside")
	w.want("pod/given/gone", "")
	w.want("pod/work/dir/new", "outside")

	// Back to what the keeper has last sent, which the host no longer has.
	w.write("pod/work/dir/new", "inside")
	w.Finish()
	must(t, errors.Join(w.Lost(), w.Pull(t.Context())))
	w.want("host/work/dir/new", "inside")
}

func TestWhatIsMountedIsNeverReplaced(t *testing.T) {
	w := begin(t)
	w.write("host/upload", "uploaded")
	w.write("host/work/a/file", "beneath the mount")
	w.write("elsewhere/keep", "kept")
	must(t, os.Symlink(w.path("elsewhere"), w.path("host/work/skills")))
	mounted := map[string]fs.FileInfo{}
	for _, name := range []string{"pod/work/a/file", "pod/work/skills/one", "pod/upload", "pod/passwd"} {
		w.write(name, "")
		mounted[name] = w.stat(name)
	}
	work := w.place("work", "/work", true)
	w.fill(work, w.place("upload", "/work/a/file", false), Place{Mount: plan.Mount{Kind: plan.Tmpfs, Path: "/work/skills/one"}},
		Place{plan.Mount{Kind: plan.File, Path: "/etc/passwd", Data: []byte("agent")}, w.path("pod/passwd")})
	must(t, w.Pull(t.Context()))
	w.want("host/work/a/file", "beneath the mount")
	must(t, os.RemoveAll(w.path("host/work/a")))
	must(t, w.Push(t.Context(), work.Source))
	for name, before := range mounted {
		if !os.SameFile(before, w.stat(name)) {
			t.Errorf("%s has been replaced", name)
		}
	}
	w.want("pod/upload", "uploaded")
	w.want("pod/passwd", "agent")
	w.want("elsewhere/keep", "kept")
}

func TestAPullThatIsCutShortChangesNothing(t *testing.T) {
	w := begin(t)
	w.write("host/work/a", "before")
	w.fill(w.place("work", "/work", true))
	w.write("pod/work/a", "after")
	w.write("pod/work/b", strings.Repeat("x", 2<<20))
	w.conn.allowance.Store(1 << 20)
	if err := w.Pull(t.Context()); !errors.Is(err, backend.ErrUnreachable) {
		t.Errorf("got %v", err)
	}
	if w.Finish(); !errors.Is(w.Lost(), backend.ErrChangesLost) || !errors.Is(w.Pull(t.Context()), backend.ErrChangesLost) {
		t.Errorf("got %v", w.Lost())
	}
	w.want("host/work/a", "before")
	if entries, _ := os.ReadDir(w.path("host")); len(entries) != 1 {
		t.Errorf("the pull has left %v", entries)
	}
}

func TestAFailureOnEitherSideLeavesBothInStep(t *testing.T) {
	w := begin(t)
	w.write("host/work/a", "a")
	w.write("host/home/a", "a")
	work := w.place("work", "/work", true)
	w.fill(work, w.place("home", "/home", true))
	w.write("pod/home/b", "b")
	must(t, os.Rename(w.path("pod/work"), w.path("pod/aside")))
	w.write("pod/work", "in the way")
	if err := w.Pull(t.Context()); err == nil || !strings.Contains(err.Error(), "/work") {
		t.Errorf("got %v", err)
	}
	w.want("host/home/b", "b")

	w.write("host/work/a", "changed")
	if err := w.Push(t.Context(), work.Source); err == nil {
		t.Error("the push has worked")
	}
	must(t, errors.Join(os.Remove(w.path("pod/work")), os.Rename(w.path("pod/aside"), w.path("pod/work"))))
	if err := w.Pull(t.Context()); err == nil {
		t.Error("a pull has undone a change that was not pushed")
	}
	must(t, errors.Join(w.Push(t.Context(), work.Source), w.Pull(t.Context())))
	w.want("pod/work/a", "changed")

	w.copies[0].size = -1 << 30 // so that the bound is small
	w.limit.Store(4096)
	w.write("pod/work/large", strings.Repeat("x", 8192))
	if err := w.Pull(t.Context()); !errors.Is(err, tree.ErrTooLarge) {
		t.Errorf("got %v", err)
	}
	w.want("host/work/large", "")
}

func TestWhatCannotBeCopiedIsToldOf(t *testing.T) {
	w := begin(t)
	w.write("host/work/a", "before")
	w.fill(w.place("work", "/work", true))
	w.write("pod/work/"+strings.Repeat("d/", 300)+"deep", "deep")
	w.write("pod/work/z", "after")
	if err := w.Pull(t.Context()); !errors.Is(err, backend.ErrLeftOut) || !strings.Contains(err.Error(), "too long") {
		t.Errorf("got %v", err)
	}
	w.want("host/work/z", "after")
	must(t, errors.Join(os.RemoveAll(w.path("pod/work/d")), w.Pull(t.Context())))
}

func TestASourceThatHasBecomeALinkIsRefused(t *testing.T) {
	w := begin(t)
	w.write("private/key", "secret")
	w.write("host/other", "")
	must(t, os.Symlink(w.path("private"), w.path("host/work")))
	if err := w.Fill(t.Context(), []Place{w.place("work", "/work", true)}); err == nil || !strings.Contains(err.Error(), "symbolic link") {
		t.Errorf("got %v", err)
	}
	w.want("pod/work/key", "")
}

func TestTheDiskWatchSeesTheCopiesAndWhatIsUnlinked(t *testing.T) {
	for name, unlinked := range map[string]uint64{"files": 0, "unlinked": 8 << 20} {
		t.Run(name, func(t *testing.T) {
			w := begin(t)
			w.write("host/work/a", "a")
			work := w.place("work", "/work", true)
			w.fill(work)
			if unlinked == 0 {
				w.write("pod/work/large", strings.Repeat("x", 8<<20))
			}
			used, err := w.WatchDisk(t.Context(), backend.DiskWatch{
				Sources: []string{work.Source}, Limit: 4 << 20, Unlinked: func() uint64 { return unlinked },
				Pause: func() func() { return func() {} }, StartedOver: func(uint64) {},
			})
			if used < 8<<20 || err != nil {
				t.Errorf("got %d, %v", used, err)
			}
		})
	}
}

func TestAnAnswerThatMakesNoSenseIsRefused(t *testing.T) {
	for name, answer := range map[string]string{
		"no stream": "d\x00\x00\x00\x02..e\x00\x00\x00\x00", "too long": "d\x7f\x00\x00\x00", "no kind": "?\x00\x00\x00\x00",
		"a bad notice": "n\x00\x00\x00\x01{", "a terminal's codes": "e\x00\x00\x00\x04\x1b[2J",
	} {
		here, there := net.Pipe()
		go func() { _, _ = io.Copy(io.Discard, there) }()
		go func() { _, _ = there.Write([]byte(answer)) }()
		c := NewClient(here, 0)
		c.copies = []*copied{{Place: Place{Mount: plan.Mount{Source: t.TempDir(), Writable: true}}, pushed: true}}
		if err := c.Pull(t.Context()); err == nil || strings.ContainsRune(err.Error(), '\x1b') {
			t.Errorf("%s: %q", name, err)
		}
		c.wire.close()
	}
}
