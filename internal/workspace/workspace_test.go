package workspace

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

// The tests that need git and a sandbox are in the conformance suite.

func TestEveryGuardedProjectFileIsAskedAbout(t *testing.T) {
	source, err := os.ReadFile("../guard/protect.go")
	list := regexp.MustCompile("const projectFiles = `([^`]+)`").FindSubmatch(source)
	if err != nil || list == nil {
		t.Fatalf("cannot find the guard's list (%v)", err)
	}
	for name := range strings.FieldsSeq(string(list[1])) {
		if !isToolPath(name) {
			t.Errorf("%s is guarded in a live checkout, so add it to toolNames", name)
		}
	}
	if isToolPath("src/main.go") {
		t.Error("source code is asked about")
	}
}

func TestWithoutCredentials(t *testing.T) {
	for url, want := range map[string]string{
		"https://me:token@a.test/r.git":   "https://a.test/r.git",
		"https://token@a.test/r.git":      "https://a.test/r.git",
		"https://me:to/k@n@a.test/r.git":  "https://a.test/r.git",
		"https://a.test/r.git?token=1":    "https://a.test/r.git",
		"https://a.test/@scope/r.git":     "https://a.test/@scope/r.git",
		"ssh://git:password@a.test/r.git": "ssh://git@a.test/r.git",
		"git@a.test:r.git":                "git@a.test:r.git",
		"../lib":                          "../lib",
	} {
		if got := withoutCredentials(url); got != want {
			t.Errorf("%s becomes %s, want %s", url, got, want)
		}
	}
}

func TestLeadsOut(t *testing.T) {
	o := &operation{top: t.TempDir()}
	o.top, _ = makeDir(o.top)
	if err := os.Symlink(t.TempDir(), o.top+"/mine"); err != nil {
		t.Fatal(err)
	}
	for target, want := range map[string]bool{
		"b": false, "../b": false, "..": false, "./c/d": false,
		"/b": true, "../../b": true, "../.git/config": true, "self/..": true, "../mine/new": true,
	} {
		if got := o.leadsOut("dir/link", target); got != want {
			t.Errorf("a link to %s leads out: %v, want %v", target, got, want)
		}
	}
}
