package gitrepo

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// sh runs a script in dir, which is also its home.
func sh(t testing.TB, dir, script string) string {
	t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = dir
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "GIT_CONFIG_NOSYSTEM=1",
		"GIT_AUTHOR_NAME=T", "GIT_AUTHOR_EMAIL=t@a.test", "GIT_COMMITTER_NAME=T", "GIT_COMMITTER_EMAIL=t@a.test"}
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, &stderr)
	}
	return string(out)
}

func tempDir(t testing.TB) string { return realPath(t.TempDir()) }

func TestDiscover(t *testing.T) {
	root := tempDir(t)
	sh(t, root, `git init -q main; git init -q home; git init -q planted
		git -C main commit -q --allow-empty -m x; git -C main worktree add -q ../linked
		git -C main -c protocol.file.allow=always submodule -q add "$PWD/main" sub
		mkdir -p main/a/.git home/project none forged stolen linkdir relay/worktrees/x pipe inside
		echo "gitdir: $PWD/main/.git" >forged/.git; cp linked/.git stolen/; ln -s ../main/.git linkdir/.git
		echo "$PWD/main/.git" >planted/.git/commondir
		cp main/.git/HEAD relay/worktrees/x; echo "$PWD/main/.git" >relay/worktrees/x/commondir
		echo "$PWD/relay/.git" >relay/worktrees/x/gitdir; echo "gitdir: worktrees/x" >relay/.git
		mkfifo pipe/.git; git init -q --bare inside/.bare; echo "gitdir: .bare" >inside/.git`)
	for workspace, want := range map[string]string{
		"main":         "main main/.git main/.git",
		"main/a":       "main main/.git main/.git",
		"linked":       "linked main/.git/worktrees/linked main/.git",
		"main/sub":     "main/sub main/.git/modules/sub main/.git/modules/sub",
		"inside":       "inside inside/.bare inside/.bare",
		"planted":      "planted planted/.git planted/.git",
		"home":         "home home/.git home/.git",
		"home/project": "", "none": "", "forged": "", "stolen": "", "linkdir": "", "relay": "", "pipe": "",
	} {
		repo, err := Discover(root+"/"+workspace, root+"/home")
		got := ""
		if repo != nil {
			got = strings.ReplaceAll(repo.Top+" "+repo.GitDir+" "+repo.CommonDir, root+"/", "")
		}
		if err != nil || got != want {
			t.Errorf("%s: got %q (%v), want %q", workspace, got, err, want)
		}
	}
	if os.Geteuid() == 0 {
		sh(t, root, "chown 12345 main main/.git")
		below, _ := Discover(root+"/main/a", root+"/home")
		at, _ := Discover(root+"/main", root+"/home")
		if below != nil || at == nil {
			t.Errorf("another user's repository: %v from below, %v at its top", below, at)
		}
	}
}

func configSamples() []string {
	return []string{
		"\xef\xbb\xbf[Core]\r\n\tHooksPath = a b  # c\r\n",
		"[a \"B.c\\\"\\x\"] k = \" q;\" r\\\n s\\t\\n\\\\\n[A.B]flag\n",
		"[a]k=\nj = \"\" x \"\"\n;[b]\nl=x\\",
		"k=v\n[a \"\"]k-1=v",
		"[a]\nk=x \\\n\n[b]\r[c]k=v",
		"[a]k=\"open\n", "[a]k=\\q", "[a", "[]", "[a \"b\" ]", "[a]1=2", "[a]k # c", "[a]k\r=v", "[a]\vk=v",
	}
}

// FuzzConfig checks that whatever parses here means the same to git.
func FuzzConfig(f *testing.F) {
	for _, sample := range configSamples() {
		f.Add(sample)
	}
	f.Fuzz(func(t *testing.T, data string) {
		entries, err := parseConfig(data)
		cmd := exec.Command("git", "config", "--no-includes", "--file", "-", "--list", "-z")
		cmd.Dir, cmd.Stdin = "/", strings.NewReader(data)
		out, gitErr := cmd.Output()
		if strings.Contains(data, "\x00") || err != nil && gitErr != nil {
			return
		}
		if err != nil || gitErr != nil {
			t.Fatalf("%q: %v here, %v from git", data, err, gitErr)
		}
		// Older versions of git turn blanks inside a value into spaces.
		blanks := strings.NewReplacer("\t", " ", "\r", " ")
		var got, want []Entry
		for item := range strings.FieldsFuncSeq(string(out), func(r rune) bool { return r == 0 }) {
			key, value, ok := strings.Cut(item, "\n")
			if !ok {
				value = "true"
			}
			want = append(want, Entry{key, blanks.Replace(value)})
		}
		for _, entry := range entries {
			got = append(got, Entry{entry.Key, blanks.Replace(entry.Value)})
		}
		if !slices.Equal(got, want) {
			t.Fatalf("%q: got %q, git has %q", data, got, want)
		}
	})
}

func TestIncludesMatchGit(t *testing.T) {
	home := tempDir(t)
	sh(t, home, `git init -q -b topic/x Work/r; printf '[user]\nname=inner\n' >inc`)
	repo, _ := Discover(home+"/Work/r", home)
	getenv := func(name string) string { return map[string]string{"GIT_CONFIG_NOSYSTEM": "1"}[name] }
	for _, condition := range []string{"gitdir:~/Work/", "gitdir:~/work/", "gitdir/i:~/work/", "gitdir:r/.git", "gitdir:./Work/",
		"gitdir:~/Work", "gitdir:~/*/.git", "gitdir:~/Work/r/.git/", "gitdir:{Work,x}/", "onbranch:topic/", "onbranch:topic", "onbranch:*/x", "other:x"} {
		want := sh(t, home, fmt.Sprintf(`printf '[user]\nname=outer\n[includeIf "%s"]\npath=inc\n' >.gitconfig; git -C Work/r config user.name`, condition))
		config, err := UserConfig(home, getenv, repo)
		if got := config.Get("User.Name"); err != nil || got+"\n" != want {
			t.Errorf("%s: got %q (%v), git has %q", condition, got, err, want)
		}
	}
}

func TestHostileConfigFiles(t *testing.T) {
	dir := tempDir(t)
	sh(t, dir, `mkfifo pipe; ln -s /dev/zero zero; printf '[include]\npath=loop\npath=loop\n' >loop; dd if=/dev/null of=huge bs=1024 seek=9999`)
	for _, name := range []string{"pipe", "zero", "huge"} {
		if _, err := ReadConfig(filepath.Join(dir, name)); err == nil {
			t.Errorf("%s was read", name)
		}
	}
	if _, err := (Loader{}).Load(dir + "/loop"); err == nil {
		t.Error("an include loop was read")
	}
}

const fillIndex = `mkdir -p d/e; for i in $(seq 200); do echo $i >d/e/file$i; done; echo s >.env; echo z >z; git add .
	git update-index --add --cacheinfo 160000,$(git hash-object z),nested
	git update-index --add --cacheinfo 100644,$(git hash-object z),$(seq 1200 | tr '\n' /)x
	echo n >new; git add -N new`

func TestIndexMatchesGit(t *testing.T) {
	const split = `git config splitIndex.maxPercentChange 100; git update-index --split-index
		git rm -qf d/e/file1*; echo c >d/e/file77; echo a >a; echo m >m; echo zz >zz; git add a m zz d`
	for _, format := range []string{"sha1", "sha256"} {
		for _, script := range []string{"git rm -qf new", ":", "git update-index --index-version 4", split,
			"git update-index --index-version 4; " + split, split + "; git update-index --no-split-index"} {
			dir := tempDir(t)
			want := sh(t, dir, "git init -q --object-format="+format+"; "+fillIndex+"; "+script+"; git ls-files -s")
			repo, _ := Discover(dir, "/")
			var got strings.Builder
			err := repo.ScanIndex(func(e IndexEntry) bool {
				fmt.Fprintf(&got, "%o %x 0\t%s\n", e.Mode, e.ID, e.Name)
				if e.Holds([]byte("s\n")) != (string(e.Name) == ".env") {
					t.Errorf("Holds is wrong for %s", e.Name)
				}
				return true
			})
			if err != nil || got.String() != want {
				t.Errorf("%s, %s: differs from git (%v)", format, script, err)
			}
			visits := 0
			if err := repo.ScanIndex(func(IndexEntry) bool { visits++; return false }); err != nil || visits != 1 {
				t.Errorf("%d visits after stopping (%v)", visits, err)
			}
			if links, err := repo.Gitlinks(); err != nil || !slices.Equal(links, []string{"nested"}) {
				t.Errorf("Gitlinks() = %q, %v", links, err)
			}
		}
	}
}

func FuzzIndex(f *testing.F) {
	dir := tempDir(f)
	for _, script := range []string{"git init -q; touch a ab b; git add .", "git update-index --index-version 4", "git update-index --split-index; git rm -qf ab"} {
		f.Add([]byte(sh(f, dir, script+"; cat .git/index")))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		visits := 0
		_ = scanSplit(newIndexReader(bytes.NewReader(data), int64(len(data)), 20), dir+"/.git", func(e IndexEntry) bool {
			if visits++; visits > 3+len(data)/62 || len(e.ID) != 20 || len(e.Name) > maxIndexName {
				t.Fatalf("entry %d cannot have come from the input: %q", visits, e.Name)
			}
			return true
		})
	})
}
