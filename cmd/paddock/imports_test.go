package main

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const internal = "github.com/paddock/paddock/internal/"

func TestForbiddenImports(t *testing.T) {
	hostSide := []string{internal + "policy", internal + "gateway", internal + "view", internal + "guard", internal + "sandbox", internal + "backend"}
	for _, rule := range []struct {
		from, never []string
		why         string
	}{
		{
			from: []string{"."},
			never: []string{
				"database/sql", "modernc.org", "github.com/jackc", "k8s.io", "sigs.k8s.io",
				"github.com/anthropics", "github.com/openai", internal + "server",
			},
			why: "every start initialises it twice, so heavy dependencies belong in paddockd",
		},
		{
			from:  []string{"."},
			never: []string{"testing", "net/http/httptest", "pgregory.net/rapid", "github.com/rogpeppe/go-internal", internal + "conformance"},
			why:   "test code does not ship",
		},
		{
			from:  []string{internal + "guest", internal + "link", internal + "rootfs", internal + "confine", internal + "capture", internal + "tmux"},
			never: hostSide,
			why:   "the guest is untrusted, so decisions stay on the host side",
		},
		{
			from:  []string{internal + "policy", internal + "gateway", internal + "view", internal + "guard"},
			never: []string{internal + "sandbox", internal + "backend", internal + "guest"},
			why:   "the host side's parts are the same for every back end",
		},
		{
			from:  []string{"./spare"},
			never: []string{"os", "time", "fmt"},
			why:   "it would then be initialised late, and the guest would start late",
		},
	} {
		for _, from := range rule.from {
			for _, dep := range dependencies(t, from) {
				if slices.ContainsFunc(rule.never, func(never string) bool { return strings.HasPrefix(dep+"/", never+"/") }) {
					t.Errorf("%s must not import %s, even indirectly: %s", from, dep, rule.why)
				}
			}
		}
	}
}

// dependencies lists what a package links on Linux, where it links the most.
func dependencies(t *testing.T, pkg string) []string {
	t.Helper()
	cmd := exec.Command("go", "list", "-deps", pkg)
	cmd.Env, cmd.Stderr = append(os.Environ(), "GOOS=linux", "CGO_ENABLED=0"), t.Output()
	out, err := cmd.Output()
	deps := strings.Fields(string(out))
	if err != nil || !slices.Contains(deps, "runtime") {
		t.Fatalf("go list %s: got %q (%v)", pkg, out, err)
	}
	return deps
}
