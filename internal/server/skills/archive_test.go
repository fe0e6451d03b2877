package skills

import (
	"archive/zip"
	"bytes"
	"compress/flate"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"testing"
)

const front = "---\nname: greet\ndescription: >\n  Says\n  hello.\nlicense: MIT\n---\nbody"

func TestPackTakesOnlySoundSkills(t *testing.T) {
	// files takes names and contents in turn.
	files := func(pairs ...string) func(*zip.Writer) {
		return func(archive *zip.Writer) {
			for i := 0; i < len(pairs); i += 2 {
				to, _ := archive.Create(pairs[i])
				_, _ = io.WriteString(to, pairs[i+1])
			}
		}
	}
	beside := func(header zip.FileHeader, mode fs.FileMode, raw []byte) func(*zip.Writer) {
		return func(archive *zip.Writer) {
			files("s/SKILL.md", front)(archive)
			header.SetMode(mode)
			to, _ := archive.CreateRaw(&header)
			_, _ = to.Write(raw)
		}
	}
	many := func(count int) func(*zip.Writer) {
		return func(archive *zip.Writer) {
			for i := range count {
				_, _ = archive.CreateHeader(&zip.FileHeader{Name: fmt.Sprint("s/", i)})
			}
		}
	}
	var zeros bytes.Buffer
	squeeze, _ := flate.NewWriter(&zeros, 1)
	_, _ = squeeze.Write(make([]byte, 1<<20))
	_ = squeeze.Close()
	for i, c := range []struct {
		fill func(*zip.Writer)
		want string
	}{
		{files("s/", "", "s/SKILL.md", front, "s/scripts/a", "", "__MACOSX/s/._a", ""), "{greet Says hello.} <nil>"},
		{files("SKILL.md", "\uFEFF"+strings.ReplaceAll(front, "\n", "\r\n")), "{greet Says hello.} <nil>"},
		{files("by-dir/SKILL.md", "---\ndescription: d\n---"), "{by-dir d} <nil>"},
		{files("s/SKILL.md", "no front matter"), "front matter"},
		{files("s/SKILL.md", "---\nname: [\n---\n"), "cannot be read"},
		{files("s/SKILL.md", "---\nname: ../up\ndescription: d\n---\n"), "lower-case"},
		{files("s/SKILL.md", "---\nname: a\n---\n"), "description"},
		{files("s/README.md", front), "SKILL.md at its root"},
		{files("s/SKILL.md", front, "t/a", ""), "one top-level directory"},
		{files("s/SKILL.md", front, "s/../../a", ""), "relative path"},
		{files("s/SKILL.md", front, "/s/a", ""), "relative path"},
		{files("s/SKILL.md", front, `s/..\a`, ""), "relative path"},
		{files("s/SKILL.md", front, "s/SKILL.md", front), "twice"},
		{files("s/SKILL.md", front, "s/a", "", "s/a/b", ""), "both a file and a directory"},
		{beside(zip.FileHeader{Name: "s/link"}, fs.ModeSymlink, nil), "is a link"},
		{beside(zip.FileHeader{Name: "s/large", UncompressedSize64: 1 << 63}, 0o644, nil), "when unpacked"},
		{beside(zip.FileHeader{Name: "s/lies", Method: zip.Deflate, UncompressedSize64: 9, CompressedSize64: uint64(zeros.Len())}, 0o644, zeros.Bytes()), "cannot be unpacked"},
		{many(MostFiles + 1), "at most 1000 files"},
		{many(50_000), "too many entries"},
	} {
		var upload bytes.Buffer
		archive := zip.NewWriter(&upload)
		c.fill(archive)
		_ = archive.Close()
		if got := fmt.Sprint(Pack(io.Discard, bytes.NewReader(upload.Bytes()), int64(upload.Len()))); !strings.Contains(got, c.want) {
			t.Errorf("case %d: got %s, want %q", i, got, c.want)
		}
	}
}
