package tree

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newRoot(t testing.TB) *os.Root {
	root, err := os.OpenRoot(t.TempDir())
	must(t, err)
	t.Cleanup(func() {
		describe(t, root.Name()) // which unlocks it for removal
		must(t, root.Close())
	})
	return root
}

// describe says what a directory holds without this package's help. It leaves every directory open to its owner.
func describe(t testing.TB, top string) map[string]string {
	all, first := map[string]string{}, map[uint64]string{}
	must(t, filepath.WalkDir(top, func(path string, _ fs.DirEntry, err error) error {
		if err != nil || path == top {
			return err
		}
		info, err := os.Lstat(path)
		must(t, err)
		name, inode := path[len(top)+1:], info.Sys().(*syscall.Stat_t).Ino
		switch {
		case info.IsDir():
			all[name] = fmt.Sprint(info.Mode(), info.ModTime().UnixNano())
			return os.Chmod(path, info.Mode()|0o700)
		case info.Mode()&fs.ModeSymlink != 0:
			all[name], err = os.Readlink(path)
		case !info.Mode().IsRegular():
		case first[inode] != "":
			all[name] = "same as " + first[inode]
		case info.Size() > 1<<24:
			all[name] = "huge"
		default:
			must(t, os.Chmod(path, 0o600))
			data, readErr := os.ReadFile(path)
			first[inode], all[name] = name, fmt.Sprintf("%v %d %x", info.Mode(), info.ModTime().UnixNano(), sha256.Sum256(data))
			err = errors.Join(readErr, os.Chmod(path, info.Mode()))
		}
		return err
	}))
	return all
}

func equal(t testing.TB, from, to *os.Root) {
	t.Helper()
	want, got := describe(t, from.Name()), describe(t, to.Name())
	if !maps.Equal(want, got) {
		t.Fatalf("the copy differs:\nwant %q\ngot  %q", want, got)
	}
}

func stream(t testing.TB, from *os.Root, base *Manifest, options Options) ([]byte, *Manifest) {
	t.Helper()
	var out bytes.Buffer
	now, _, err := Write(t.Context(), &out, from, base, options)
	must(t, err)
	return out.Bytes(), now
}

func apply(t testing.TB, data []byte, to *os.Root, options Options) error {
	return Apply(t.Context(), bufio.NewReader(bytes.NewReader(data)), to, options)
}

// mirror sends the manifest through its encoding, as between two machines.
func mirror(t testing.TB, from, to *os.Root, options Options) (sent int) {
	t.Helper()
	theirs, err := Scan(t.Context(), to, options)
	must(t, err)
	var encoded bytes.Buffer
	must(t, theirs.Encode(&encoded))
	theirs, err = DecodeManifest(bufio.NewReader(&encoded), options)
	must(t, err)
	data, _ := stream(t, from, theirs, options)
	must(t, apply(t, data, to, options))
	return len(data)
}

// disturb makes random changes. Many fail, since the names are drawn blindly.
func disturb(r *rand.Rand, root *os.Root) {
	path := func() string {
		parts := make([]string, 1+r.IntN(3))
		for i := range parts {
			parts[i] = []string{"a", "b", "c d\n", "é"}[r.IntN(4)]
		}
		return filepath.Join(parts...)
	}
	for range 40 {
		switch name := path(); r.IntN(12) {
		case 0, 1:
			_ = root.MkdirAll(name, 0o755)
		case 2, 3:
			_ = root.WriteFile(name, bytes.Repeat([]byte{byte(r.IntN(3))}, []int{0, 1, 5, block, mostPiece + 7}[r.IntN(5)]), 0o644)
		case 4:
			if file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE, 0o600); err == nil {
				_, _ = file.WriteAt([]byte{byte(r.Uint32())}, r.Int64N(2*mostPiece))
				_ = file.Close()
			}
		case 5:
			_ = root.Symlink([]string{"..", "/nowhere", path()}[r.IntN(3)], name)
		case 6, 7:
			_ = root.Link(path(), name)
		case 8:
			_ = root.RemoveAll(name)
		case 9:
			_ = root.Rename(path(), name)
		case 10:
			if info, err := root.Lstat(name); err == nil && info.Mode()&fs.ModeSymlink == 0 {
				_ = root.Chmod(name, []fs.FileMode{0, 0o444, 0o555, 0o700, 0o777}[r.IntN(5)])
			}
		case 11:
			_ = root.Chtimes(name, time.Time{}, time.Unix(r.Int64N(3), 0))
		}
	}
}

func TestAnyTreeBecomesAnyOther(t *testing.T) {
	t.Parallel()
	for seed := range uint64(12) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			r, from, to := rand.New(rand.NewPCG(seed, 1)), newRoot(t), newRoot(t)
			for range 4 {
				disturb(r, from)
				disturb(r, to)
				mirror(t, from, to, Options{})
				if sent := mirror(t, from, to, Options{}); sent != len(streamMagic)+1 {
					t.Fatalf("%d bytes are sent between equal trees", sent)
				}
				equal(t, from, to)
			}
		})
	}
}

func TestAChainOfStreamsRebuildsATree(t *testing.T) {
	t.Parallel()
	for seed := range uint64(12) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			r, from, to := rand.New(rand.NewPCG(seed, 2)), newRoot(t), newRoot(t)
			var last *Manifest
			for range 6 {
				disturb(r, from)
				var data []byte
				data, last = stream(t, from, last, Options{Known: last})
				must(t, apply(t, data, to, Options{}))
			}
			equal(t, from, to)
		})
	}
}

// Modes stop only an ordinary user.
func TestAsAnOrdinaryUser(t *testing.T) {
	t.Parallel()
	if os.Geteuid() != 0 {
		return // the other tests are just that
	}
	dir, err := os.MkdirTemp("", "tree")
	must(t, err)
	defer os.RemoveAll(dir) //nolint:errcheck // it is temporary
	self, err := os.ReadFile(os.Args[0])
	must(t, errors.Join(err, os.Chmod(dir, 0o777)))
	// A fork elsewhere would hold the copy open for writing.
	syscall.ForkLock.RLock()
	err = os.WriteFile(dir+"/test", self, 0o700)
	syscall.ForkLock.RUnlock()
	must(t, errors.Join(err, os.Chmod(dir+"/test", 0o755)))
	cmd := exec.Command(dir+"/test", "-test.run=AnyOther|Chain")
	cmd.Dir, cmd.Env = dir, []string{"TMPDIR=" + dir}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
}

func TestAChangeIsSeenThoughSizeAndTimeAreKept(t *testing.T) {
	t.Parallel()
	from, to := newRoot(t), newRoot(t)
	write := func(name, text string) {
		must(t, errors.Join(from.WriteFile(name, []byte(text), 0o644), from.Chtimes(name, time.Time{}, time.Unix(5, 0))))
	}
	write("changed", "one")
	write("kept", strings.Repeat("k", 9000))
	data, last := stream(t, from, nil, Options{})
	must(t, apply(t, data, to, Options{}))
	for last.top.find("kept").stamp == (stamp{}) {
		time.Sleep(settling / 4)
		_, last = stream(t, from, last, Options{Known: last})
	}
	write("changed", "two")
	if data, _ = stream(t, from, last, Options{Known: last}); len(data) > 100 {
		t.Errorf("%d bytes are sent for a change of three", len(data))
	}
	must(t, apply(t, data, to, Options{}))

	last.top.find("kept").sum = [sha256.Size]byte{1}
	now, err := Scan(t.Context(), from, Options{Known: last})
	if must(t, err); now.top.find("kept").sum != [sha256.Size]byte{1} {
		t.Error("a file that had not been touched was read again")
	}
	equal(t, from, to)
}

func TestHolesAndLinksCostNothing(t *testing.T) {
	t.Parallel()
	from, to := newRoot(t), newRoot(t)
	file, err := from.Create("sparse")
	must(t, err)
	_, err = file.WriteAt([]byte("x"), 1<<39)
	must(t, errors.Join(err, file.Truncate(1<<40), file.Close(), from.Link("sparse", "twin"), unix.Mkfifo(from.Name()+"/pipe", 0o600)))
	if sent := mirror(t, from, to, Options{MostBytes: block}); sent > 2*block {
		t.Errorf("%d bytes are sent", sent)
	}
	file, err = to.Open("twin")
	must(t, err)
	defer file.Close()
	got := make([]byte, 3)
	_, err = file.ReadAt(got, 1<<39-1)
	if info, _ := file.Stat(); err != nil || string(got) != "\x00x\x00" || info.Size() != 1<<40 {
		t.Errorf("got %q (%v) of %d bytes", got, err, info.Size())
	}
	if _, err := to.Lstat("pipe"); err == nil {
		t.Error("a pipe was carried")
	}
}

func TestWhatIsSkippedOrTooDeepIsLeftAlone(t *testing.T) {
	t.Parallel()
	from, to := newRoot(t), newRoot(t)
	deep := strings.Repeat("d/", mostDepth)
	must(t, errors.Join(from.MkdirAll(deep+"lost", 0o700), from.WriteFile("ours", nil, 0o600), to.WriteFile("theirs", nil, 0o600)))
	var told []string
	mirror(t, from, to, Options{
		Skip:    func(path string) bool { return path == "ours" || path == "theirs" },
		LeftOut: func(path, _ string) { told = append(told, path) },
	})
	got := describe(t, to.Name())
	if got["ours"] != "" || got["theirs"] == "" || len(got) != mostDepth+1 || !slices.Equal(told, []string{deep + "lost"}) {
		t.Errorf("got %d entries, and was told of %q", len(got), told)
	}
}

func TestBounds(t *testing.T) {
	t.Parallel()
	from := newRoot(t)
	must(t, errors.Join(from.WriteFile("a", []byte("12345"), 0o600), from.WriteFile("b", []byte("12345"), 0o600)))
	data, manifest := stream(t, from, nil, Options{})
	var encoded bytes.Buffer
	must(t, manifest.Encode(&encoded))
	for _, c := range []struct {
		options Options
		want    error
	}{{Options{MostEntries: 2, MostBytes: 10}, nil}, {Options{MostEntries: 1}, ErrTooLarge}, {Options{MostBytes: 9}, ErrTooLarge}} {
		_, scanErr := Scan(t.Context(), from, c.options)
		_, decodeErr := DecodeManifest(bufio.NewReader(bytes.NewReader(encoded.Bytes())), c.options)
		for _, err := range []error{scanErr, decodeErr, apply(t, data, newRoot(t), c.options)} {
			if !errors.Is(err, c.want) {
				t.Errorf("%+v: got %v", c.options, err)
			}
		}
	}
}

func TestACutStreamFailsAndLeavesOnlyWholeFiles(t *testing.T) {
	t.Parallel()
	from := newRoot(t)
	must(t, errors.Join(from.Mkdir("d", 0o700), from.WriteFile("d/f", []byte("whole"), 0o600), from.Link("d/f", "g"), from.Symlink("g", "h")))
	data, _ := stream(t, from, nil, Options{})
	want := describe(t, from.Name())
	for n := range data {
		to := newRoot(t)
		if err := apply(t, data[:n], to, Options{}); !errors.Is(err, ErrCut) {
			t.Fatalf("after %d bytes: got %v", n, err)
		}
		for name, got := range describe(t, to.Name()) {
			if name != "d" && got != want[name] {
				t.Fatalf("after %d bytes, %q is %q", n, name, got)
			}
		}
	}
	in := bufio.NewReader(bytes.NewReader(append(data, "next"...)))
	must(t, Apply(t.Context(), in, newRoot(t), Options{}))
	if rest, _ := in.ReadString(0); rest != "next" {
		t.Errorf("%q is left after the stream", rest)
	}
}

// craft makes a stream of kinds, texts, numbers and bytes.
func craft(parts ...any) []byte {
	var out bytes.Buffer
	e := newEncoder(&out, streamMagic)
	for _, part := range parts {
		switch part := part.(type) {
		case rune:
			e.kind(kind(part))
		case string:
			e.text(part)
		case int:
			e.number(int64(part))
		case []byte:
			e.bytes(part)
		}
	}
	_ = e.finish() // a buffer does not fail
	return out.Bytes()
}

var badStreams = map[string][]byte{
	"a name that leads up":         craft('d', "..", 'x', "secret", '.', 0o700, 0),
	"a name with a slash":          craft('x', "up/secret"),
	"a hard link that leads up":    craft('h', "f", "../secret"),
	"a hard link through a link":   craft('h', "f", "up/secret"),
	"a hard link to a link":        craft('h', "f", "up"),
	"a hard link to the skipped":   craft('h', "f", "skipped"),
	"a removal of the skipped":     craft('x', "skipped"),
	"attributes through a link":    craft('a', "up", 0o777, 0),
	"a set-user-ID file":           craft('f', "f", 0, 0, 0o4755, 0),
	"a piece beyond the end":       craft('f', "f", 1, 1, block, []byte("x"), 0, 0o600, 0),
	"pieces smaller than a block":  craft('f', "f", 1<<20, 1, 0, []byte("x"), 0, 0o600, 0),
	"a step that does not exist":   craft('p', "f"),
	"directories without a bottom": craft(slices.Repeat([]any{'d', "d"}, mostDepth+1)...),
}

// contained applies a stream to a directory that has a link to its parent, and fails if anything else changes.
func contained(t *testing.T, data []byte) error {
	outer := newRoot(t)
	must(t, errors.Join(outer.WriteFile("secret", []byte("s"), 0o600), outer.Mkdir("in", 0o700), outer.Symlink("..", "in/up"), outer.WriteFile("in/skipped", nil, 0o600)))
	in, err := outer.OpenRoot("in")
	must(t, err)
	defer in.Close()
	state := func() (all []any) {
		for _, name := range []string{".", "secret", "in/skipped"} {
			var stat unix.Stat_t
			must(t, unix.Lstat(filepath.Join(outer.Name(), name), &stat))
			all = append(all, stat.Mode, stat.Nlink, stat.Size, stat.Mtim)
		}
		return all
	}
	before := state()
	err = apply(t, data, in, Options{MostEntries: 300, MostBytes: 1 << 20, Skip: func(path string) bool { return path == "skipped" }})
	if after := state(); !slices.Equal(before, after) {
		t.Fatalf("what lies outside has changed from %v to %v", before, after)
	}
	return err
}

func TestABadStreamIsRefused(t *testing.T) {
	t.Parallel()
	for name, data := range badStreams {
		if err := contained(t, data); err == nil || errors.Is(err, ErrCut) {
			t.Errorf("%s: got %v", name, err)
		}
	}
	// A link is replaced, and not followed.
	must(t, contained(t, craft('d', "up", 'f', "secret", 1, 1, 0, []byte("x"), 0, 0o600, 0, '.', 0o700, 0, 'h', "f", "up/secret")))
}

func FuzzApply(f *testing.F) {
	for _, data := range badStreams {
		f.Add(data)
	}
	f.Add(craft('d', "d", 'f', "f", 1, 1, 0, []byte("x"), 0, 0o600, 0, '.', 0, 0, 'h', "g", "d/f", 's', "d", "..", 'a', "g", 0, 0, 'x', "up"))
	f.Fuzz(func(t *testing.T, data []byte) { _ = contained(t, data) })
}

func FuzzManifest(f *testing.F) {
	from := newRoot(f)
	disturb(rand.New(rand.NewPCG(1, 3)), from)
	_, manifest := stream(f, from, nil, Options{})
	var encoded bytes.Buffer
	must(f, manifest.Encode(&encoded))
	f.Add(encoded.Bytes())
	f.Fuzz(func(t *testing.T, data []byte) {
		if base, err := DecodeManifest(bufio.NewReader(bytes.NewReader(data)), Options{}); err == nil {
			// Whatever the receiver claims, the sender's own description is the same.
			if _, now := stream(t, from, base, Options{}); now.Entries != manifest.Entries || now.Bytes != manifest.Bytes {
				t.Fatalf("got %d entries of %d bytes", now.Entries, now.Bytes)
			}
		}
	})
}
