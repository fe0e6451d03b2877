// Package choose makes the back end that a policy names.
package choose

import (
	"fmt"

	"github.com/paddock/paddock/internal/backend"
	"github.com/paddock/paddock/internal/backend/container"
	"github.com/paddock/paddock/internal/backend/native"
	"github.com/paddock/paddock/internal/backend/native/clone"
	"github.com/paddock/paddock/internal/backend/vm"
	"github.com/paddock/paddock/internal/policy"
)

// Backend starts nothing. spare is as for native.Backend, and may be nil.
func Backend(config backend.Config, spare <-chan clone.Guest) (backend.Backend, error) {
	config = withListeners(config)
	name := config.Policy.Isolation.Backend
	switch name.Value {
	case "", policy.BackendNative:
		return native.Backend{Guest: config.Guest, Spare: spare}.Within(config.Policy.Limits, config.Environ), nil
	case policy.BackendVM:
		go native.Backend{Spare: spare}.Close()
		return vm.Backend{Config: config}, nil
	case policy.BackendContainer:
		go native.Backend{Spare: spare}.Close()
		return container.New(config), nil
	case policy.BackendKubernetes:
		go native.Backend{Spare: spare}.Close()
		return inCluster(config)
	}
	return nil, fmt.Errorf("%s: this program has no %s back end\nuse another", name.Origin, name.Value)
}
