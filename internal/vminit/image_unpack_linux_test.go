package vminit

import (
	"archive/tar"
	"bytes"
	"encoding/binary"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// layersOf reads each entry as "dir/", "link -> target", "link => target" or "file".
// A file holds the number of its layer.
func layersOf(t *testing.T, layers ...[]any) *bytes.Reader {
	var all []byte
	for i, entries := range layers {
		var layer bytes.Buffer
		w := tar.NewWriter(&layer)
		for _, entry := range entries {
			header, ok := entry.(tar.Header)
			if !ok {
				header = tar.Header{Name: entry.(string), Mode: 0o755, Typeflag: tar.TypeReg}
				if strings.HasSuffix(header.Name, "/") {
					header.Typeflag = tar.TypeDir
				}
				for arrow, kind := range map[string]byte{" -> ": tar.TypeSymlink, " => ": tar.TypeLink} {
					if name, target, ok := strings.Cut(header.Name, arrow); ok {
						header.Name, header.Linkname, header.Typeflag = name, target, kind
					}
				}
			}
			if header.Typeflag == tar.TypeReg {
				header.Size = 1
			}
			if err := w.WriteHeader(&header); err != nil {
				t.Fatal(err)
			}
			_, _ = w.Write([]byte{'1' + byte(i)}[:header.Size])
		}
		_ = w.Close()
		all = append(binary.BigEndian.AppendUint64(all, uint64(layer.Len())), layer.Bytes()...)
	}
	return bytes.NewReader(append(all, make([]byte, 8)...))
}

// asRoot reports whether the test may go on. If not, it has run in a user namespace.
func asRoot(t *testing.T) bool {
	if os.Getuid() == 0 {
		return true
	}
	cmd := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
	return false
}

func TestLayersAddUp(t *testing.T) {
	if !asRoot(t) {
		return
	}
	for name, c := range map[string]struct {
		lower, upper []any
		want         string
	}{
		"whiteouts":                {[]any{"a", "b", "d/x"}, []any{".wh.a", ".wh.d", "e/.wh.absent"}, "b:1"},
		"a whiteout after its own": {[]any{"d/x"}, []any{"d/y", ".wh.d"}, "d/ d/y:2"},
		"opaque, in any order":     {[]any{"d/x", "d/s/x", "k"}, []any{"d/s/y", "d/.wh..wh..opq", "d/z"}, "d/ d/s/ d/s/y:2 d/z:2 k:1"},
		"opaque over a link":       {[]any{"t/x", "d -> t"}, []any{"d/", "d/.wh..wh..opq"}, "d/ t/ t/x:1"},
		"kinds change":             {[]any{"a/x", "b", "c -> b", "m/x"}, []any{"a", "b/", "c", "m/"}, "a:2 b/ c:2 m/ m/x:1"},
		"through a link":           {[]any{"usr/bin/", "bin -> /usr/bin"}, []any{"bin/x"}, "bin@ usr/ usr/bin/ usr/bin/x:2"},
		"hard links":               {[]any{"a", "b => a"}, []any{"c => /b", "a", "c => c"}, "a:2 b:1 c:1"},
		"the root is the top":      {[]any{"up -> ../.."}, []any{"../a", "up/b", "/c"}, "a:2 b:2 c:2 up@"},
	} {
		root := t.TempDir()
		if err := unpackLayers(layersOf(t, c.lower, c.upper), root); err != nil {
			t.Errorf("%s: %v", name, err)
		}
		var got []string
		_ = fs.WalkDir(os.DirFS(root), ".", func(path string, entry fs.DirEntry, _ error) error {
			switch entry.Type() {
			case fs.ModeDir:
				got = append(got, path+"/")
			case fs.ModeSymlink:
				got = append(got, path+"@")
			default:
				content, _ := os.ReadFile(filepath.Join(root, path))
				got = append(got, path+":"+string(content))
			}
			return nil
		})
		if got := strings.Join(got[1:], " "); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
	for _, bad := range []string{"d/.wh...", ".wh.", "a => absent", ". -> x"} {
		if err := unpackLayers(layersOf(t, []any{bad}), t.TempDir()); err == nil {
			t.Errorf("%q was accepted", bad)
		}
	}
}

func TestLayersKeepModesAndTimes(t *testing.T) {
	if !asRoot(t) {
		return
	}
	root, then := t.TempDir(), time.Unix(1e9, 0)
	err := unpackLayers(layersOf(t, []any{
		tar.Header{Name: "d/", Typeflag: tar.TypeDir, Mode: 0o1777, ModTime: then},
		tar.Header{Name: "d/f", Typeflag: tar.TypeReg, Mode: 0o4711, ModTime: then, PAXRecords: map[string]string{"SCHILY.xattr.com.apple.x": "1"}},
		tar.Header{Name: "d/p", Typeflag: tar.TypeFifo, Mode: 0o640, ModTime: then},
	}), root)
	if err != nil {
		t.Fatal(err)
	}
	for path, mode := range map[string]string{"d": "41777", "d/f": "104711", "d/p": "10640"} {
		var stat unix.Stat_t
		if err := unix.Lstat(filepath.Join(root, path), &stat); err != nil || fmt.Sprintf("%o", stat.Mode) != mode || stat.Mtim.Sec != then.Unix() {
			t.Errorf("%s: mode %o, time %d (%v)", path, stat.Mode, stat.Mtim.Sec, err)
		}
	}
}
