package view

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/paddock/paddock/internal/plan"
	"github.com/paddock/paddock/internal/policy"
)

func TestDefaults(t *testing.T) {
	h := newHost(t)
	h.touch("main.go", ".env", "~/.ssh/id")
	v := h.build()
	h.expect(v, write, "main.go")
	h.expect(v, read, "/usr/bin/env")
	h.expect(v, none, ".env", "~/.ssh/id", "/var/log", "/run/user", "/tmp/other")
	if !v.Shows("/bin/sh") || v.Shows(h.path("~/.ssh/id")) || v.Shows(h.path(".env")) {
		t.Error("Shows disagrees with the plan")
	}
	if hint := v.HiddenHint(); !strings.Contains(hint, "home") || !strings.Contains(hint, ".env") {
		t.Errorf("hint: %s", hint)
	}

	home := mountAt(v, h.home)
	if !home.Private || !home.Writable {
		t.Fatalf("home is %+v", home)
	}
	must(t, os.Chmod(home.Source, 0))
	if again := mountAt(h.build(), h.home); again.Source != home.Source {
		t.Errorf("home moved from %s to %s", home.Source, again.Source)
	}
	if info, err := os.Stat(home.Source); err != nil || info.Mode().Perm() != 0o700 {
		t.Errorf("the home's mode was not restored: %v, %v", info, err)
	}
}

func TestBroadWorkspaces(t *testing.T) {
	h := newHost(t)
	h.link(h.root+"/alias", "~")
	for _, dir := range []string{h.home, h.root, h.root + "/alias", "/", "/etc", "/usr", "/tmp"} {
		h.config.Workspace = dir
		h.refuses("--allow-home-workspace")
	}
	h.config.AllowHome, h.config.Workspace = true, h.home
	v := h.build()
	h.expect(v, write, "~/notes")
	h.expect(v, none, "~/.config/paddock/config.toml", "~/.local/state/paddock/v1", "~/.cache/paddock/x")
	h.config.Workspace = h.path("~/.config/paddock")
	h.refuses("Paddock's own")
}

func TestHomeBehindLink(t *testing.T) {
	h := newHost(t)
	h.link(h.root+"/alias", "~")
	h.setenv("HOME=" + h.root + "/alias")
	v := h.build()
	if v.Home != h.root+"/alias" || mountAt(v, v.Home).Kind != plan.Symlink || !mountAt(v, h.home).Private {
		t.Errorf("home %s, mounts %+v", v.Home, v.Plan.Mounts)
	}
}

func TestUnusualHomes(t *testing.T) {
	for _, home := range []string{"", "/", "/usr/sbin", "/usr/no-such-home", "/no-such-home"} {
		h := newHost(t)
		h.setenv("HOME="+home, "XDG_STATE_HOME="+h.root+"/state")
		v := h.build()
		if mount := mountAt(v, v.Home); !mount.Private || !strings.HasPrefix(mount.Source, h.root) || strings.HasPrefix(v.Home, "/usr") {
			t.Errorf("HOME=%s gives %s, %+v", home, v.Home, mount)
		}
	}
}

func TestNotWorldReadable(t *testing.T) {
	h := newHost(t)
	h.touch("open", "key", "sub/key", "sub/open", "private/open")
	h.link("link", "key")
	for name, mode := range map[string]os.FileMode{"open": 0o644, "sub/open": 0o644, "sub": 0o755, "key": 0o600, "sub/key": 0o640, "private": 0o750} {
		must(t, os.Chmod(h.path(name), mode))
	}
	want := []string{h.path("key"), h.path("private"), h.path("sub/key")}
	check := func(now time.Time) {
		t.Helper()
		if got := notWorldReadable(h.workspace, h.root+"/cache", now); !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	check(time.Now().Add(time.Hour))
	if len(loadListings(h.root+"/cache")) != 2 {
		t.Fatal("the listings were not kept")
	}

	// Neither a chmod nor a new file may slip past the kept listings.
	must(t, os.Chmod(h.path("sub/open"), 0o600))
	want = append(want, h.path("sub/open"))
	check(time.Now())
	time.Sleep(20 * time.Millisecond) // a tick of the file system's clock
	must(t, os.WriteFile(h.path("sub/young"), nil, 0o600))
	want = append(want, h.path("sub/young"))
	check(time.Now())
}

func TestRootDoesNotSeeShadow(t *testing.T) {
	if _, err := os.Stat("/etc/shadow"); err != nil || os.Getuid() != 0 {
		t.Skip("needs root and /etc/shadow")
	}
	h := newHost(t)
	h.expect(h.build(), none, "/etc/shadow")
	h.policy(`files.read = ["/etc"]`)
	h.expect(h.build(), none, "/etc/shadow")
	h.policy(`files.read = ["/etc/shadow"]`)
	h.expect(h.build(), read, "/etc/shadow")
}

func TestAccountFiles(t *testing.T) {
	a := lookupAccount(424242, 424243, func(string) string { return "ada" })
	passwd, group := a.files("/home/ada")
	if !strings.Contains(passwd, "\nada:x:424242:424243::/home/ada:") || strings.Count(passwd, "\n") != 3 ||
		!strings.Contains(group, "\nada:x:424243:\n") {
		t.Errorf("passwd %q, group %q", passwd, group)
	}
}

// BenchmarkBuild uses this machine's own PATH and home, with state kept apart.
func BenchmarkBuild(b *testing.B) {
	config := Config{
		Policy: policy.Default(), Workspace: b.TempDir(),
		Environ: append([]string{"XDG_STATE_HOME=" + b.TempDir()}, os.Environ()...),
	}
	for b.Loop() {
		v, err := Build(config)
		must(b, err)
		b.StopTimer()
		v.Close()
		b.StartTimer()
	}
}
