package doctor

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestProfileText(t *testing.T) {
	p := NewProfile("/opt/my tools/paddock")
	want := "abi <abi/4.0>,\n\nprofile " + filepath.Base(p.Path()) + ` "/opt/my tools/paddock" flags=(unconfined) {` + "\n  userns,\n}\n"
	if !strings.HasSuffix(p.String(), want) {
		t.Errorf("got\n%swant\n%s", p, want)
	}
	if other := NewProfile("/usr/bin/paddock"); other.Path() == p.Path() {
		t.Errorf("two binaries share %s", p.Path())
	}
}

// The real parser only compiles here. Nothing is loaded.
func TestParserReadsPathLiterally(t *testing.T) {
	parser, err := NewProfile("").find("apparmor_parser")
	if err != nil {
		t.Skip("needs apparmor_parser")
	}
	for path, want := range map[string]string{
		"/a b/paddock":    `/a b/paddock`,
		"/*/?/[a]/{b,c}":  `/\*/?/\[a\]/\{b,c\}`, // its expressions have no ? operator
		"/@{HOME}/x":      `/@\{HOME\}/x`,
		`/a" {} #/\052/é`: `/a" \{\} #/\\052/é`,
		"/a\nb":           "/a\nb",
	} {
		cmd := exec.Command(parser, "--skip-kernel-load", "--skip-cache", "--dump=rule-exprs")
		cmd.Stdin = strings.NewReader("profile test " + quote(path) + " {\n}\n")
		// The dump shows the regular expression that the path became.
		if out, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(out), "->   "+want+"\n") {
			t.Errorf("%q: got %v and\n%s\nwant %s", path, err, out, want)
		}
	}
}

// fakeTools returns a profile whose sudo and parser only write to a log.
func fakeTools(t *testing.T, parser string) (p Profile, log string) {
	t.Helper()
	tools := t.TempDir()
	log = filepath.Join(tools, "log")
	for name, script := range map[string]string{"sudo": `shift; exec "$@"`, "apparmor_parser": parser} {
		script = "#!/bin/sh\necho " + name + ` "$@" >>"${0%/*}/log"` + "\n" + script + "\n"
		must(t, os.WriteFile(filepath.Join(tools, name), []byte(script), 0o755))
	}
	return Profile{Binary: "/opt/paddock", Dir: t.TempDir(), Tools: []string{tools, "/usr/bin", "/bin"}}, log
}

func TestInstall(t *testing.T) {
	for sudo, sudos := range map[bool]int{false: 0, true: 2} {
		p, log := fakeTools(t, `test -s "$2"`)
		p.Sudo = sudo
		must(t, p.Install())
		if saved, err := os.ReadFile(p.Path()); string(saved) != p.String() {
			t.Errorf("saved %q (%v)", saved, err)
		}
		ran, err := os.ReadFile(log)
		must(t, err)
		if !strings.HasSuffix(string(ran), "apparmor_parser --replace "+p.Path()+"\n") || strings.Count(string(ran), "sudo --") != sudos {
			t.Errorf("with sudo %t, ran\n%s", sudo, ran)
		}
	}
}

func TestProfileThatDoesNotLoadIsRemoved(t *testing.T) {
	p, _ := fakeTools(t, "echo no such abi; exit 1")
	if err := p.Install(); err == nil || !strings.Contains(err.Error(), "no such abi") {
		t.Errorf("got %v, want the parser's complaint", err)
	}
	if _, err := os.Stat(p.Path()); err == nil {
		t.Error("the profile is still there")
	}
}

func TestProfileThatIsNotSavedIsNotLoaded(t *testing.T) {
	p, log := fakeTools(t, "")
	p.Dir += "/missing"
	if err := p.Install(); err == nil || !strings.Contains(err.Error(), "\nsave the profile as") {
		t.Errorf("got %v, want advice", err)
	}
	if _, err := os.Stat(log); err == nil {
		t.Error("the parser ran")
	}
}

func TestWarning(t *testing.T) {
	if warning := NewProfile("/usr/bin/env").Warning(); warning != "" {
		t.Errorf("a system program got %q", warning)
	}
	dir := t.TempDir()
	must(t, os.Chmod(dir, 0o777))
	must(t, os.WriteFile(dir+"/paddock", nil, 0o555))
	if warning := NewProfile(dir + "/paddock").Warning(); !strings.Contains(warning, "sudo install") {
		t.Errorf("a program in a writable directory got %q", warning)
	}
}
