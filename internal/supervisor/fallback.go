package supervisor

import (
	"github.com/paddock/paddock/internal/backend"
	"github.com/paddock/paddock/internal/backend/choose"
	"github.com/paddock/paddock/internal/layers"
	"github.com/paddock/paddock/internal/policy"
	"github.com/paddock/paddock/internal/registry"
	"github.com/paddock/paddock/internal/view"
)

// containerOf returns what a record keeps for fallbackFor, or nil.
func containerOf(host Host, loaded *layers.Result) *registry.Container {
	i := loaded.Policy.Isolation
	if i.Backend.Value != policy.BackendContainer {
		return nil
	}
	return &registry.Container{Engine: i.Container.Engine.Value, Image: i.Image.Value, Pull: i.Container.Pull.Value, Writable: writableBy(host, loaded)}
}

// fallbackFor loads the policy only when git cannot run on the native back end. If it
// does not load, the container is that of the last start.
func fallbackFor(host Host, record registry.Record) func(bool) backend.Backend {
	return func(hostHasGit bool) backend.Backend {
		config := backend.Config{Guest: host.Guest, Workspace: record.Workspace, Environ: host.Environ, Notify: host.Notify, Progress: host.Progress}
		quiet := host
		quiet.Notify = nil
		loaded, err := Load(quiet, record)
		if err == nil {
			config.Policy, config.Dirs, config.Writable = loaded.Policy, loaded.Dirs, writableBy(host, loaded)
		}
		if last := record.Container; last != nil {
			// A rule that has gone since may have been used.
			config.Writable = append(config.Writable, last.Writable...)
			if err != nil {
				config.Policy = policyOf(last)
				_, config.Dirs, err = view.Locate(host.Environ)
			}
		}
		if err != nil {
			if host.Notify != nil {
				host.Notify("cannot tell whether git may run in a container instead: " + err.Error())
			}
			return nil
		}
		return choose.Fallback(config, hostHasGit)
	}
}

func policyOf(last *registry.Container) *policy.Policy {
	set := func(value string) policy.Setting[string] {
		return policy.Setting[string]{Value: value, Origin: policy.Origin{Layer: "flag", Source: "the last start"}}
	}
	return &policy.Policy{Isolation: policy.Isolation{
		Backend: set(policy.BackendContainer), Image: set(last.Image),
		Container: policy.Container{Engine: set(last.Engine), Pull: set(last.Pull)},
	}}
}
