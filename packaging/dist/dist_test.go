package main

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path ...string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	must(t, err)
	return string(data)
}

// scripts stands in for Go, which takes minutes for each target. Its programs say what they are.
type scripts struct{ failFor string }

func (s scripts) build(b binary) ([]byte, error) {
	if b.target == s.failFor {
		return nil, errors.New("does not compile")
	}
	return fmt.Appendf(nil, "#!/bin/sh\necho %s %s\n", b.program, b.target), nil
}

func (scripts) addLicences(licences map[string]string, b binary) error {
	licences[b.program+" "+b.target] = "terms"
	return nil
}

func sample() release {
	return release{source: "../..", version: "v1.2.3", date: time.Unix(1e9, 0), targets: allTargets, programs: allPrograms, compiler: scripts{}}
}

func TestArchiveInstallsWhatItsSystemNeeds(t *testing.T) {
	dir := t.TempDir()
	must(t, sample().write(dir))
	for target, programs := range map[string]map[string]string{
		"linux-amd64":  {"paddock": "paddock linux/amd64", "paddockd": "paddockd linux/amd64"},
		"linux-arm64":  {"paddock": "paddock linux/arm64", "paddockd": "paddockd linux/arm64"},
		"darwin-amd64": {"paddock": "paddock darwin/amd64", "paddock-linux-amd64": "paddock linux/amd64"},
		"darwin-arm64": {"paddock": "paddock darwin/arm64", "paddock-linux-arm64": "paddock linux/arm64"},
	} {
		t.Run(target, func(t *testing.T) {
			name, prefix := "paddock-v1.2.3-"+target+".tar.gz", t.TempDir()
			if line := fmt.Sprintf("%x  %s\n", sha256.Sum256([]byte(read(t, dir, name))), name); !strings.Contains(read(t, dir, "SHA256SUMS"), line) {
				t.Errorf("SHA256SUMS lacks %q", line)
			}
			must(t, os.Mkdir(prefix+"/bin", 0o700))
			must(t, exec.Command("tar", "-xzf", filepath.Join(dir, name), "-C", prefix, "--strip-components=1").Run())
			if info, err := os.Stat(prefix + "/bin"); err != nil || info.Mode().Perm() != 0o700 {
				t.Errorf("unpacking has changed the mode of bin: %v", err)
			}
			if all, err := os.ReadDir(prefix + "/bin"); len(all) != len(programs) {
				t.Errorf("bin has %v (%v)", all, err)
			}
			for program, want := range programs {
				if out, err := exec.Command(filepath.Join(prefix, "bin", program)).Output(); string(out) != want+"\n" {
					t.Errorf("%s is %q (%v), want %s", program, out, err, want)
				}
				if !strings.Contains(read(t, prefix, shared, "THIRD-PARTY-LICENSES"), want) {
					t.Errorf("the licences of %s are missing", program)
				}
			}
			for path, want := range map[string]string{
				"share/bash-completion/completions/paddock":    "__start_paddock paddock",
				"share/zsh/site-functions/_paddock":            "#compdef paddock",
				"share/fish/vendor_completions.d/paddock.fish": "complete -c paddock",
				shared + "LICENSE":                             "Apache License",
				shared + "docs/policy.md":                      "# Policy",
				shared + "image/Dockerfile":                    "FROM",
			} {
				if !strings.Contains(read(t, prefix, path), want) {
					t.Errorf("%s lacks %q", path, want)
				}
			}
			for path, want := range map[string]string{
				shared + "apparmor/paddock":                  `"/usr/local/bin/paddock" flags=(unconfined)`,
				shared + "packaging/paddockd.service":        "/usr/local/bin/paddockd serve",
				"share/bash-completion/completions/paddockd": "__start_paddockd paddockd",
			} {
				data, _ := os.ReadFile(filepath.Join(prefix, path))
				if got := bytes.Contains(data, []byte(want)); got != strings.HasPrefix(target, "linux") {
					t.Errorf("%s has %q: %t", path, want, got)
				}
			}
			for _, part := range []string{"package.json", "src", "skills"} {
				part = "integrations/pi/" + part
				if out, err := exec.Command("diff", "-r", "../../"+part, filepath.Join(prefix, shared, part)).CombinedOutput(); err != nil {
					t.Errorf("the pi package is not whole: %v\n%s", err, out)
				}
			}
		})
	}
}

func TestArchiveDoesNotDependOnTheCheckout(t *testing.T) {
	r, first, second := sample(), t.TempDir(), t.TempDir()
	r.targets = []string{"linux/amd64"}
	must(t, r.write(first))
	// The same files at another path, with other times and modes.
	other := t.TempDir()
	must(t, exec.Command("sh", "-c", `umask 077 && tar -xzmf "$1"/*.tar.gz -C "$2" --strip-components=1 --no-same-permissions`, "sh", first, other).Run())
	r.source = filepath.Join(other, shared)
	must(t, r.write(second))
	if read(t, first, "SHA256SUMS") != read(t, second, "SHA256SUMS") {
		t.Error("two checkouts give different archives")
	}
	must(t, os.WriteFile(filepath.Join(r.source, "README.md"), []byte("changed"), 0o600))
	must(t, r.write(second))
	if read(t, first, "SHA256SUMS") == read(t, second, "SHA256SUMS") {
		t.Error("a changed file gives the same archive")
	}
}

func TestFailedRunLeavesNoChecksums(t *testing.T) {
	r, dir := sample(), t.TempDir()
	must(t, r.write(dir))
	r.compiler = scripts{failFor: "darwin/arm64"}
	if err := r.write(dir); err == nil || !strings.Contains(err.Error(), "darwin/arm64: does not compile") {
		t.Errorf("got %v", err)
	}
	if _, err := os.Stat(filepath.Join(dir, "SHA256SUMS")); err == nil {
		t.Error("the earlier checksums are still there")
	}
}

func TestBadChoiceNamesTheFix(t *testing.T) {
	for want, change := range map[string]func(*release){
		"VERSION=":                    func(r *release) { r.version = "../v1" },
		`the version ""`:              func(r *release) { r.version = "" },
		"TARGETS is empty":            func(r *release) { r.targets = nil },
		`TARGETS has "windows/amd64"`: func(r *release) { r.targets = []string{"windows/amd64"} },
		`PROGRAMS has "padock"`:       func(r *release) { r.programs = []string{"padock"} },
		"PROGRAMS needs paddock":      func(r *release) { r.programs = []string{"paddockd"} },
		"nothing matches LICENSE":     func(r *release) { r.source = "." },
	} {
		r := sample()
		change(&r)
		if err := r.write(t.TempDir()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestEveryLinkedModuleHasItsLicence(t *testing.T) {
	licences := map[string]string{}
	for _, program := range allPrograms {
		must(t, goCompiler{command: "go", source: "../.."}.addLicences(licences, binary{program, "linux/amd64"}))
	}
	for title, want := range map[string]string{
		"Go: LICENSE":                         "The Go Authors",
		"github.com/spf13/cobra: LICENSE.txt": "Apache License",
		"modernc.org/sqlite: LICENSE":         "Redistribution",
	} {
		if !strings.Contains(licences[title], want) {
			t.Errorf("%s lacks %q", title, want)
		}
	}
}
