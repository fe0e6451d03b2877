package vm

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/paddock/paddock/internal/backend"
	"github.com/paddock/paddock/internal/hostpath"
	"github.com/paddock/paddock/internal/link"
	"github.com/paddock/paddock/internal/plan"
)

func TestOnlyAServerThatChrootsIsUsed(t *testing.T) {
	for _, c := range []struct {
		help           string
		uid            uint64
		usable, groups bool
	}{
		{"-o sandbox=namespace|chroot", 1000, true, true},
		{"--sandbox <SANDBOX>", 0, true, false},
		{"--sandbox <SANDBOX>", 1000, false, false},
	} {
		m, dir := plainMachine(t), t.TempDir()
		if err := os.WriteFile(dir+"/virtiofsd", []byte(c.help), 0o755); err != nil {
			t.Fatal(err)
		}
		m.Environ, m.boot = []string{"PATH=" + dir}, link.Boot{UID: c.uid, Groups: []uint64{nobody}}
		s, err := m.newShare(virtiofs)
		if (err == nil) != c.usable {
			t.Fatalf("%+v: got %v", c, err)
		} else if err != nil {
			continue
		}
		for _, args := range s.servers() {
			if !strings.Contains(strings.Join(args, " "), "sandbox=chroot") {
				t.Errorf("%+v: got %q", c, args)
			}
		}
		if groups := s.describe(m.boot).Groups; (len(groups) > 0) != c.groups {
			t.Errorf("%+v: got the groups %v", c, groups)
		}
	}
}

func TestWhatIsHiddenIsHiddenAmongTheSystemMountsToo(t *testing.T) {
	usr, _ := filepath.EvalSymlinks(t.TempDir())
	put(t, usr+"/app/.env", nil)
	put(t, usr+"/data/key", nil)
	m := plainMachine(t)
	m.system = hostpath.Tree[bool]{usr: true}
	m.plan.Mounts = []plan.Mount{
		{Kind: plan.Bind, Path: usr + "/app", Source: "/state/clone"},
		{Kind: plan.Bind, Path: "/data", Source: usr + "/data"},
		{Kind: plan.Bind, Path: "/etc", Source: "/etc"},
	}
	var got []string
	for _, cover := range m.outerCovers([]plan.Cover{
		{Kind: plan.Replace, Path: usr + "/app/.env"}, {Kind: plan.Pin, Path: usr + "/app/.git"},
		{Kind: plan.Hide, Path: "/data/key"}, {Kind: plan.Hide, Path: "/etc/shadow"},
	}) {
		got = append(got, strings.Replace(cover.Path, usr, "/usr", 1))
	}
	want := []string{
		"/vm/files/usr/app/.env", "/usr/app/.env", "/vm/files/usr/app/.git", "/vm/files/data/key", "/usr/data/key", "/vm/files/etc/shadow",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func TestKillDoesNotWaitForTheVM(t *testing.T) {
	m := plainMachine(t)
	m.patience = 3600
	conn, theirs, err := link.Pair(link.FromGuest)
	console, screen, consoleErr := openConsole("", false)
	if err := errors.Join(err, consoleErr); err != nil {
		t.Fatal(err)
	}
	defer theirs.Close()
	i := newInstance(m, silent{ends: []io.Closer{screen}}, conn, console)
	i.grace = time.Hour
	stopped := make(chan struct{})
	go func() { i.Stop(); close(stopped) }()
	_, _ = io.Copy(io.Discard, theirs) // until Stop has asked the VM to end
	backend.Kill(i)
	<-stopped
}

func TestAKernelThatOpensIsPreferred(t *testing.T) {
	dir := t.TempDir()
	put(t, dir+"/good", nil)
	// Not even root can open this.
	if err := os.Symlink("loop", dir+"/loop"); err != nil {
		t.Fatal(err)
	}
	for _, c := range [][3]string{{"loop", "good", "good"}, {"good", "loop", "good"}, {"absent", "loop", "loop"}, {"absent", "absent", "."}} {
		if got, err := firstKernel(dir+"/"+c[0], dir+"/"+c[1]); filepath.Base(got) != c[2] || (err != nil) != (got == "") {
			t.Errorf("%v: got %q, %v", c, got, err)
		}
	}
}
