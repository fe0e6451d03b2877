package guard

import (
	"os"
	"path/filepath"
	"slices"
)

// Rehearse readies scratch to stand in for a workspace's state directory. A Guard
// that uses it chooses the same covers, but knows of no crash to clean up after.
func Rehearse(stateDir, scratch string) error {
	from, to := Guard{cfg: Config{StateDir: stateDir}}, Guard{cfg: Config{StateDir: scratch}}
	markers, _ := os.ReadDir(filepath.Dir(from.envMarker("name"))) // as in a run, unreadable is none
	for _, marker := range markers {
		if err := writeState(to.envMarker(marker.Name()), nil); err != nil {
			return stateFailure(scratch, err)
		}
	}
	return nil
}

// Discard ends a Guard under which no sandbox ran, without the last pass. It
// returns the guarded paths that were missing, which a run would quarantine.
func (g *Guard) Discard() (missing []string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.closed {
		g.closed = true
		close(g.done)
		g.record.close(true)
	}
	return slices.Clone(g.traps)
}
