package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// binary is a program under cmd, built for a target such as linux/amd64.
type binary struct{ program, target string }

type compiler interface {
	build(binary) ([]byte, error)
	// addLicences adds the terms of all that is linked in, under a title for each.
	addLicences(map[string]string, binary) error
}

type goCompiler struct{ command, source, version string }

func (g goCompiler) build(b binary) ([]byte, error) {
	dir, err := os.MkdirTemp("", "paddock-dist-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	fmt.Fprintln(os.Stderr, "building", b.program, "for", b.target)
	path := filepath.Join(dir, b.program)
	if _, err := g.run(b, "build", "-trimpath", "-buildvcs=false", "-ldflags=-s -w -X main.release="+g.version, "-o", path, "./cmd/"+b.program); err != nil {
		return nil, err
	}
	return os.ReadFile(path)
}

// run overrides the builder's own settings that would change the code.
func (g goCompiler) run(b binary, args ...string) (string, error) {
	system, arch, _ := strings.Cut(b.target, "/")
	cmd := exec.Command(g.command, args...)
	cmd.Dir, cmd.Stderr = g.source, os.Stderr
	cmd.Env = append(os.Environ(), "GOOS="+system, "GOARCH="+arch,
		"CGO_ENABLED=0", "GOAMD64=v1", "GOARM64=v8.0", "GOFLAGS=-mod=readonly", "GOWORK=off")
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("go %s of %s: %w", args[0], b.program, err)
	}
	return strings.TrimSpace(string(out)), nil
}
