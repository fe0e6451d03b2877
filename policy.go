package paddock

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/paddock/paddock/internal/registry"
	"github.com/paddock/paddock/internal/supervisor"
)

// PolicyOptions says which policy to load. The zero value is the current directory's.
type PolicyOptions struct {
	// Workspace is the directory that the sandbox works on.
	Workspace string
	// Profiles and Files are as for the flags -p and --policy.
	Profiles, Files []string
	// Environ stands for the host's environment, and is os.Environ() if nil. It
	// gives HOME, PATH and secrets. Little of it reaches a command.
	Environ []string
}

// Policy says what a sandbox may read, write and reach. Its files are read again
// by each Start.
type Policy struct {
	spec    registry.Spec
	environ []string
}

// LoadPolicy checks the user's configuration, the project's paddock.toml, and the
// profiles and files that the options name.
func LoadPolicy(options PolicyOptions) (*Policy, error) {
	workspace, err := filepath.Abs(cmp.Or(options.Workspace, "."))
	if err == nil {
		workspace, err = filepath.EvalSymlinks(workspace)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot use the workspace: %w\nname a directory that exists", err)
	}
	p := &Policy{
		spec:    registry.Spec{Workspace: workspace, Profiles: slices.Clone(options.Profiles), PolicyFiles: slices.Clone(options.Files)},
		environ: slices.Clone(options.Environ),
	}
	if options.Environ == nil {
		p.environ = os.Environ()
	}
	if err := supervisor.Anchor(&p.spec); err != nil {
		return nil, err
	}
	if err := p.check(p.spec); err != nil {
		return nil, err
	}
	return p, nil
}

// Set gives a key such as "network.allow" one value on top of every file, as a flag
// does. A list grows by the value, and a table takes NAME=VALUE. After an error the
// policy is unchanged.
func (p *Policy) Set(key, value string) error {
	spec := p.spec
	spec.Settings = append(slices.Clip(spec.Settings), registry.Setting{Source: "Policy.Set", Key: key, Value: value})
	if err := p.check(spec); err != nil {
		return err
	}
	p.spec = spec
	return nil
}

func (p *Policy) check(spec registry.Spec) error {
	_, err := supervisor.Load(supervisor.Host{Environ: p.environ}, registry.Record{Spec: spec})
	return err
}
