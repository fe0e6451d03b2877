// Package servertest runs the real paddockd, for tests and benchmarks.
package servertest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

const commands = "github.com/paddock/paddock/cmd/"

// Binaries are the paths of the two programs.
type Binaries struct{ Paddock, Paddockd string }

// Build builds them into dir, unless PADDOCK_TEST_BIN and PADDOCKD_TEST_BIN name them.
func Build(dir string) (Binaries, error) {
	b := Binaries{os.Getenv("PADDOCK_TEST_BIN"), os.Getenv("PADDOCKD_TEST_BIN")}
	for name, path := range map[string]*string{"paddock": &b.Paddock, "paddockd": &b.Paddockd} {
		if *path != "" {
			continue
		}
		*path = filepath.Join(dir, name)
		// Without debugging information it links in half the time.
		build := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-w", "-o", *path, commands+name)
		build.Env = append(os.Environ(), "CGO_ENABLED=0")
		if out, err := build.CombinedOutput(); err != nil {
			return b, fmt.Errorf("cannot build %s: %w\n%s", name, err, out)
		}
	}
	return b, nil
}
