package layers

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/paddock/paddock/internal/policy"
)

// fixture is a home with a project in it.
type fixture struct {
	testing.TB
	home, said string
	Request
}

func newFixture(t testing.TB) *fixture {
	home, err := filepath.EvalSymlinks(t.TempDir())
	f := &fixture{TB: t, home: home}
	f.must(err)
	f.Request = Request{Workspace: home + "/project", Environ: []string{"HOME=" + home}, Notify: func(s string) { f.said += s }}
	f.must(os.Mkdir(f.Workspace, 0o755))
	return f
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) write(name, content string) string {
	path := filepath.Join(f.home, name)
	f.must(os.MkdirAll(filepath.Dir(path), 0o755))
	f.must(os.WriteFile(path, []byte(content), 0o644))
	return path
}

func (f *fixture) load() *Result {
	f.Helper()
	f.said = ""
	result, err := Load(f.Request)
	f.must(err)
	return result
}

func (f *fixture) fails(want string) {
	f.Helper()
	if _, err := Load(f.Request); err == nil || !strings.Contains(err.Error(), want) {
		f.Errorf("got %v, want an error with %q", err, want)
	}
}

// has checks all the values of one key.
func (f *fixture) has(key, want string) {
	f.Helper()
	var got []string
	for _, entry := range f.load().Policy.Entries() {
		if entry.Key == key {
			got = append(got, entry.Value)
		}
	}
	if strings.Join(got, " ") != want {
		f.Errorf("%s is %q, want %q", key, got, want)
	}
}

func (f *fixture) flag(key, value string) {
	f.Flags = policy.Merge(f.Flags)
	f.must(f.Flags.Set(key, value, policy.Origin{Layer: "flag", Source: "--flag"}))
}

func TestEveryBuiltinProfileLoads(t *testing.T) {
	f := newFixture(t)
	for _, name := range policy.BuiltinProfiles() {
		f.Profiles = []string{name}
		result := f.load()
		profile, err := FindProfile(result.Dirs, name)
		if err != nil || profile.Description == "" || !hasProfile(result.Policy.Extends, name) || f.said != "" {
			t.Errorf("%s: described as %q, said %q, %v", name, profile.Description, f.said, err)
		}
	}
}

func TestLayersComeInOrder(t *testing.T) {
	f := newFixture(t)
	f.write(".config/paddock/profiles/mine.toml", "network.allow = ['profile']")
	f.write(".config/paddock/config.toml", "network.allow = ['config']")
	f.write("project/paddock.toml", "extends = ['mine']\nnetwork.allow = ['project']")
	f.Files = []string{f.write("p.toml", "network.allow = ['policy']")}
	f.flag("network.allow", "flag")
	result := f.load()
	_, err := SaveAllow(result.Dirs, f.Workspace, "personal")
	f.must(err)
	f.has("network.allow", "config personal policy flag")
	f.must(Trust(result.Dirs, result.Projects[0]))
	f.has("network.allow", "profile config personal project policy flag")
}

func TestUserProfiles(t *testing.T) {
	f := newFixture(t)
	f.write(".config/paddock/profiles/python.toml", "extends = ['python']\nnetwork.allow = ['mirror']")
	f.write(".config/paddock/profiles/a.toml", "extends = ['python', 'b']")
	f.write(".config/paddock/profiles/b.toml", "extends = ['python']")
	f.Profiles = []string{"a", "python"}
	f.has("extends", "python b a")
	f.has("network.allow", "pypi.org:443 files.pythonhosted.org:443 mirror")
	f.write(".config/paddock/profiles/b.toml", "extends = ['a']")
	f.fails("a -> b -> a")
	f.Profiles = []string{"pyhton"}
	f.fails("the nearest is python")
	f.Profiles = []string{"../config"}
	f.fails("not a profile's name")
}

func TestOnlyAFlagLoosensAnAskedProfile(t *testing.T) {
	f := newFixture(t)
	f.write(".config/paddock/config.toml", "network.mode = 'ask'")
	f.Profiles = []string{"open"}
	if f.has("network.mode", "ask"); !strings.Contains(f.said, "--network open") {
		t.Errorf("said %q", f.said)
	}
	f.Profiles = []string{"locked"}
	f.has("network.mode", "none")
	f.flag("network.mode", "allowlist")
	f.has("network.mode", "allowlist")
}

func TestUntrustedProfilesOnlyNarrow(t *testing.T) {
	f := newFixture(t)
	f.write("project/paddock.toml", "extends = ['locked',\n'python']")
	f.has("network.mode", "none")
	f.has("files.readonly", ".")
	if f.has("network.allow", ""); strings.Count(f.said, "extends") != 1 || !strings.Contains(f.said, "paddock.toml:2: extends python") {
		t.Errorf("said %q", f.said)
	}
}

func TestUntrustedAllowListDiesWithTheOpenNetwork(t *testing.T) {
	f := newFixture(t)
	f.write(".config/paddock/config.toml", "network.mode = 'open'")
	f.write("project/paddock.toml", "network.mode = 'allowlist'\nnetwork.allow = ['a.test']")
	f.has("network.allow", "a.test")
	f.flag("network.mode", "allowlist")
	f.has("network.allow", "")
}

func TestOddProjectFiles(t *testing.T) {
	f := newFixture(t)
	path := f.Workspace + "/paddock.toml"
	for _, target := range []string{f.write("outside.toml", ""), f.write("project/.env", "")} {
		f.must(os.Symlink(target, path))
		f.fails("it is a link")
		f.must(os.Remove(path))
	}
	f.must(syscall.Mkfifo(path, 0o600))
	f.fails("cannot read the policy")
	f.must(os.Remove(path))
	f.must(os.Symlink(f.write("project/conf/p.toml", "files.hide = ['a']"), path))
	f.has("files.hide", "a")
}

func TestConcurrentSavesLoseNothing(t *testing.T) {
	f := newFixture(t)
	dirs := f.load().Dirs
	var saves sync.WaitGroup
	for i := range 8 {
		saves.Go(func() {
			if _, err := SaveAllow(dirs, f.Workspace, fmt.Sprintf("h%d.test:443", i)); err != nil {
				t.Error(err)
			}
		})
	}
	saves.Wait()
	if result := f.load(); len(result.Policy.Network.Allow) != 8 || !slices.Contains(result.Sources, PersonalFile(dirs, f.Workspace)) {
		t.Errorf("got %v from %v", result.Policy.Entries(), result.Sources)
	}
}

func TestHints(t *testing.T) {
	with := &policy.Policy{Extends: []policy.Setting[string]{{Value: "codex"}}}
	if !strings.Contains(Hint(with, "/bin/claude"), "-p claude") || Hint(with, "codex") != "" || Hint(with, "ls") != "" {
		t.Error("a hint is due only for an agent without its profile")
	}
	if ProfileFor("pypi.org", 443) != "python" || ProfileFor("pypi.org", 22) != "" {
		t.Error("only what a profile allows leads to it")
	}
}

func BenchmarkLoadWithoutFiles(b *testing.B) {
	f := newFixture(b)
	for b.Loop() {
		f.load()
	}
}
