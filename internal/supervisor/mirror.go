package supervisor

import (
	"context"
	"errors"
	"fmt"

	"github.com/paddock/paddock/internal/control"
	"github.com/paddock/paddock/internal/hostpath"
	"github.com/paddock/paddock/internal/registry"
	"github.com/paddock/paddock/internal/remote"
	"github.com/paddock/paddock/internal/text"
)

// These methods are served only for a mirrored sandbox, and are no part of the control API.
const (
	pullWorkspace = "__workspace.pull"
	pushWorkspace = "__workspace.push"
)

func (s *Supervisor) withMirror(methods map[string]control.Handler) map[string]control.Handler {
	if mirror := s.Mirror(); mirror != nil {
		for name, move := range map[string]func(context.Context, ...string) error{pullWorkspace: mirror.Pull, pushWorkspace: mirror.Push} {
			methods[name] = control.Method(func(nothing) (nothing, error) { return nothing{}, move(context.Background(), s.workspaceSource()) })
		}
	}
	return methods
}

// workspaceSource is that of the mount which holds the workspace. The last such mount is the nearest.
func (s *Supervisor) workspaceSource() (source string) {
	for _, m := range s.View().Plan.Mounts {
		if hostpath.Within(s.Dir(), m.Path) {
			source = m.Source
		}
	}
	return source
}

// moveWorkspace does nothing if the sandbox does not run: its stop has pulled, and its start will push.
func moveWorkspace(entry registry.Entry, method string) error {
	if err := control.Call(context.Background(), entry.Dir, method, nil, nil); err != nil && !errors.Is(err, control.ErrNotServing) {
		return fmt.Errorf("%w\nsee paddock logs %s", err, text.Escape(entry.Name))
	}
	return nil
}

// pauseMirrored is remote.Pause for something that writes to the host's copy of a workspace.
func pauseMirrored(host Host, entry registry.Entry) (resume func(), err error) {
	goOn, err := remote.Pause(entry)
	if err != nil {
		return nil, err
	} else if err := moveWorkspace(entry, pullWorkspace); err != nil {
		goOn()
		return nil, err
	}
	return func() {
		defer goOn()
		if err := moveWorkspace(entry, pushWorkspace); err != nil && host.Notify != nil {
			host.Notify("the sandbox does not have the change until it is restarted: " + err.Error())
		}
	}, nil
}
