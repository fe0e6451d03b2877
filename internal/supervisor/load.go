package supervisor

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/paddock/paddock/internal/backend/native"
	"github.com/paddock/paddock/internal/layers"
	"github.com/paddock/paddock/internal/policy"
	"github.com/paddock/paddock/internal/registry"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/view"
	"github.com/paddock/paddock/internal/workspace"
)

// Load makes the policy that a record describes, from the files as they are now.
func Load(host Host, record registry.Record) (*layers.Result, error) {
	flags, err := layerOf("flag", record.Settings)
	if err != nil {
		return nil, err
	}
	live, err := layerOf("live", record.Live)
	if err != nil {
		return nil, err
	}
	return layers.Load(layers.Request{
		Workspace: record.Workspace, Environ: host.Environ, Profiles: record.Profiles, Files: record.PolicyFiles,
		Flags: policy.Merge(flags, live), Notify: host.Notify,
	})
}

// Anchor makes a spec's policy files absolute, so that it can be loaded again from
// anywhere. They have to be files that can be.
func Anchor(spec *registry.Spec) error {
	for i, file := range spec.PolicyFiles {
		path, err := filepath.Abs(file)
		if info, statErr := os.Stat(path); err == nil && statErr == nil && !info.Mode().IsRegular() {
			err = errors.New("it is not a regular file")
		}
		if err != nil {
			return fmt.Errorf("cannot keep the policy %s: %w\nsave it to a file, which is read again at each start", text.Escape(file), err)
		}
		spec.PolicyFiles[i] = path
	}
	return nil
}

func layerOf(name string, settings []registry.Setting) (*policy.Policy, error) {
	layer := new(policy.Policy)
	for _, setting := range settings {
		if err := layer.Set(setting.Key, setting.Value, policy.Origin{Layer: name, Source: setting.Source}); err != nil {
			return nil, err
		}
	}
	return layer, nil
}

// bareWorkspace is for looking at a workspace and removing it, which must work
// when its policy, or its checkout, has gone.
func bareWorkspace(host Host, entry registry.Entry, record registry.Record) workspace.Config {
	return workspace.Config{
		Dir: entry.WorkDir(), Locks: entry.LocksDir(), Checkout: record.Workspace, Mode: workspace.Mode(record.Mode),
		Backend: native.Backend{Guest: host.Guest}, Environ: host.Environ, Notify: host.Notify, Progress: host.Progress,
		Fallback: fallbackFor(host, record),
	}
}

func openWorkspace(host Host, entry registry.Entry, record registry.Record, loaded *layers.Result) (*workspace.Workspace, error) {
	config, seed := bareWorkspace(host, entry, record), loaded.Policy.Workspace
	config.Branch, config.Depth, config.Uncommitted = seed.Branch.Value, seed.Depth.Value, seed.Uncommitted.Value
	for _, path := range seed.Copy {
		config.Copy = append(config.Copy, path.Value)
	}
	var err error
	config.Hidden, err = view.Hidden(loaded.Policy, loaded.Workspace, host.Environ)
	return workspace.Open(config), err
}
