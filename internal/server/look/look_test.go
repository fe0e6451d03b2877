package look

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/paddock/paddock/internal/seeded"
	"github.com/paddock/paddock/internal/server/wire"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func shell(t *testing.T, dir, script string) {
	t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
}

// changed returns a workspace that one script has filled before its baseline, and another has changed.
func changed(t *testing.T, before, after string) Tree {
	t.Helper()
	t.Parallel()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	p := Place{At: "/workspace", Source: dir + "/top", Baseline: dir + "/baseline.zip"}
	shell(t, dir, "mkdir top outside; echo private >outside/file; cd top; "+before)
	must(t, Record(t.Context(), p.Source, p.Baseline))
	shell(t, p.Source, after)
	return Tree{p}
}

func wantChanges(t *testing.T, tree Tree, want string) {
	t.Helper()
	changes, err := tree.Changes(t.Context())
	must(t, err)
	var got []string
	for _, c := range changes.Data {
		line := c.Status + " " + strings.TrimPrefix(c.Path, "/workspace/") + " " + c.NoDiff
		if c.LinesAdded != nil {
			line += fmt.Sprintf("+%d -%d", *c.LinesAdded, *c.LinesRemoved)
		}
		got = append(got, strings.TrimSpace(line))
	}
	for _, gap := range changes.Gaps {
		got = append(got, fmt.Sprintf("gap %.20s %s", gap.Path, gap.Reason))
	}
	if got := strings.Join(got, ", "); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func wantRefusal(t *testing.T, err error, text string) {
	t.Helper()
	if _, worded := err.(*wire.Error); !worded || !strings.Contains(err.Error(), text) { //nolint:errorlint // it must not be wrapped
		t.Errorf("got %v, want a refusal with %q", err, text)
	}
}

func TestEveryKindOfChangeIsFound(t *testing.T) {
	tree := changed(t,
		`mkdir .git dir was-dir; for f in edited gone kept mode sly to-dir to-link touched dir/gone was-dir/f; do echo one >$f; done
		printf 'a\0' >binary; ln -s kept link; truncate -s 2M large large-touched`,
		`echo two >>edited; rm -r gone dir was-dir to-dir; touch touched large-touched .git/index was-dir; chmod +x mode; mkdir to-dir; echo x >to-dir/f
		touch -r sly ../time; echo two >sly; touch -r ../time sly
		ln -sf ../outside/file to-link; ln -sf edited link; printf 'b\0' >binary; echo x >>large; mkfifo pipe; truncate -s 100G sparse; echo -- -- >new`)
	wantChanges(t, tree, "modified binary binary, removed dir/gone +0 -1, modified edited +1 -0, removed gone +0 -1, modified large too_large, modified link +1 -1, "+
		"modified mode +0 -0, added new +1 -0, added pipe not_a_file, modified sly +1 -1, added sparse too_large, removed to-dir +0 -1, added to-dir/f +1 -0, "+
		"modified to-link +1 -1, added was-dir +0 -0, removed was-dir/f +0 -1")
	for name, want := range map[string]string{
		"edited": "modified @@ -1,1 +1,2 @@\n one\n+two\n", "dir/gone": "removed @@ -1,1 +0,0 @@\n-one\n", "kept": "unchanged ",
		"to-link": "modified @@ -1,1 +1,1 @@\n-one\n+../outside/file\n\\ No newline at end of file\n", "pipe": "added ",
	} {
		got, err := tree.Diff("/workspace/" + name)
		if must(t, err); got.Status+" "+got.Diff != want {
			t.Errorf("%s: got %s %q, want %q", name, got.Status, got.Diff, want)
		}
	}
	_, err := tree.Diff("/workspace/.git/index")
	wantRefusal(t, err, "has not been kept")
}

func TestACopyOfTheFilesHasNotChanged(t *testing.T) {
	wantChanges(t, changed(t, `echo a >a; printf 'b\0' >b; ln -s a c; truncate -s 2M d`, `cd ..; mv top old; cp -a old top`), "")
}

func TestALaterBaselineIsRefused(t *testing.T) {
	tree := changed(t, "echo a >file", "echo b >file")
	_, err := tree.Diff("/workspace/file")
	must(t, err)
	data, err := os.ReadFile(tree[0].Baseline)
	must(t, err)
	must(t, os.WriteFile(tree[0].Baseline, []byte(strings.Replace(string(data), baselineFormat, "paddock baseline 2", 1)), 0o600))
	_, err = tree.Diff("/workspace/file")
	wantRefusal(t, err, "upgrade paddockd")
}

func TestIgnoringHidesNothingWithoutATrace(t *testing.T) {
	wantChanges(t, changed(t, `mkdir build; echo a >build/tracked`,
		`printf 'build/\n*.log\n' >.gitignore; mkdir -p node_modules/a inner/.git; mkfifo inner/.gitignore; touch node_modules/a/b x.log build/new; echo b >build/tracked`),
		"added .gitignore +2 -0, ignored build/new, modified build/tracked +1 -1, ignored inner/.git, added inner/.gitignore not_a_file, ignored node_modules, ignored x.log")
}

func TestWhatCannotBeComparedIsAGapAndNotARemoval(t *testing.T) {
	tree := changed(t, `mkdir shut; touch shut/file`, `mkdir -p $(printf 'd/%.0s' $(seq 70))`)
	wantChanges(t, tree, "gap /workspace/d/d/d/d/d too_large")
	if shut := tree[0].Source + "/shut"; os.Getuid() != 0 {
		must(t, os.Chmod(shut, 0))
		wantChanges(t, tree, "gap /workspace/shut unreadable, gap /workspace/d/d/d/d/d too_large")
		_, _, _, err := tree.List("/workspace/shut", 0, 10)
		wantRefusal(t, err, "permissions")
		must(t, os.Chmod(shut, 0o700))
	}
	late, cancel := context.WithCancel(t.Context())
	cancel()
	if changes, _ := tree.Changes(late); changes.Total != 0 || len(changes.Gaps) != 1 {
		t.Errorf("with no time left, got %+v", changes)
	}
	must(t, os.Remove(tree[0].Baseline))
	wantChanges(t, tree, "gap /workspace no_baseline")
}

func TestAFloodOfFilesIsBounded(t *testing.T) {
	tree := changed(t, `echo a >z`, `echo b >z; seq 10050 | xargs touch; seq 150000 >text`)
	changes, err := tree.Changes(t.Context())
	if must(t, err); len(changes.Data) != mostChanges || changes.Total != 10052 || changes.Data[mostChanges-1].Status != modified {
		t.Errorf("got %d of %d, and last %+v", len(changes.Data), changes.Total, changes.Data[len(changes.Data)-1])
	}
	entries, next, truncated, err := tree.List("/workspace", 9990, 1000)
	if must(t, err); len(entries) != 10 || next != 0 || !truncated {
		t.Errorf("got %d entries, %d and %v", len(entries), next, truncated)
	}
	diff, err := tree.Diff("/workspace/text")
	if must(t, err); len(diff.Diff) > mostDiff || !diff.Truncated || *diff.LinesAdded != 150000 {
		t.Errorf("got %d bytes of %d lines", len(diff.Diff), *diff.LinesAdded)
	}
}

func TestTextComesInPartsThatAddUp(t *testing.T) {
	tree := changed(t, "", "")
	content := "short\n" + strings.Repeat("€", mostText) + "\nend"
	must(t, os.WriteFile(tree[0].Source+"/text", []byte(content), 0o600))
	all := ""
	for offset := new(int64(0)); offset != nil; {
		part, err := tree.Text("/workspace/text", *offset)
		if must(t, err); len(part.Text) > mostText {
			t.Fatalf("a part has %d bytes", len(part.Text))
		}
		all, offset = all+part.Text, part.NextOffset
	}
	if all != content {
		t.Errorf("got %d bytes, want %d", len(all), len(content))
	}
}

func TestNothingOutsideIsRead(t *testing.T) {
	tree := changed(t, "", `echo mine >file; ln -s ../outside dir; ln -s ../outside/file link; mkfifo pipe; truncate -s 11 big; touch -d @999999999999 big || true`)
	if text, err := tree.Text("/workspace/file", 0); err != nil || text.Text != "mine\n" {
		t.Fatalf("got %+v, %v", text, err)
	}
	for given, want := range map[string]string{
		"/workspace/dir/file": "/workspace/dir/file", "/workspace/link": "kind link", "/workspace/pipe": "kind other", "/workspace/big": "at most 10",
		"/workspace/../outside/file": "no ..", `/workspace/\x2e\x2e/outside/file`: "no ..", `/workspace/..\x2foutside`: "no ..", `/workspace/a\x00`: "no ..",
		"/workspace-not/file": "must lie in", "/": "must lie in", "file": "such as", "": "such as", `/workspace/\`: "backslash", `/workspace/\xzz`: "backslash",
		"/workspace/" + strings.Repeat("a", 300): "/workspace/aaa",
	} {
		_, _, err := tree.Open(given, 10)
		wantRefusal(t, err, want)
		text, _ := tree.Text(given, 0)
		diff, _ := tree.Diff(given)
		if all, err := json.Marshal([]any{text, diff}); err != nil || strings.Contains(string(all), "private") {
			t.Errorf("%s: got %s, %v", given, all, err)
		}
	}
	_, _, _, err := tree.List("/workspace/dir", 0, 10)
	wantRefusal(t, err, "kind link")
}

func TestALinkThatComesAndGoesIsNeverFollowed(t *testing.T) {
	tree := changed(t, "", `mkdir real; echo mine >real/file; ln -s ../outside link`)
	top, done := tree[0].Source+"/", make(chan struct{})
	ctx, stop := context.WithCancel(t.Context())
	go func() {
		defer close(done)
		for ctx.Err() == nil {
			for _, name := range []string{"real", "link"} {
				_ = os.Rename(top+name, top+"dir")
				_ = os.Rename(top+"dir", top+name)
			}
		}
	}()
	defer func() { stop(); <-done }()
	for read := 0; read < 50; {
		switch text, _ := tree.Text("/workspace/dir/file", 0); text.Text {
		case "mine\n":
			read++
		case "":
		default:
			t.Fatalf("got %q", text.Text)
		}
	}
}

func TestAnyNameComesBackFromJSON(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		pieces := rapid.SliceOf(rapid.SampledFrom([]string{"a", "é", `\`, `\x41`, "\xff", "\xe2\x80", "\uFFFD", "\n", "\u202e", " ", "%"})).Draw(t, "pieces")
		at, back := "/a"+strings.Join(pieces, ""), ""
		encoded, _ := json.Marshal(Escape(at))
		_ = json.Unmarshal(encoded, &back)
		if got, err := parse(back); got != at || strings.ContainsAny(back, "\n\u202e") {
			t.Fatalf("%q came back as %q, %v", at, got, err)
		}
	})
}
