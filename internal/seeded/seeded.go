// Package seeded runs property tests with the same cases each time. -rapid.seed chooses others.
package seeded

import (
	"flag"
	"testing"

	"pgregory.net/rapid"
)

// The command line is parsed later, and so wins.
func init() {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
}

// Check is rapid's.
func Check(t *testing.T, property func(*rapid.T)) {
	t.Helper()
	rapid.Check(t, property) //nolint:forbidigo // the one place
}
