package sandbox

import (
	"fmt"
	"path"
	"slices"
	"sync"
	"time"

	"github.com/paddock/paddock/internal/backend"
	"github.com/paddock/paddock/internal/gateway"
	"github.com/paddock/paddock/internal/link"
	"github.com/paddock/paddock/internal/plan"
	"github.com/paddock/paddock/internal/policy"
	"github.com/paddock/paddock/internal/state"
	"github.com/paddock/paddock/internal/view"
)

// Config describes a sandbox.
type Config struct {
	view.Config
	Dirs state.Dirs
	// Dir is the sandbox's own directory in the registry, which the caller has
	// claimed. Without one there is no audit log.
	Dir string
	// Own are mounts of Paddock's, under plan.RunDir, which no rule applies to.
	Own []plan.Mount
	// Save adds a host to the user's own policy, for the answer "always".
	Save func(rule string) error
	// Observe, if set, is told of each of the gateway's decisions.
	Observe func(gateway.Decision)
	// Witness may be nil.
	Witness Witness
}

// Start starts a sandbox in which nothing runs yet. The caller closes it.
func Start(b backend.Backend, config Config) (*Sandbox, error) {
	if err := backend.Check(b, config.Policy); err != nil {
		return nil, err
	}
	config.FixedMounts = b.Features().FixedMounts
	s := &Sandbox{config: config, expired: make(chan struct{}), closed: make(chan struct{})}
	if err := s.start(b); err != nil {
		s.fail(err)
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Sandbox) start(b backend.Backend) error {
	// The plan and the guest each take about a millisecond, so they overlap.
	prepare := sync.OnceValues(s.prepare)
	go prepare() //nolint:errcheck // the later calls get the result
	instance, err := b.Start(prepare)
	// Bad input comes first: it would fail on any machine.
	if _, inputErr := prepare(); inputErr != nil {
		return inputErr
	}
	if err != nil {
		return err
	}
	s.mu.Lock()
	s.instance = instance
	s.mu.Unlock()
	s.client = link.NewClient(instance.Link(), s.connect)
	limit := s.view.Effective.Limits.Time.Value
	if limit > 0 {
		s.deadline = time.Now().Add(limit)
	}
	if s.ready, err = s.client.Setup(s.setup(s.view.Effective)); err == nil {
		err = s.limitGuest(b.Features().Limits)
	}
	if err != nil {
		return s.explainEnd(fmt.Errorf("cannot set up the sandbox: %w", err))
	}
	s.enforce(s.view.Effective, s.view.Env)
	err = s.gateway.Publish(func(port uint16) (gateway.Conn, error) { return s.client.Dial(port) })
	if err != nil {
		return err
	}
	// A tenant writes none of the host's files, so its guard has only covers to keep up.
	if s.config.Tenant == nil || len(s.view.Plan.Covers) > 0 {
		s.view.Guard.Watch(instance.Restore, s.abort)
	}
	if b.Name() != policy.BackendNative {
		// A pull or a boot has given the host time to replace a guarded file.
		s.view.Guard.Check()
	}
	if limit > 0 {
		go s.limitTime()
	}
	return s.Err()
}

// prepare does the host side's share of the start.
func (s *Sandbox) prepare() (plan.Plan, error) {
	if err := s.openLog(); err != nil {
		return plan.Plan{}, err
	}
	config := s.config.Config
	config.Notify, config.Log = s.notify, s.note
	program, err := s.approvalsProgram()
	if err != nil {
		return plan.Plan{}, err
	}
	config.Trusted = slices.Concat(config.Trusted, s.hostPrograms(program))
	v, err := view.Build(config)
	if err != nil {
		return plan.Plan{}, err
	}
	s.mu.Lock()
	s.view = v
	s.mu.Unlock()
	if len(v.Sockets) > 0 {
		v.Plan.Mounts = append(v.Plan.Mounts, plan.Mount{Kind: plan.Tmpfs, Path: path.Dir(v.Sockets[0].Inside)})
	}
	v.Plan.Mounts = append(v.Plan.Mounts, s.config.Own...)
	boundTmpfs(&v.Plan, v.Effective.Limits.Disk.Value)
	s.broker = s.newBroker(program)
	s.gateway, err = s.newGateway()
	return v.Plan, err
}

func (s *Sandbox) setup(p *policy.Policy) *link.Setup {
	setup := &link.Setup{}
	for _, m := range s.view.Plan.Mounts {
		if m.Kind == plan.Tmpfs || m.Kind == plan.Bind && m.Writable {
			setup.Writable = append(setup.Writable, m.Path)
		}
	}
	setup.HostPorts = hostPorts(p.Network)
	for _, socket := range s.view.Sockets {
		setup.Sockets = append(setup.Sockets, socket.Inside)
	}
	if limit := p.Limits.Time.Value; limit > 0 {
		setup.Lifetime = uint64(limit.Milliseconds() + (grace + time.Second).Milliseconds())
	}
	return setup
}
