// Package container isolates a guest with Docker or Podman, through the engine's own
// command-line program. The engine makes every mount, and the guest checks them.
package container

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/paddock/paddock/internal/backend"
	"github.com/paddock/paddock/internal/plan"
	"github.com/paddock/paddock/internal/policy"
)

// Backend is the container back end.
type Backend struct {
	backend.Config
	// Image is the root, or policy.HostImage.
	Image string
}

// New returns the back end with the policy's image.
func New(config backend.Config) Backend {
	return Backend{Config: config, Image: cmp.Or(config.Policy.Isolation.RootImage(), policy.HostImage)}
}

// Name returns "container".
func (Backend) Name() string { return policy.BackendContainer }

// Features declares the limits too. One that the engine does not apply stops the start.
func (b Backend) Features() backend.Features {
	return backend.Features{
		HostPaths: true, Covers: true, FixedMounts: true, Image: b.Image != policy.HostImage,
		Limits: backend.Limits{CPUs: true, Memory: true, Pids: true, Disk: true},
	}
}

// Start tries each engine that the policy allows, until one answers.
func (b Backend) Start(awaitPlan func() (plan.Plan, error)) (backend.Instance, error) {
	p, err := awaitPlan()
	if err != nil {
		return nil, err
	}
	if err := b.checkSystem(); err != nil {
		return nil, err
	}
	engines, err := b.findEngines(p)
	if err != nil {
		return nil, err
	}
	var silent []error
	for _, e := range engines {
		i, err := b.startOn(e, p)
		if err == nil {
			return i, nil
		}
		if !errors.Is(err, errNoAnswer) {
			return nil, err
		}
		silent = append(silent, err)
	}
	return nil, fmt.Errorf("%w\nstart the engine, and check that you may use it", errors.Join(silent...))
}

// startOn asks the engine nothing but to run, unless that fails.
func (b Backend) startOn(e *engine, p plan.Plan) (*instance, error) {
	if err := cmp.Or(e.checkLocal(), e.reach.checkSettings(e.kind)); err != nil {
		return nil, err
	}
	if b.Policy.Isolation.Container.Pull.Value == "always" && b.Features().Image && b.Image != policy.DefaultImage {
		if err := b.pull(e); err != nil {
			return nil, err
		}
	}
	i, err := b.launch(e, p)
	failed, ok := errors.AsType[*notRun](err)
	if !ok {
		return i, err
	}
	if err := e.ping(); err != nil {
		return nil, err
	}
	if _, err := e.inspect(failed.image); err != nil {
		if err := b.fetch(e, failed); err != nil {
			return nil, err
		}
	} else if b.Features().Image && failed.ran {
		return nil, failed
	}
	// Also if the image is there now: another start may just have fetched it.
	return b.launch(e, p)
}

// launch covers the host's sockets unless Landlock keeps them out, which the engine's
// seccomp profile has a say in.
func (b Backend) launch(e *engine, p plan.Plan) (*instance, error) {
	expected := landlockABI()
	sockets, err := socketCovers(p, expected)
	if err != nil {
		return nil, err
	}
	i, err := b.run(e, withCovers(p, sockets))
	if failed, ok := errors.AsType[*notRun](err); ok && e.kind == podman && !e.noCgroup && failed.blamesCgroup() {
		e.noCgroup = true
		i, err = b.run(e, withCovers(p, sockets))
	}
	if err != nil || int(i.hello.Landlock) >= expected {
		return i, err
	}
	more, err := socketCovers(p, int(i.hello.Landlock))
	if err == nil && len(more) == len(sockets) {
		return i, nil
	}
	i.Stop()
	if err != nil {
		return nil, err
	}
	return b.run(e, withCovers(p, more))
}

func withCovers(p plan.Plan, more []plan.Cover) plan.Plan {
	p.Covers = slices.Concat(p.Covers, more)
	return p
}
