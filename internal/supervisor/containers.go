package supervisor

import (
	"github.com/paddock/paddock/internal/backend/container"
	"github.com/paddock/paddock/internal/view"
)

// pruneContainers clears what killed supervisors have left of their containers, and
// returns those that it could not.
func pruneContainers(host Host) (kept []Pruned) {
	_, dirs, err := view.Locate(host.Environ)
	if err != nil {
		return nil // then there is no registry either
	}
	for _, remains := range container.Prune(dirs, host.Environ) {
		if remains.Err != nil {
			kept = append(kept, Pruned{remains.Container, "kept", remains.Err.Error()})
		}
	}
	return kept
}
