package paddock

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/paddock/paddock/internal/backend"
	"github.com/paddock/paddock/internal/registry"
	"github.com/paddock/paddock/internal/supervisor"
	"github.com/paddock/paddock/internal/view"
)

// Option changes how a sandbox is started.
type Option func(*settings)

type settings struct {
	name, binary string
	notify       func(string)
}

// WithName names the sandbox, for Attach and the paddock command.
func WithName(name string) Option { return func(s *settings) { s.name = name } }

// WithBinary gives the path of the paddock binary.
func WithBinary(path string) Option { return func(s *settings) { s.binary = path } }

// WithNotify receives what the user should be told, such as that a file was
// quarantined or a rule ignored. It must not call the sandbox. Without it, such
// messages go to standard error.
func WithNotify(notify func(message string)) Option { return func(s *settings) { s.notify = notify } }

// Start starts a sandbox, which lasts until Close or until this program ends. ctx
// bounds only the start. A private workspace is kept, under the sandbox's name.
func Start(ctx context.Context, policy *Policy, options ...Option) (*Sandbox, error) {
	if policy == nil || policy.spec.Workspace == "" {
		return nil, errors.New("there is no policy\nmake one with LoadPolicy")
	}
	chosen := settings{name: registry.NewName(), notify: func(message string) { fmt.Fprintln(os.Stderr, "paddock:", message) }}
	for _, option := range options {
		option(&chosen)
	}
	binary, err := backend.FindGuest(chosen.binary)
	if err != nil {
		return nil, err
	}
	owner, err := start(ctx,
		supervisor.Host{Guest: binary, Environ: policy.environ, Notify: chosen.notify},
		supervisor.Request{Name: chosen.name, Spec: policy.spec})
	if err != nil {
		return nil, err
	}
	go owner.Watch()
	owner.Registry().TrimSometimes()
	s, err := attach(ctx, owner.Entry())
	if err != nil {
		owner.Close()
		return nil, err
	}
	s.owner = owner
	return s, nil
}

// start leaves a start that ctx has given up on to finish, and then closes it.
func start(ctx context.Context, host supervisor.Host, request supervisor.Request) (*supervisor.Supervisor, error) {
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	return await(ctx, func() (*supervisor.Supervisor, error) { return supervisor.Start(host, request) }, (*supervisor.Supervisor).Close)
}

// await runs open, but returns as soon as ctx ends. What is opened too late is discarded.
func await[T any](ctx context.Context, open func() (T, error), discard func(T)) (T, error) {
	type result struct {
		value T
		err   error
	}
	results := make(chan result)
	go func() {
		value, err := open()
		select {
		case results <- result{value, err}:
		case <-ctx.Done():
			if err == nil {
				discard(value)
			}
		}
	}()
	select {
	case r := <-results:
		return r.value, r.err
	case <-ctx.Done():
		var none T
		return none, ctx.Err()
	}
}

// Attach joins a running sandbox of this user's.
func Attach(ctx context.Context, name string) (*Sandbox, error) {
	_, dirs, err := view.Locate(os.Environ())
	if err != nil {
		return nil, err
	}
	entry, err := registry.Open(dirs).Find(name)
	if err != nil {
		return nil, err
	}
	return attach(ctx, entry)
}
