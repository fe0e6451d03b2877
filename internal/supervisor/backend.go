package supervisor

import (
	"github.com/paddock/paddock/internal/backend"
	"github.com/paddock/paddock/internal/backend/choose"
	"github.com/paddock/paddock/internal/layers"
	"github.com/paddock/paddock/internal/policy"
	"github.com/paddock/paddock/internal/registry"
)

// backendFor returns the back end that a sandbox's policy asks for.
func backendFor(host Host, entry registry.Entry, record registry.Record, loaded *layers.Result) (backend.Backend, error) {
	var writable []string
	if loaded.Policy.Isolation.Backend.Value == policy.BackendContainer {
		writable = writableBy(host, loaded)
	}
	return choose.Backend(backend.Config{
		Writable: writable, Guest: host.Guest, Policy: loaded.Policy, Name: entry.Name, Dir: entry.Dir, Lasting: record.Lasting,
		Dirs: loaded.Dirs, Workspace: loaded.Workspace, Environ: host.Environ, Notify: host.Notify, Progress: host.Progress,
		Starting: host.starting,
	}, host.Spare)
}
