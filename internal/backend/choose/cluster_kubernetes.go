//go:build kubernetes

package choose

import (
	"github.com/paddock/paddock/internal/backend"
	"github.com/paddock/paddock/internal/backend/kubernetes"
)

// inCluster is for the conformance suite. No release has this tag: client-go would slow every start.
func inCluster(config backend.Config) (backend.Backend, error) {
	return kubernetes.Alone{Backend: kubernetes.Backend{Config: config}}, nil
}
