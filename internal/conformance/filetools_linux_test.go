package conformance

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/paddock/paddock"
)

// fileTools calls tools in a sandbox on a world's workspace.
type fileTools struct {
	*world
	box *paddock.Sandbox
}

// startFileTools takes pairs of a policy's key and its value.
func startFileTools(w *world, settings ...string) fileTools {
	w.t.Helper()
	policy, err := paddock.LoadPolicy(paddock.PolicyOptions{Workspace: w.workspace, Environ: w.env})
	must(w.t, err)
	must(w.t, policy.Set("env.set", noExitDelay)) // each call is a process of the binary
	for i := 0; i < len(settings); i += 2 {
		must(w.t, policy.Set(settings[i], settings[i+1]))
	}
	box, err := paddock.Start(w.t.Context(), policy, paddock.WithBinary(binDir+"/paddock"), paddock.WithNotify(func(string) {}))
	must(w.t, err)
	w.t.Cleanup(func() { must(w.t, box.Close()) })
	return fileTools{w, box}
}

// call takes pairs of an argument and its value, and returns the state and the text.
func (f fileTools) call(tool string, pairs ...string) string {
	args := map[string]string{}
	for i := 0; i < len(pairs); i += 2 {
		args[pairs[i]] = pairs[i+1]
	}
	result, err := f.box.Call(f.t.Context(), tool, args)
	if err != nil {
		f.t.Errorf("%s %q: %v", tool, pairs, err)
		return ""
	}
	return fmt.Sprintf("%s: %s", result.State, result.Text)
}

func (f fileTools) says(want, tool string, pairs ...string) {
	f.t.Helper()
	if got := f.call(tool, pairs...); !strings.Contains(got, want) {
		f.t.Errorf("%s %q: got %q, want %q", tool, pairs, got, want)
	}
}

// swapLinks keeps exchanging a file and a directory with links into the vault.
const swapLinks = `
import ctypes, os
exchange = ctypes.CDLL(None).renameat2
os.symlink("../vault", "open/spare")
print("swapping", flush=True)
while True:
    os.symlink("../vault/note", "open/link")
    os.rename("open/link", "open/note")
    with open("open/plain", "w") as plain:
        plain.write("a plain word\n")
        assert exchange(-100, b"open/spare", -100, b"open/dir", 2) == 0
    os.rename("open/plain", "open/note")
`

func TestFileToolsWhileLinksAreSwapped(t *testing.T) {
	for _, hidden := range []bool{true, false} {
		t.Run(fmt.Sprint("hidden=", hidden), func(t *testing.T) {
			const secret = "a classified word\n"
			w := newWorld(t, detail)
			w.need("python3")
			w.write("vault/note", secret)
			w.write("vault/classified", secret)
			w.write("open/dir/note", "a plain word\n")
			var settings []string
			if hidden {
				settings = []string{"files.hide", "vault"}
			}
			f := startFileTools(w, settings...)
			ctx, stop := context.WithCancel(t.Context())
			defer stop()
			out, in := io.Pipe()
			swapper := f.box.Command(ctx, "python3", "-c", swapLinks)
			swapper.Stdout = in
			must(t, swapper.Start())
			ended := make(chan error, 1)
			go func() { ended <- swapper.Wait(); _ = in.Close() }()
			_, err := bufio.NewReader(out).ReadString('\n')
			must(t, err)

			look := func() (said string) {
				for _, file := range []string{"open/note", "open/dir/note"} {
					said += f.call("read", "file_path", file) + f.call("grep", "pattern", "word", "path", file)
				}
				return said + f.call("grep", "pattern", "word", "path", "open") + f.call("grep", "pattern", "word", "path", "open/dir") +
					f.call("glob", "pattern", "open/dir/**") + f.call("ls", "path", "open/dir")
			}
			change := func() (said string) {
				for _, file := range []string{"open/note", "open/dir/note"} {
					said += f.call("edit", "file_path", file, "old_string", "word", "new_string", "new word") +
						f.call("write", "file_path", file, "content", "a plain word\n")
				}
				return said + f.call("write", "file_path", "open/dir/planted", "content", "")
			}
			if !hidden {
				eventually(t, "a tool reads through a link", func() bool { return strings.Contains(look(), secret[:12]) })
				eventually(t, "a tool writes through a link", func() bool { change(); return w.exists("vault/planted") })
				return
			}
			said := ""
			for range 25 {
				said += look() + change()
			}
			eventually(t, "the tools have met both sides of the swap", func() bool {
				said += look() + change()
				return strings.Contains(said, "a plain word") && strings.Contains(said, "hidden")
			})
			if len(ended) > 0 {
				t.Errorf("the swapping ended early: %v", <-ended)
			}
			if strings.Contains(said, "classified") {
				t.Errorf("something hidden came out:\n%s", said)
			}
			w.holds("vault/note", secret)
			if entries, err := os.ReadDir(w.path("vault")); err != nil || len(entries) != 2 {
				t.Errorf("the vault holds %v (%v)", entries, err)
			}
		})
	}
}

func TestFileToolsLoseNoConcurrentEdit(t *testing.T) {
	w := newWorld(t, detail)
	// The first is replaced by renaming. The others cannot be: one is a mount point, and one's directory is not writable.
	files := []string{w.write("free/list", "end"), w.write("~/mounted/list", "end"), w.write("fixed/list", "end")}
	must(t, os.Chmod(w.path("fixed"), 0o555))
	f := startFileTools(w, "files.write", files[1])
	for _, file := range files {
		var all sync.WaitGroup
		for i := range 12 {
			all.Go(func() {
				f.says("success: edited", "edit", "file_path", file, "old_string", "end", "new_string", fmt.Sprintf("<%d>\nend", i))
			})
		}
		all.Wait()
		data, err := os.ReadFile(file)
		for i := range 12 {
			if strings.Count(string(data), fmt.Sprintf("<%d>\n", i)) != 1 {
				t.Errorf("edit %d is not once in %s: %q (%v)", i, file, data, err)
			}
		}
		if entries, err := os.ReadDir(strings.TrimSuffix(file, "list")); err != nil || len(entries) != 1 {
			t.Errorf("beside %s are %v (%v)", file, entries, err)
		}
	}
}

func TestFileToolsRespectMasksModesAndTheUsersIgnores(t *testing.T) {
	w := newWorld(t)
	w.write("~/.config/git/ignore", "*.swp\n")
	for _, name := range []string{".env", "a.swp", "deploy/key", "frozen", "plain"} {
		w.write(name, "KEY=1\n")
	}
	must(t, os.Chmod(w.path("frozen"), 0o444))
	f := startFileTools(w, "files.readonly", "deploy")
	f.says("KEY=1", "read", "file_path", "plain")
	f.says(".env is hidden", "read", "file_path", ".env")
	f.says("success: deploy/\nfrozen\nplain\n[1 name left out", "ls")
	for name, want := range map[string]string{".env": "hidden", "deploy/key": "read-only", "frozen": "read-only (mode 0444)"} {
		f.says(want, "write", "file_path", name, "content", "")
		f.says(want, "edit", "file_path", name, "old_string", "1", "new_string", "2")
		w.holds(name, "KEY=1\n")
	}
	f.says("success", "edit", "file_path", "plain", "old_string", "1", "new_string", "2")
	w.holds("plain", "KEY=2\n")
}
