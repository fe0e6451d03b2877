package choose

import (
	"runtime"

	"github.com/paddock/paddock/internal/backend"
	"github.com/paddock/paddock/internal/backend/container"
	"github.com/paddock/paddock/internal/policy"
)

// Fallback returns what runs Paddock's own git where the native back end cannot, or nil.
// Its root is the policy's image only if the host has no git that a container can run.
func Fallback(config backend.Config, hostHasGit bool) backend.Backend {
	if config.Policy.Isolation.Backend.Value != policy.BackendContainer {
		return nil
	}
	config.Policy = &policy.Policy{Isolation: config.Policy.Isolation} // the limits are the commands'
	b := container.New(withListeners(config))
	if hostHasGit && runtime.GOOS == "linux" {
		b.Image = policy.HostImage
	} else if !b.Features().Image {
		return nil
	}
	return b
}

func withListeners(config backend.Config) backend.Config {
	for _, tell := range []*func(string){&config.Notify, &config.Progress} {
		if *tell == nil {
			*tell = func(string) {}
		}
	}
	return config
}
