package conformance

import (
	"encoding/json"
	"testing"
)

func TestFileToolsCreateNoGuardedPath(t *testing.T) {
	w := newWorld(t, detail)
	f := startFileTools(w)
	for _, name := range []string{".mcp.json", "paddock.toml", ".envrc", ".claude/hooks/start"} {
		result, err := f.box.Call(t.Context(), "write", map[string]string{"file_path": name, "content": "{}"})
		if err != nil || result.State != "rejected" || len(result.Denials) != 1 || w.exists(name) {
			t.Errorf("write %s: %+v (%v)", name, result, err)
		}
	}
	f.says("success", "write", "file_path", ".claude/notes", "content", "")
}

func TestFileToolsCreateAnUnprotectedPath(t *testing.T) {
	w := newWorld(t, detail)
	startFileTools(w, "files.unprotect", ".mcp.json").says("success", "write", "file_path", ".mcp.json", "content", "{}")
}

func TestFileToolsKnowOfLaterMasks(t *testing.T) {
	w := newWorld(t, detail).except("an engine cannot mask a file later, so the sandbox is stopped", "container")
	f := startFileTools(w)
	f.says("success", "write", "file_path", ".env.test", "content", "KEY=1")
	f.says("rejected: .env.test is hidden", "read", "file_path", ".env.test")
	w.write("plain", "KEY=1")
	w.write(".env.prod", "KEY=1")
	f.says("rejected: .env.prod is hidden", "read", "file_path", ".env.prod")
	if got := f.call("ls"); got != "success: plain" {
		t.Errorf("ls gives %q", got)
	}
}

func TestFileToolsDenyNoMissingPrivateFile(t *testing.T) {
	w := newWorld(t, detail)
	w.write("~/present", "the host's")
	f := startFileTools(w)
	for _, name := range []string{"/tmp/typo.txt", "~/present", "~/absent"} {
		f.says("error: cannot read", "read", "file_path", name)
		f.says("if you mean a file of the host's", "read", "file_path", name)
	}
	f.says("rejected", "read", "file_path", "/srv/typo.txt")
}

func TestFileToolsTakeWholeNumbersInAnyForm(t *testing.T) {
	w := newWorld(t, hostSide)
	w.write("plain", "a\n")
	f := startFileTools(w)
	for _, name := range []string{"limit", "max_output_chars"} {
		for number, want := range map[string]string{`50.0`: "success", `"50"`: "success", `"5.5"`: "rejected", `"0"`: "rejected"} {
			result, err := f.box.Call(t.Context(), "read", map[string]any{"file_path": "plain", name: json.RawMessage(number)})
			if err != nil || string(result.State) != want {
				t.Errorf("%s of %s: %+v (%v)", name, number, result, err)
			}
		}
	}
}
