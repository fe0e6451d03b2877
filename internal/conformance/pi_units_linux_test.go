package conformance

import (
	"path/filepath"
	"testing"
)

// The package's own tests, of the parts that need neither pi nor a sandbox.
func TestPiUnits(t *testing.T) {
	r := newWorld(t, outside).plainPi()
	files, err := filepath.Glob(piPackage + "/test/*.test.ts")
	must(t, err)
	if len(files) == 0 {
		t.Fatal("the package has no tests")
	}
	node := []string{"node", "--experimental-strip-types", "--test", "--test-concurrency=1", "--test-reporter=dot"}
	r.finish(r.command(append(node, files...)...)).ok()
}
