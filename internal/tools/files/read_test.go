package files

import (
	"bytes"
	"encoding/json"
	"os"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"unicode/utf8"

	"github.com/paddock/paddock/internal/tools/spec"
)

func TestMainAnswersOneRequest(t *testing.T) {
	t.Chdir(newTree(t, "a", "one\n").dir)
	var out bytes.Buffer
	var reply Reply
	must(t, Main(strings.NewReader(`{"Tool":"read","Args":{"file_path":"a"}}`), &out))
	if must(t, json.Unmarshal(out.Bytes(), &reply)); reply.State != spec.Success || reply.Text != "     1\tone" {
		t.Errorf("got %+v", reply)
	}
	if Main(strings.NewReader("{"), &out) == nil {
		t.Error("half a request was taken")
	}
}

func TestArgumentsAreStrict(t *testing.T) {
	w := newTree(t, "a", "x")
	w.says("read", args{"File_Path": "a"}, spec.Rejected, `unknown argument "File_Path"`)
	w.says("write", args{"file_path": "a"}, spec.Rejected, `missing argument "content"`)
	w.says("read", args{"file_path": "a", "limit": "three"}, spec.Rejected, `"limit" must be a whole number`)
	w.says("read", args{"file_path": "a", "offset": 1.5}, spec.Rejected, `"offset"`)
	w.says("read", args{"file_path": "a\x00"}, spec.Rejected, "NUL")
	w.says("grep", args{"pattern": "x", "output_mode": "all"}, spec.Rejected, "one of content")
	w.says("grep", args{"pattern": "("}, spec.Rejected, "missing closing )")
	w.says("grep", args{"pattern": `a\nb`}, spec.Rejected, "newline")
	w.says("glob", args{"pattern": "["}, spec.Rejected, "not a valid glob")
	w.says("cat", nil, spec.Rejected, `"cat"`)
	w.gives("read", args{"file_path": "a", "limit": nil}, "     1\tx")
	for _, tool := range Tools() {
		if s := string(tool.Schema); !strings.Contains(s, `"additionalProperties":false`) || !strings.Contains(s, "max_output_chars") {
			t.Errorf("%s has the schema %s", tool.Name, s)
		}
	}
}

func TestRead(t *testing.T) {
	const png = "\x89PNG\r\n\x1a\n\x00"
	w := newTree(t, "a", bom+"one\r\ntwo\n\nfour", "empty", "", "latin", "caf\xe9\n", "wide", "\xff\xfea\x00", "elf", "\x7fELF\x00",
		"picture", png, "poster", png+strings.Repeat("x", mostImage), "d/x", "")
	t.Setenv("HOME", w.dir)
	w.gives("read", args{"file_path": "~/a"}, "     1\tone\n     2\ttwo\n     3\t\n     4\tfour")
	if r := w.gives("read", args{"file_path": "a", "offset": 2, "limit": 1}, "     2\ttwo\n[more lines follow; continue with offset=3]"); r.NextOffset != 3 {
		t.Errorf("got %+v", r)
	}
	w.gives("read", args{"file_path": "a", "offset": 4, "limit": 1}, "     4\tfour")
	w.says("read", args{"file_path": "a", "offset": 5}, spec.Error, "which has 4 lines")
	w.gives("read", args{"file_path": "empty"}, "empty is empty")
	w.says("read", args{"file_path": "latin"}, spec.Success, "caf\uFFFD\n[bytes that are not UTF-8")
	if r := w.call("read", args{"file_path": "picture"}); r.Image == nil || r.Image.MediaType != "image/png" || string(r.Image.Data) != png {
		t.Errorf("got %+v", r)
	}
	must(t, syscall.Mkfifo(w.path("pipe"), 0o644))
	must(t, os.Symlink("loop", w.path("loop")))
	for name, why := range map[string]string{
		"wide": "UTF-16", "elf": "binary", "poster": "smaller copy", "d": "directory", "pipe": "named pipe", "/dev/zero": "device", "loop": "symbolic links",
	} {
		w.says("read", args{"file_path": name}, spec.Error, why)
	}
	w.says("write", args{"file_path": "pipe", "content": ""}, spec.Error, "named pipe")
	w.says("grep", args{"path": "pipe", "pattern": "x"}, spec.Error, "named pipe")
	if r := w.call("read", args{"file_path": "d/no"}); r.Refused == nil || *r.Refused != (Refusal{Path: w.path("d/no"), Missing: true}) {
		t.Errorf("got %+v", r)
	}
}

func TestHiddenPathsAreRefusedAndLeftOut(t *testing.T) {
	w := newTree(t, ".env", "key", "vault/a", "key", "vaulted", "key")
	must(t, os.Symlink("vault", w.path("link")))
	w.gives("grep", args{"pattern": "key", "output_mode": modeFiles}, ".env\nvaulted\nvault/a")
	w.hidden = []string{w.path(".env"), w.path("vault")}
	w.gives("grep", args{"pattern": "key", "output_mode": modeFiles}, "vaulted")
	w.gives("ls", nil, "link -> vault\nvaulted")
	w.says("read", args{"file_path": ".env"}, spec.Rejected, "hidden")
	if r := w.call("write", args{"file_path": "link/a", "content": ""}); r.Refused == nil || *r.Refused != (Refusal{Path: w.path("vault/a"), Write: true}) {
		t.Errorf("got %+v", r)
	}
	w.holds("vault/a", "key")
}

func TestHugeContentTakesLittleMemory(t *testing.T) {
	w := newTree(t, "line", strings.Repeat("é", 16<<20)+"needle\r\nlast\n", "many", strings.Repeat("needle\n", 1_000_000))
	for _, c := range []struct {
		tool string
		args args
		want string
	}{
		{"read", args{"file_path": "line"}, "é… [16775222 more characters]\n     2\tlast"},
		{"read", args{"file_path": "many", "offset": 999_999}, "1000000\tneedle"},
		{"read", args{"file_path": "many"}, "continue with offset="},
		{"grep", args{"pattern": "needle"}, "éneedle… ["},
		{"grep", args{"pattern": "needle", "offset": 1_000_000}, "many:1000000:needle"},
		{"grep", args{"pattern": "needle", "output_mode": modeCount}, "line:1\nmany:1000000"},
	} {
		var before, after runtime.MemStats
		c.args["max_output_chars"] = 3000
		runtime.ReadMemStats(&before)
		reply := w.says(c.tool, c.args, spec.Success, c.want)
		runtime.ReadMemStats(&after)
		if used, size := after.TotalAlloc-before.TotalAlloc, utf8.RuneCountInString(reply.Text); used > 6<<20 || size > 3000 {
			t.Errorf("%s %v took %d bytes, and gave %d characters", c.tool, c.args, used, size)
		}
	}
}
