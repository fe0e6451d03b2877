//go:build !kubernetes

package choose

import (
	"fmt"

	"github.com/paddock/paddock/internal/backend"
)

func inCluster(config backend.Config) (backend.Backend, error) {
	return nil, fmt.Errorf("%s: the kubernetes back end is only for the sessions of paddockd serve\nuse native, container or vm", config.Policy.Isolation.Backend.Origin)
}
