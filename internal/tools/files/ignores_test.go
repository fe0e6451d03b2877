package files

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/hostpath"
)

func (w *tree) git(input string, arguments ...string) string {
	w.t.Helper()
	if _, err := exec.LookPath("git"); err != nil {
		w.t.Skip("git is not installed")
	}
	cmd := exec.Command("git", arguments...)
	cmd.Dir, cmd.Stdin, cmd.Env = w.dir, strings.NewReader(input), []string{"HOME=" + w.dir, "GIT_CONFIG_NOSYSTEM=1", "PATH=" + os.Getenv("PATH")}
	out, err := cmd.Output()
	// For check-ignore, 1 means that nothing is ignored.
	if err != nil && (arguments[0] != "check-ignore" || cmd.ProcessState.ExitCode() != 1) {
		w.t.Fatalf("git %v: %v", arguments, err)
	}
	return string(out)
}

func TestIgnoresAgreeWithGit(t *testing.T) {
	w := newTree(t)
	w.git("", "init", "-q")
	dirs := []string{".", "a", "b", "a/a", "a/b", "a/b/ab", "b/ab"}
	var names []string
	for _, dir := range dirs {
		for _, name := range []string{"x", "x.o", "ba", "#x", "!x", "x ", "[x", "é", "{a,b}", "7", "-"} {
			names = append(names, path.Join(dir, name))
			w.put(path.Join(dir, name), "found")
		}
	}
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	part := func() string {
		return pick("a", "b", "ab", "x", "*", "*", "**", "**", "***", "*.o", "?", "??", "a*", "*a", "[a-b]", "[!a]", "[^x]*", "[]x]", "[x-]", "[b-a]", "[a/x]",
			"[[:digit:]]", "[[:alpha:]7]", "[[:no:]]", "[x", `\[x`, "#x", `\#x`, `\!x`, `x\ `, `x\`, "{a,b}", "é", "**a", "")
	}
	for round := range 300 {
		var story string
		for _, file := range []string{".git/info/exclude", ".gitignore", "a/.gitignore", "a/b/.gitignore"} {
			content := pick("", "", bom)
			for range random.IntN(5) {
				content += pick("", "", "!") + pick("", "", "/") + part() + pick("", "", "/"+part(), "/"+part()+"/"+part()) + pick("", "", "/") + pick("\n", "\n", "\r\n", "  \n")
			}
			w.put(file, content)
			story += fmt.Sprintf("%s: %q\n", file, content)
		}
		ignored := strings.Split(w.git(strings.Join(names, "\x00"), "check-ignore", "-z", "--stdin"), "\x00")
		// A directory that is named is searched even if it is ignored.
		root := pick(".", "a", "a/b")
		if root != "." && w.git("", "check-ignore", root) != "" {
			root = "."
		}
		got := strings.Split(w.call("grep", args{"pattern": "found", "path": root, "output_mode": modeFiles}).Text, "\n")
		for _, name := range names {
			if want := !slices.Contains(ignored, name) && (root == "." || hostpath.Within(name, root)); slices.Contains(got, name) != want {
				t.Fatalf("round %d, from %s: git shows %q: %v\n%s", round, root, name, want, story)
			}
		}
	}
}

func TestEachRepositoryHasItsOwnRules(t *testing.T) {
	w := newTree(t, ".git/info/exclude", "a\n", ".git/worktrees/w/commondir", "../..\n", ".gitignore", "b\n", "a", "x", "b", "x",
		"linked/.git", "gitdir: ../.git/worktrees/w\n", "linked/a", "x", "linked/b", "x", "nested/.git/HEAD", "", "nested/a", "x")
	w.gives("grep", args{"pattern": "x", "output_mode": modeFiles}, "linked/b\nnested/a")
	w.gives("ls", args{"path": "linked"}, "b\n[1 name left out by git's ignore rules]")
}
