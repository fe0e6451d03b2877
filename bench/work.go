//go:build linux

package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"
)

// measureWork times real work inside and outside, without the sandbox's start.
func measureWork(l *lab) ([]line, error) {
	out, err := output(exec.Command("go", "env", "GOROOT", "GOMODCACHE"))
	if err != nil {
		return nil, err
	}
	goRoot, modules, _ := strings.Cut(out, "\n")
	checkout, err := output(exec.Command("go", "list", "-m", "-f", "{{.Dir}}"))
	if err != nil {
		return nil, err
	}
	rootFiles, _ := fs.Glob(os.DirFS(checkout), "*.go") // the pattern is sound
	// Each side keeps its own cache, in its home. A compiler flag that is new each
	// time rebuilds this module's packages, and no others.
	build := []string{
		"env", "GOMODCACHE=" + modules, "GOPROXY=off", "GOTOOLCHAIN=local", "CGO_ENABLED=0", "sh", "-c",
		`exec "$0" build -buildvcs=false -gcflags="./...=-D=/$(date +%s%N)" -o /dev/null ./cmd/paddock`, goRoot + "/bin/go",
	}
	var lines []line
	for _, work := range []struct {
		what, name, source string
		parts, command     []string
		rounds             int
	}{
		{"`go build` of Paddock", "build", checkout, append(rootFiles, "go.mod", "go.sum", "cmd", "internal"), build, 11},
		{"`git status` of Go's source", "status", goRoot, []string{"src"}, []string{"git", "status", "--short"}, 101},
	} {
		dir, err := l.repository(work.name)
		if err == nil {
			_, err = output(l.command(work.source, slices.Concat([]string{"cp", "-RLp", "--no-preserve=mode,ownership", "-t", dir}, work.parts)...))
		}
		if err == nil {
			err = l.commit(dir)
		}
		if err != nil {
			return lines, err
		}
		timed := append([]string{l.self, "time"}, work.command...)
		inside := append(l.sandboxed("--read", l.self, "--read", goRoot, "--read", modules, "--"), timed...)
		got, err := l.medians(work.rounds, l.reported(dir, inside...), l.reported(dir, timed...))
		if err != nil {
			return lines, err
		}
		lines = append(lines, line{what: work.what, peer: "outside", ours: got[0], theirs: got[1], unit: "ms"}.atMost(1.05))
	}
	return lines, nil
}

// timeCommand runs a command, and prints the milliseconds that it took.
func timeCommand(args []string) error {
	if len(args) == 0 {
		return errors.New("time needs a command\nrun make bench")
	}
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Stderr = os.Stderr
	began := time.Now()
	if err := cmd.Run(); err != nil {
		return err
	}
	fmt.Println(millisecondsSince(began))
	return nil
}
