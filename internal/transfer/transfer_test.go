package transfer

import (
	"archive/tar"
	"bytes"
	"os"
	"path/filepath"
	"testing"
)

// unpackBeside unpacks into dir/to/new, and returns what dir then holds.
func unpackBeside(t *testing.T, stream []byte) (paths []string, err error) {
	t.Helper()
	dir := t.TempDir()
	if err := os.Mkdir(dir+"/to", 0o755); err != nil {
		t.Fatal(err)
	}
	place, err := Locate(dir+"/to", "new", nil)
	if err != nil {
		t.Fatal(err)
	}
	defer place.Dir.Close()
	err = Unpack(bytes.NewReader(stream), place, true)
	for _, pattern := range []string{"/*", "/to/*"} {
		found, _ := filepath.Glob(dir + pattern)
		for _, path := range found {
			paths = append(paths, path[len(dir):])
		}
	}
	return paths, err
}

func stream(entries ...tar.Header) []byte {
	var data bytes.Buffer
	out := tar.NewWriter(&data)
	for _, header := range append(entries, tar.Header{Name: end}) {
		_ = out.WriteHeader(&header)
	}
	return data.Bytes()
}

var topDir = tar.Header{Name: top, Typeflag: tar.TypeDir}

func TestStreamCannotWriteOutsideItsPlace(t *testing.T) {
	for name, entries := range map[string][]tar.Header{
		"parent":         {topDir, {Name: "top/../../x"}},
		"absolute":       {{Name: "/x"}},
		"another name":   {{Name: "x"}},
		"through a link": {topDir, {Name: "top/l", Typeflag: tar.TypeSymlink, Linkname: "../.."}, {Name: "top/l/x"}},
		"over a link":    {topDir, {Name: "top/l", Typeflag: tar.TypeSymlink, Linkname: "../../x"}, {Name: "top/l"}},
		"hard link":      {topDir, {Name: "top/l", Typeflag: tar.TypeLink, Linkname: "/etc/passwd"}},
		"pipe":           {{Name: top, Typeflag: tar.TypeFifo}},
		"nothing":        {},
	} {
		if paths, err := unpackBeside(t, stream(entries...)); err == nil || len(paths) != 1 {
			t.Errorf("%s: left %v (%v)", name, paths, err)
		}
	}
	if paths, err := unpackBeside(t, stream(topDir, tar.Header{Name: "top/x"})); err != nil || len(paths) != 2 {
		t.Errorf("a sound stream left %v (%v)", paths, err)
	}
}

func TestCutStreamLeavesNothing(t *testing.T) {
	whole := stream(topDir, tar.Header{Name: "top/x"})
	for size := 0; size < len(whole); size += 256 {
		if paths, err := unpackBeside(t, whole[:size]); err == nil || len(paths) != 1 {
			t.Errorf("%d bytes left %v (%v)", size, paths, err)
		}
	}
}

func FuzzUnpack(f *testing.F) {
	f.Add(stream(topDir, tar.Header{Name: "top/l", Typeflag: tar.TypeSymlink, Linkname: ".."}, tar.Header{Name: "top/x"}))
	f.Fuzz(func(t *testing.T, data []byte) {
		paths, err := unpackBeside(t, data)
		if whole := len(paths) == 2 && paths[1] == "/to/new"; whole != (err == nil) || len(paths) > 2 {
			t.Errorf("left %v (%v)", paths, err)
		}
	})
}
