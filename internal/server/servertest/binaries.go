// Package servertest runs the real paddockd, for tests and benchmarks.
package servertest

import "github.com/paddock/paddock/internal/testkit"

// Binaries are the paths of the two programs.
type Binaries struct{ Paddock, Paddockd string }

// Build builds them into dir, unless PADDOCK_TEST_BIN and PADDOCKD_TEST_BIN name them.
func Build(dir string) (b Binaries, err error) {
	if b.Paddock, err = testkit.Program(dir, "paddock"); err == nil {
		b.Paddockd, err = testkit.Program(dir, "paddockd")
	}
	return b, err
}
