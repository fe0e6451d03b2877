package supervisor

import (
	"github.com/paddock/paddock/internal/backend"
	"github.com/paddock/paddock/internal/backend/choose"
	"github.com/paddock/paddock/internal/registry"
)

// fallbackFor loads the policy only when git cannot run on the native back end. Without
// the policy there is no fallback, and that first failure stands.
func fallbackFor(host Host, record registry.Record) func(bool) backend.Backend {
	return func(hostHasGit bool) backend.Backend {
		quiet := host
		quiet.Notify = nil
		loaded, err := Load(quiet, record)
		if err != nil {
			return nil
		}
		return choose.Fallback(backend.Config{
			Guest: host.Guest, Policy: loaded.Policy, Dirs: loaded.Dirs, Workspace: loaded.Workspace,
			Environ: host.Environ, Notify: host.Notify, Progress: host.Progress,
		}, hostHasGit)
	}
}
